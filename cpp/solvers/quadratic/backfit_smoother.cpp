// The blocks are the design, solved directly, and each exact term, solved by its Kalman smoother.
// Smoothing every block at once preconditions conjugate gradients on the joint equations.
//
// A state stacks three vectors: f, the design's coefficients and the terms' values at their knots;
// the slopes there; and S f. The last comes free with each smooth, so the ill-conditioned roughness
// matrix is never applied.

#include <optional>

#include "linalg/conjugate_gradient.hpp"
#include "runtime/memory.hpp"
#include "solvers/quadratic/exact_term.hpp"
#include "solvers/quadratic/kalman.hpp"
#include "solvers/quadratic/normal_equations.hpp"

namespace multipen {
namespace {

// Well below the error that a reweighting step or a gradient could notice.
constexpr double kBackfitAccuracy = 1e-10;

class BackfitSmoother final : public Smoother {
 public:
  BackfitSmoother(std::shared_ptr<const Model> model, std::shared_ptr<const Design> design,
                  std::shared_ptr<const std::vector<ExactTerm>> terms)
      : model_(std::move(model)),
        design_(std::move(design)),
        terms_(std::move(terms)),
        equations_(*model_),
        first_{design_->cols()} {
    for (const ExactTerm& term : *terms_) {
      smoothers_.emplace_back(term.knots);
      first_.push_back(first_.back() + term.knots.size());
    }
    size_ = first_.back();
  }

  void set_weights(const Vector& weights) override {
    weights_ = weights;
    if (has_columns()) gram_ = design_->gram(weights);
    knot_weights_.clear();
    for (const ExactTerm& term : *terms_) knot_weights_.push_back(term.gather(weights));
  }

  bool factor(const Vector& lambdas) override {
    if (has_columns()) equations_.factor(gram_, lambdas);
    for (Index j = 0; j < count(smoothers_); ++j) {
      smoothers_[j].factor(knot_weights_[j], lambdas[term(j).group]);
    }
    posterior_.reset();
    gap_ = 0;
    return true;
  }

  Matrix solve(const Matrix& b) override {
    Matrix state = large_matrix(3 * size_, b.cols());
    for (Index t = 0; t < b.cols(); ++t) {
      const Vector sums = gather(b.col(t));
      if (is_single()) {
        smooth(sums, state.col(t));
        continue;
      }
      const Iterate solved = conjugate_gradient(
          sums,
          [&](const Vector& v) -> Vector {
            return gather(weights_.cwiseProduct(predict(v))) + v.tail(size_);
          },
          [&](const Vector& r) {
            Vector z(3 * size_);
            smooth(r, z);
            return z;
          },
          kBackfitAccuracy, model_->max_iter);
      if (!solved.converged) gap_ = std::max(gap_, solved.residual.norm() / sums.norm());
      state.col(t) = solved.solution;
    }
    return state;
  }

  double gap() const override { return gap_; }

  Matrix predict(const Matrix& state) const override {
    Matrix eta = has_columns() ? design_->times(state.topRows(first_[0]))
                               : Matrix::Zero(design_->rows(), state.cols());
    for (Index t = 0; t < state.cols(); ++t) {
      for (Index j = 0; j < count(smoothers_); ++j) {
        const double* values = &state(first_[j], t);
        const Index* knot = term(j).knot_of.data();
        for (Index i = 0; i < eta.rows(); ++i) eta(i, t) += values[knot[i]];
      }
    }
    return eta;
  }

  Matrix coefficients(const Matrix& state) const override {
    Matrix coefs((2 * size_) - first_[0], state.cols());
    coefs.topRows(first_[0]) = state.topRows(first_[0]);
    for (Index j = 0; j < count(smoothers_); ++j) {
      coefs.middleRows((2 * first_[j]) - first_[0], 2 * knots(j))
          << state.middleRows(first_[j], knots(j)),
          state.middleRows(size_ + first_[j], knots(j));
    }
    return coefs;
  }

  Vector penalty(const Matrix& state) const override {
    return state.topRows(size_).cwiseProduct(state.bottomRows(size_)).colwise().sum();
  }

  Sensitivity sensitivity(const Matrix& state, const Matrix& adjoint, Order /*order*/) override {
    const auto products = adjoint.topRows(size_).cwiseProduct(state.bottomRows(size_));
    Matrix sums = Matrix::Zero(model_->penalty.n_parameters(), state.cols());
    if (has_columns()) {
      sums -=
          equations_
              .sensitivity(state.topRows(first_[0]), adjoint.topRows(first_[0]), Order::kGradient)
              .gradient;
    }
    for (Index j = 0; j < count(smoothers_); ++j) {
      sums.row(term(j).group) = products.middleRows(first_[j], knots(j)).colwise().sum();
    }
    return {-sums, {}, {}};
  }

  Vector leverage_complements() override {
    return 1 - weights_.array() * posterior().variances(term(0).knot_of).array();
  }

  Slopes complement_slopes(const Vector& u, Order /*order*/) override {
    const Vector sums = term(0).gather(u.cwiseProduct(weights_));
    return {Matrix::Constant(1, 1, -posterior().variance_slopes.dot(sums)), {}};
  }

  void add_determinant(Evidence& evidence, Order /*order*/) override {
    evidence.log_determinant = posterior().log_determinant;
    evidence.edf.setConstant(1, -posterior().determinant_slope);
    evidence.determinant_slopes.gradient = -evidence.edf;
  }

 private:
  const ExactTerm& term(Index j) const { return (*terms_)[j]; }
  Index knots(Index j) const { return term(j).knots.size(); }
  // A lone intercept needs no block, since every term can fit a constant.
  bool has_columns() const { return first_[0] > 1; }
  bool is_single() const { return smoothers_.size() == 1 && !has_columns(); }

  // X'b
  Vector gather(const Eigen::Ref<const Vector>& b) const {
    Vector sums(size_);
    sums[0] = 0;
    if (has_columns()) sums.head(first_[0]) = design_->transpose_times(b);
    for (Index j = 0; j < count(smoothers_); ++j)
      sums.segment(first_[j], knots(j)) = term(j).gather(b);
    return sums;
  }

  void smooth(const Vector& r, Eigen::Ref<Vector> state) const {
    auto force = state.tail(size_);
    state.segment(size_, first_[0]).setZero();
    state[0] = force[0] = 0;
    if (has_columns()) {
      state.head(first_[0]) = equations_.solve(r.head(first_[0]));
      force.head(first_[0]) = equations_.penalty().l2.cwiseProduct(state.head(first_[0]));
    }
    for (Index j = 0; j < count(smoothers_); ++j) {
      smoothers_[j].solve(&r[first_[j]], &state[first_[j]], &state[size_ + first_[j]]);
      force.segment(first_[j], knots(j)) =
          r.segment(first_[j], knots(j)) -
          knot_weights_[j].cwiseProduct(state.segment(first_[j], knots(j)));
    }
  }

  const KalmanSmoother::Posterior& posterior() {
    if (!is_single()) throw std::logic_error("backfitting has no leverages");
    if (!posterior_) posterior_ = smoothers_[0].posterior(knot_weights_[0]);
    return *posterior_;
  }

  std::shared_ptr<const Model> model_;
  std::shared_ptr<const Design> design_;
  std::shared_ptr<const std::vector<ExactTerm>> terms_;
  NormalEquations equations_;
  Indices first_;  // where each term starts in f
  Index size_ = 0;
  std::vector<KalmanSmoother> smoothers_;
  Vector weights_;
  Gram gram_;
  std::vector<Vector> knot_weights_;
  std::optional<KalmanSmoother::Posterior> posterior_;
  double gap_ = 0;
};

}  // namespace

MakeSmoother backfit_smoother(std::shared_ptr<const Model> model,
                              std::shared_ptr<const Design> design, std::vector<ExactTerm> terms) {
  return [model = std::move(model), design = std::move(design),
          terms = std::make_shared<const std::vector<ExactTerm>>(std::move(terms))] {
    return std::make_unique<BackfitSmoother>(model, design, terms);
  };
}

}  // namespace multipen
