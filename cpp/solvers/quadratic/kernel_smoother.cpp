// With K = sum_j K_j / λ_j and U the columns that carry no penalty, the solution for b is
//
//   η = K α + U β,   α = b - W η,   U'α = 0,
//
// and group j's coefficients are X_j'α / λ_j. On the weighted rows T this needs the factor of
// B = I + W^½ K W^½. A state stacks α, η and β.

#include "linalg/cholesky.hpp"
#include "linalg/product.hpp"
#include "runtime/memory.hpp"
#include "solvers/quadratic/kernels.hpp"

namespace multipen {
namespace {

// Where a zero penalty leaves the fit open, this multiple of the group's variance stands in for it,
// which gives the interpolating fit of least norm.
constexpr double kVanishing = 1e-13;
// A factorisation costs one solve for about every so many rows.
constexpr double kRowsASolve = 100;

class KernelSmoother final : public Smoother {
 public:
  explicit KernelSmoother(std::shared_ptr<const Kernels> kernels)
      : kernels_(std::move(kernels)), n_(kernels_->design->rows()) {}

  void set_weights(const Vector& weights) override {
    weights_ = weights;
    train_ = where(n_, [&](Index i) { return weights[i] > 0; });
    rest_ = where(n_, [&](Index i) { return weights[i] <= 0; });
    roots_ = weights(train_).cwiseSqrt();
  }

  bool factor(const Vector& lambdas) override {
    choose_free(lambdas);
    const std::shared_ptr<const Matrix> sum = kernels_->sum(scales_);
    // A constant added to K changes nothing beside an intercept, and fills the direction that
    // centring took out of it.
    const double lift =
        kernels_->model->intercept ? sum->diagonal().mean() / static_cast<double>(n_) : 0;
    const Index size = count(train_);
    Matrix& b = factor_.matrix();
    if (b.rows() != size) b = large_zeros(size, size);
    const Index* train = train_.data();
    const double* roots = roots_.data();
    for (Index j = 0; j < size; ++j) {
      const double* column = sum->col(train[j]).data();
      double* out = b.col(j).data();
      const double root = roots[j];
      for (Index i = j; i < size; ++i) out[i] = (column[train[i]] + lift) * roots[i] * root;
      out[j] += 1;
    }
    // Only the lower triangle of the sum is stored.
    rest_columns_.resize(n_, count(rest_));
    for (Index i = 0; i < count(rest_); ++i) {
      const Index below = n_ - rest_[i];
      rest_columns_.col(i).head(rest_[i]) = sum->row(rest_[i]).head(rest_[i]).array() + lift;
      rest_columns_.col(i).tail(below) = sum->col(rest_[i]).tail(below).array() + lift;
    }
    has_projection_ = false;
    if (factor_.factor() > 0) return false;
    border_ = roots_.asDiagonal() * free_columns_(train_, Eigen::all);
    solve_lower(factor_.lower(), border_);
    border_factor_.factor(product(border_.transpose(), border_), Vector::Zero(border_.cols()));
    return true;
  }

  double renewal_cost() const override { return 1 + (static_cast<double>(n_) / kRowsASolve); }

  Matrix solve(const Matrix& b) override {
    const Matrix outside = b(rest_, Eigen::all);
    Matrix a = roots_.cwiseInverse().asDiagonal() * b(train_, Eigen::all);
    Matrix free_sums = Matrix::Zero(border_.cols(), b.cols());
    if (!outside.isZero(0)) {
      a -= roots_.asDiagonal() * product(rest_columns_, outside)(train_, Eigen::all);
      free_sums = product(Matrix(free_columns_(rest_, Eigen::all)).transpose(), outside);
    }
    solve_lower(factor_.lower(), a);
    const Matrix beta = border_factor_.solve(free_sums + product(border_.transpose(), a));
    a -= product(border_, beta);
    solve_lower_transposed(factor_.lower(), a);

    Matrix state((2 * n_) + beta.rows(), b.cols());
    auto alpha = state.topRows(n_);
    auto eta = state.middleRows(n_, n_);
    alpha(train_, Eigen::all) = roots_.asDiagonal() * a;
    alpha(rest_, Eigen::all) = outside;
    eta(train_, Eigen::all) =
        roots_.cwiseAbs2().cwiseInverse().asDiagonal() * (b - alpha)(train_, Eigen::all);
    eta(rest_, Eigen::all) =
        product(rest_columns_.transpose(), alpha) + product(free_columns_, beta)(rest_, Eigen::all);
    state.bottomRows(beta.rows()) = beta;
    return state;
  }

  Matrix predict(const Matrix& state) const override { return state.middleRows(n_, n_); }

  Matrix residuals(const Matrix& state, const Matrix& /*z*/) const override {
    return (weights_.array() > 0).select(weights_.cwiseInverse(), 0).asDiagonal() *
           state.topRows(n_);
  }

  Matrix coefficients(const Matrix& state) const override {
    Matrix coefs = LocalPenalty(kernels_->model->penalty, scales_).l2.asDiagonal() *
                   kernels_->design->transpose_times(state.topRows(n_));
    coefs(free_, Eigen::all) = state.middleRows(2 * n_, count(free_));
    Index slope = (2 * n_) + count(free_);
    for (const ExactTerm& term : kernels_->terms) {
      coefs.conservativeResize(coefs.rows() + (2 * term.knots.size()), Eigen::NoChange);
      for (Index t = 0; t < state.cols(); ++t) {
        coefs.col(t).tail(2 * term.knots.size()) =
            term.curve(scales_[term.group] * state.col(t).head(n_), state(slope, t));
      }
      ++slope;
    }
    return coefs;
  }

  Vector penalty(const Matrix& state) const override {
    return state.topRows(n_).cwiseProduct(state.middleRows(n_, n_)).colwise().sum();
  }

  // With f_j = K_j α / λ_j, the fit moves by smooth(f_j) - f_j.
  Sensitivity sensitivity(const Matrix& state, const Matrix& adjoint, Order order) override {
    const bool second = order == Order::kHessian;
    const Index groups = scales_.size();
    const Index targets = state.cols();
    Matrix both(n_, second ? 2 * targets : targets);
    both.leftCols(targets) = state.topRows(n_);
    if (second) both.rightCols(targets) = adjoint.topRows(n_);
    Matrix parts(n_, groups * both.cols());
    for (Index g = 0; g < groups; ++g) {
      parts(Eigen::all, Eigen::seqN(g, both.cols(), groups)) =
          scales_[g] * kernels_->times(g, both);
    }
    const auto part = [&](Index t) { return parts.middleCols(t * groups, groups); };
    Sensitivity result{Matrix(groups, targets), {}, {}};
    for (Index t = 0; t < targets; ++t) {
      result.gradient.col(t) = -product(part(t).transpose(), adjoint.col(t).head(n_));
    }
    if (!second) return result;
    const auto own = parts.leftCols(groups * targets);
    const Matrix smoothed = solve(weights_.asDiagonal() * own);
    result.moves = predict(smoothed) - own;
    result.cross.resize(groups, groups * targets);
    for (Index t = 0; t < targets; ++t) {
      auto cross = result.cross.middleCols(t * groups, groups);
      cross = product(part(targets + t).transpose(), smoothed.block(0, t * groups, n_, groups));
      cross.diagonal() += result.gradient.col(t);
    }
    return result;
  }

  Matrix group_products(const Matrix& state, const Matrix& values) const override {
    const Matrix alpha = state.topRows(n_);
    Matrix sums(scales_.size(), state.cols());
    for (Index g = 0; g < sums.rows(); ++g) {
      sums.row(g) = scales_[g] * kernels_->times(g, alpha).cwiseProduct(values).colwise().sum();
    }
    return sums;
  }

  Vector leverage_complements() override {
    return (weights_.array() > 0).select(projection().diagonal().cwiseQuotient(weights_), 1.0);
  }

  Slopes complement_slopes(const Vector& u, Order /*order*/) override {
    const Matrix scaled =
        projection() * (weights_.array() > 0).select(u.cwiseQuotient(weights_), 0).asDiagonal();
    Matrix sandwich = Matrix::Zero(n_, n_);
    add_product(sandwich, view(scaled), view(projection_), Part::kLower);
    mirror(sandwich);
    return {traces(sandwich), {}};
  }

  void add_determinant(Evidence& evidence, Order order) override {
    evidence.log_determinant = factor_.log_determinant() + border_factor_.log_determinant();
    if (order == Order::kValue) return;
    evidence.edf = traces(projection());
    evidence.determinant_slopes.gradient = -evidence.edf;
    for (Index g = 0; g < scales_.size(); ++g) {
      if (scales_[g] == 0) evidence.edf[g] = static_cast<double>(kernels_->members[g].size());
    }
  }

 private:
  // Sets 1 / λ, and U: groups with no penalty join it, as long as the rows can determine them.
  void choose_free(const Vector& lambdas) {
    Indices free = kernels_->unpenalized;
    scales_ = lambdas.cwiseInverse();
    for (Index g = 0; g < lambdas.size(); ++g) {
      if (lambdas[g] > 0) continue;
      const Indices& members = kernels_->members[g];
      const bool fits = !members.empty() && count(free) + count(members) < count(train_);
      if (fits) free.insert(free.end(), members.begin(), members.end());
      const double variance = kernels_->trace(g) / static_cast<double>(n_ * n_);
      scales_[g] = fits || variance == 0 ? 0 : 1 / (kVanishing * variance);
    }
    if (free == free_ && free_columns_.rows() == n_) return;
    free_ = std::move(free);
    free_columns_.resize(n_, count(free_) + count(kernels_->terms));
    Index j = count(free_);
    free_columns_.leftCols(j) = kernels_->design->dense_columns(free_);
    for (const ExactTerm& term : kernels_->terms) free_columns_.col(j++) = term.knots(term.knot_of);
  }

  // The matrix P with α = P z.
  const Matrix& projection() {
    if (has_projection_) return projection_;
    Matrix& inverse = projection_;
    factor_.invert(inverse, work_);
    has_projection_ = true;
    Matrix free_part = border_;
    solve_lower_transposed(factor_.lower(), free_part);
    add_product(inverse, view(free_part), view(border_factor_.solve(-free_part.transpose())));
    for (Index j = 0; j < inverse.cols(); ++j) inverse.col(j).array() *= roots_[j] * roots_.array();
    if (rest_.empty()) return projection_;
    work_.swap(inverse);
    projection_.setZero(n_, n_);
    projection_(train_, train_) = work_;
    return projection_;
  }

  // tr(M K_j) / λ_j
  Vector traces(const Matrix& m) const { return kernels_->traces(m).cwiseProduct(scales_); }

  std::shared_ptr<const Kernels> kernels_;
  Index n_;
  Vector weights_;
  Indices train_;
  Indices rest_;
  Vector roots_;
  Vector scales_;
  Indices free_;
  Matrix free_columns_;
  Cholesky factor_;
  Matrix rest_columns_;  // of K
  Matrix border_;        // L^-1 W^½ U
  Cholesky border_factor_;
  Matrix projection_;
  bool has_projection_ = false;
  Matrix work_;
};

}  // namespace

MakeSmoother kernel_smoother(std::shared_ptr<const Model> model,
                             std::shared_ptr<const Design> design, std::vector<ExactTerm> terms) {
  return [kernels = std::make_shared<const Kernels>(std::move(model), std::move(design),
                                                    std::move(terms))] {
    return std::make_unique<KernelSmoother>(kernels);
  };
}

}  // namespace multipen
