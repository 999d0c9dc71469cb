#include "solvers/net/net_fold.hpp"

#include <algorithm>
#include <cmath>

namespace multipen {
namespace {

// A penalty that no coefficient survives.
constexpr double kProhibitive = 1e100;
// A far lower penalty is approached in steps of this factor, solved roughly.
constexpr double kApproach = 4;
constexpr double kRoughTol = 1e-2;
// Derivatives need the right support.
constexpr double kSharpTol = 1e-10;
// A search, which asks for second derivatives too, can bear a rare miss.
constexpr double kSearchTol = 1e-7;
// How many earlier points are searched for a step like the next one.
constexpr Index kLookBack = 96;

// The step to point m is predicted as scale * (θ[to] - θ[from]).
struct Analogy {
  Index to = 0;
  Index from = 0;
  double scale = 0;
};

Analogy find_analogy(const Matrix& lambdas, Index m) {
  if (m < 2) return {};
  const auto here = lambdas.col(m).array();
  const auto before = lambdas.col(m - 1).array();
  // On a grid, the same step was taken in the row before, and groups interact weakly.
  const auto repeats = [&](Index to, Index from) {
    for (Index j = 0; j < lambdas.rows(); ++j) {
      const bool same = here[j] == before[j]
                            ? lambdas(j, to) == lambdas(j, from)
                            : lambdas(j, to) == here[j] && lambdas(j, from) == before[j];
      if (!same) return false;
    }
    return true;
  };
  for (Index i = m - 1; i >= std::max<Index>(1, m - kLookBack); --i) {
    if (repeats(i - 1, i)) return {i - 1, i, 1};
    if (repeats(i, i - 1)) return {i, i - 1, 1};
  }
  // Along a line, the lasso is piecewise linear.
  const Vector step = here - before;
  const Vector last = before - lambdas.col(m - 2).array();
  const double along = step.dot(last);
  if (!(along > 0.99 * step.norm() * last.norm())) return {};
  return {m - 1, m - 2, std::min(along / last.squaredNorm(), 2.0)};
}

// values += scale * other, on the support of `fit`.
void add_on_support(NetSolution& fit, double scale, const NetSolution& other) {
  for (Index i = 0, k = 0; i < count(fit.support) && k < count(other.support);) {
    const Index mine = fit.support[i];
    const Index theirs = other.support[k];
    if (mine == theirs) fit.values[i] += scale * other.values[k];
    i += static_cast<Index>(mine <= theirs);
    k += static_cast<Index>(theirs <= mine);
  }
}

}  // namespace

NetSolution sparse_solution(const Model& model, const Indices& cols, const Vector& theta,
                            double gap) {
  Indices kept = where(theta.size(), [&](Index j) {
    return theta[j] != 0 || model.penalty.is_unpenalized(cols[j]);
  });
  const auto earlier = [&](Index a, Index b) { return cols[a] < cols[b]; };
  if (!std::is_sorted(kept.begin(), kept.end(), earlier))
    std::sort(kept.begin(), kept.end(), earlier);
  return {pick(cols, kept), theta(kept), gap};
}

NetSolution NetFold::predict(const Matrix& lambdas, const Path& path) const {
  const NetSolution& previous = path.empty() ? last_ : path.back();
  NetSolution start = previous;
  const Analogy analogy = find_analogy(lambdas, count(path));
  if (analogy.scale == 0) return start;
  add_on_support(start, analogy.scale, path[analogy.to]);
  add_on_support(start, -analogy.scale, path[analogy.from]);
  for (Index i = 0; i < count(start.support); ++i) {
    const bool penalized = !model_->penalty.is_unpenalized(start.support[i]);
    if (penalized && start.values[i] * previous.values[i] < 0) start.values[i] = 0;
  }
  return start;
}

NetFold::Path NetFold::advance(const Matrix& lambdas, double tol) {
  Path path = solve(lambdas, tol);
  last_ = path.back();
  last_lambdas_ = lambdas.rightCols(1);
  is_solved_ = true;
  return path;
}

void NetFold::resume(const WarmStart& start) {
  last_ = {start.support, start.values};
  last_lambdas_ = start.lambdas;
}

NetFold::Path NetFold::follow(const Matrix& lambdas, double tol) {
  const Matrix targets = lambdas.cwiseMin(kProhibitive);
  if (model_->penalty.has_l1()) {
    if (last_lambdas_.size() == 0)
      advance(Vector::Constant(model_->penalty.n_parameters(), kProhibitive), tol);
    const Eigen::ArrayXd target = targets.col(0);
    const auto is_far = [&](const Eigen::ArrayXd& from) {
      return (from > 1.5 * kApproach * target && target > 0).any();
    };
    if (is_far(last_lambdas_)) {
      if (!is_solved_) advance(Matrix(last_lambdas_), kRoughTol);
      Eigen::ArrayXd from = last_lambdas_.cwiseMin(entry_levels());
      for (int step = 0; step < 10 && is_far(from); ++step) {
        from /= kApproach;
        advance((target > 0).select(from.max(target), 0).matrix(), kRoughTol);
      }
    }
  }
  return advance(targets, tol);
}

Vector NetFold::entry_levels() const {
  const Vector c = correlations();
  Vector levels = Vector::Zero(model_->penalty.n_parameters());
  for (Index j = 0; j < c.size(); ++j) {
    const double factor = model_->penalty.l1_factor(j);
    if (factor == 0) continue;
    double& level = levels[model_->penalty.owners()[j]];
    level = std::max(level, std::abs(c[j]) / factor);
  }
  return levels;
}

Vector NetFold::entry(const Vector& lambdas) {
  follow(lambdas, 0);
  return entry_levels();
}

Clip NetFold::clip(const NetSolution& fit) const {
  return {*model_, fit.support, fit.values,
          std::isinf(model_->max_coef) ? Vector() : training_means(fit.support)};
}

Trace NetFold::walk(const Matrix& lambdas, Want want, Accuracy /*accuracy*/) {
  // A single fit is what the user reads, and its last digits cost little.
  const bool polish = want == Want::kCoefficients && lambdas.cols() == 1;
  Path path =
      follow(lambdas, polish ? std::min(model_->tol, std::pow(model_->tol, 3)) : model_->tol);
  Trace trace{
      Matrix::Zero(want == Want::kLosses ? 1 : model_->penalty.n_coefficients(), count(path)),
      Vector(count(path))};
  for (Index m = 0; m < count(path); ++m) {
    if (!std::isinf(model_->max_coef)) path[m].values = clip(path[m]).clipped();
    if (want == Want::kCoefficients) trace.values.col(m)(path[m].support) = path[m].values;
    trace.gaps[m] = path[m].gap;
  }
  if (want == Want::kLosses) trace.values.row(0) = losses(path);
  return trace;
}

Derivatives NetFold::derivatives(const Vector& lambdas, Order order) {
  const NetSolution fit =
      follow(lambdas, std::min(model_->tol, order == Order::kHessian ? kSearchTol : kSharpTol))
          .back();
  const Clip map = clip(fit);
  const NetSolution clipped{fit.support, map.clipped()};
  const LocalPenalty penalty(model_->penalty, last_lambdas_, fit.support);
  const auto local = hessian(fit.support);
  const Solve solve = [&](const Matrix& b) {
    return local.first->solve(local.second, penalty.l2, b);
  };
  const Matrix adjoint = solve(map.jacobian_transpose_times(loss_gradient(clipped)));
  if (!local.first->is_direct()) order = Order::kGradient;
  Sensitivity sensitivity = coefficient_sensitivity(penalty, fit.values, adjoint, solve, order);
  Derivatives result{losses({clipped}), {sensitivity.gradient, {}}, {}, fit.gap};
  if (model_->penalty.has_l1()) result.entry = entry_levels();
  if (order == Order::kHessian) {
    sensitivity.moves = map.jacobian_times(std::move(sensitivity.moves));
    result.slopes = slopes(sensitivity, clipped, adjoint);
  }
  return result;
}

Vector NetFold::edf(const Vector& lambdas) {
  const bool solved = is_solved_ && lambdas == last_lambdas_;
  const Indices support = solved ? last_.support : follow(lambdas, model_->tol).back().support;
  const LocalPenalty penalty(model_->penalty, last_lambdas_, support);
  Vector shares = Vector::Ones(count(support));
  if (!penalty.l2.isZero(0)) {
    const auto local = hessian(support);
    const Solve solve = [&](const Matrix& b) {
      return local.first->solve(local.second, penalty.l2, b);
    };
    if (!local.first->is_direct()) return estimated_edf(penalty, solve);
    shares -= local.first->inverse_diagonal(local.second, penalty.l2).cwiseProduct(penalty.l2);
  }
  return penalty.allot(shares);
}

}  // namespace multipen
