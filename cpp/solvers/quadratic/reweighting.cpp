#include "solvers/quadratic/reweighting.hpp"

#include "linalg/conjugate_gradient.hpp"

namespace multipen {
namespace {

// With fresh weights, a squared step is at most about this share of the one before.
constexpr double kFreshShare = 0.03;
// Steps that are this small and have stopped shrinking are rounding error.
constexpr double kStalledStep = 1e-13;
constexpr double kStalledShare = 0.1;
// Separated classes drive the objective to zero, so steps are measured against this share of the
// null objective too.
constexpr double kNullShare = 1e-3;
// An inexact Newton step need not beat the error that its stale weights leave.
constexpr double kStepAccuracy = 0.1;
constexpr Index kMostCorrections = 500;

}  // namespace

Reweighting::Reweighting(Smoother& smoother, const Loss& loss, const Vector& offset,
                         const Vector& start)
    : smoother_(smoother),
      loss_(loss),
      offset_(offset),
      null_objective_(loss.deviance(offset_) / 2),
      objective_(null_objective_) {
  restart(start);
  if (const Index copies = expansion_->n_predictors(); copies > 1)
    blocks_ = smoother.blocks(copies);
}

void Reweighting::restart(const Vector& eta) {
  eta_ = eta;
  expansion_ = loss_.expand(eta_);
  weights_.resize(0);
}

bool Reweighting::renew() {
  acceleration_.forget();
  stale_steps_ = 0;
  weights_ = expansion_->curvature;
  smoother_.set_weights(weights_);
  return smoother_.factor(lambdas_);
}

bool Reweighting::renewal_pays() const {
  if (smoother_.is_iterative()) return true;
  const double share = step_before_ == kInfinity ? last_step_ : last_step_ / step_before_;
  if (share >= 1) return true;
  // The first steps are slow because the loss is not quadratic, which new weights would not cure.
  if (static_cast<double>(2 * stale_steps_) < smoother_.renewal_cost()) return false;
  // Steps with a Hessian that is not diagonal are only solved roughly.
  if (!expansion_->is_diagonal()) return std::max(share, last_step_) > kFreshShare;
  const auto steps_left = [&](double rate) {
    return std::ceil(std::log(tol_ / last_step_) / std::log(rate));
  };
  return steps_left(share) >
         smoother_.renewal_cost() + steps_left(std::min(last_step_, kFreshShare));
}

bool Reweighting::refactor_at(const Vector& eta) {
  restart(eta);
  return renew();
}

std::optional<NewtonStep> Reweighting::solve(const Vector& lambdas, double tol) {
  lambdas_ = lambdas;
  tol_ = tol;
  last_step_ = kInfinity;
  std::optional<NewtonStep> last;
  // A state means something only at its own λ, so the start is one step from the old η.
  if (weights_.size() == 0 ? renew() : smoother_.factor(lambdas)) {
    last = minimise_by_newton(loss_, offset_, null_objective_, *this, full_step());
  }
  if (!last) restart(offset_);
  acceleration_.forget();
  return last;
}

Estimate Reweighting::full_step() {
  const double scale = (2 * (objective_ + (kNullShare * null_objective_))) + kTiny;
  Vector state = smoother_.fit(weights_.cwiseProduct(eta_ - offset_) + expansion_->residual,
                               kStepAccuracy, Vector::Constant(1, tol_ * scale));
  Vector eta = offset_ + smoother_.predict(state);
  if (!expansion_->is_diagonal()) {
    const Matrix further = correction(eta - eta_, kStepAccuracy);
    state += further;
    eta += smoother_.predict(further);
  }
  ++stale_steps_;
  step_before_ = last_step_;
  Vector move = eta - eta_;
  Estimate end{std::move(state), std::move(eta)};
  if (!expansion_->is_diagonal()) {
    // A class that is separated has no curvature left, though the weights that it shares have.
    last_step_ = std::abs(move.dot(expansion_->hessian_times(move).col(0))) / scale;
    return end;
  }
  move.array() *= weights_.array().sqrt();
  last_step_ = move.squaredNorm() / scale;
  if (smoother_.is_iterative()) return end;
  return acceleration_.mix(std::move(end), std::move(move));
}

std::optional<NewtonStep> Reweighting::step(const NewtonPoint& point) {
  eta_ = point.fit.eta;
  expansion_ = point.expansion;
  objective_ = point.objective;
  const bool stalled =
      (point.damped || last_step_ > kStalledShare * step_before_) && last_step_ < kStalledStep;
  if (stalled && point.round > 2) return NewtonStep{point.fit, 0, true};
  if (point.damped || renewal_pays()) {
    if (!renew()) return std::nullopt;
    // The step after a renewal says nothing yet about the rate.
    if (point.damped || last_step_ > kFreshShare * step_before_) last_step_ = kInfinity;
  }
  Estimate next = full_step();
  const bool done = last_step_ <= tol_;
  return NewtonStep{std::move(next), done ? 0 : last_step_, done};
}

Vector Reweighting::excess(const Vector& move) const {
  return weights_.cwiseProduct(move) - expansion_->hessian_times(move);
}

// A right-hand side X'u is kept as u, and a direction M^-1 X'u as its η, then u, then its state, so
// that no product with M is needed.
Vector Reweighting::solve_by_smoother(const Vector& u, double accuracy) {
  const Index n = u.size();
  const auto apply = [&](const Vector& v) -> Vector { return v.segment(n, n) - excess(v.head(n)); };
  const auto precondition = [&](const Vector& residual) {
    const Matrix state = smoother_.solve(residual);
    Vector stacked((2 * n) + state.rows());
    stacked << smoother_.predict(state), residual, state;
    return stacked;
  };
  const Iterate found = conjugate_gradient(u, apply, precondition, accuracy, kMostCorrections);
  if (blocks_) blocks_->charge(found.iterations);
  return found.solution.tail(found.solution.size() - (2 * n));
}

Matrix Reweighting::correction(const Matrix& moves, double accuracy) {
  Matrix states;
  for (Index k = 0; k < moves.cols(); ++k) {
    const Vector u = excess(moves.col(k));
    const Vector state = blocks_ && blocks_->prepare(*expansion_, lambdas_)
                             ? blocks_->solve(*expansion_, u, accuracy, kMostCorrections)
                             : solve_by_smoother(u, accuracy);
    if (k == 0) states.resize(state.size(), moves.cols());
    states.col(k) = state;
  }
  return states;
}

}  // namespace multipen
