#include "solvers/net/net_solver.hpp"

#include <cmath>

namespace multipen {
namespace {

// Each Newton step drops the coefficients that change sign; a sweep follows after this many.
constexpr Index kNewtonSteps = 60;
// After this many rounds with no fall in the objective, rounding error has the last word.
constexpr Index kStalledRounds = 30;
// Sweeps know the correlations to single precision, so one run of them gains at most this much.
constexpr double kSweepGain = 1e-11;
// Coordinate steps overshoot by this share, which speeds up correlated columns.
constexpr double kRelaxation = 0.25;

}  // namespace

void NetSolver::set_diagonal(const Vector& diagonal) {
  diagonal_ = diagonal;
  norms_ = diagonal.cwiseSqrt();
  free_.clear();
}

void NetSolver::anchor(Vector theta, Vector c, double misfit, double y_norm) {
  anchored_ = theta_ = std::move(theta);
  c_ = std::move(c);
  misfit_ = misfit;
  y_norm_ = std::max(y_norm, kTinyRoot);
}

Vector NetSolver::inverse_diagonal(const Indices& support, const Vector& l2) {
  return solve(support, l2, Matrix::Identity(count(support), count(support))).diagonal();
}

double NetSolver::misfit(const Vector& c) const {
  return std::max(0.0, misfit_ - (theta_ - anchored_).dot(c_ + c));
}

double NetSolver::objective(const LocalPenalty& penalty, const Vector& c) const {
  return (misfit(c) / 2) + penalty.value(theta_) + kTiny;
}

double NetSolver::gap(const LocalPenalty& penalty, const Vector& c) const {
  return duality_gap(theta_, c, penalty, misfit(c), norms_,
                     rounding_level(y_norm_, theta_, norms_));
}

void NetSolver::move_anchor() {
  Vector c = c_;
  subtract_image(theta_ - anchored_, c);
  misfit_ = misfit(c);
  c_.swap(c);
  anchored_ = theta_;
}

// Minimises over the free coefficients, which makes the residual orthogonal to their columns.
void NetSolver::settle_free(const LocalPenalty& penalty) {
  move_anchor();
  Indices free = penalty.free();
  if (free.empty()) return;
  if (free != free_) {
    free_ = std::move(free);
    free_gram_ = entries(free_);
    free_factor_.factor(free_gram_, Vector::Zero(count(free_)), 0);
  }
  theta_(free_) += free_factor_.solve(c_(free_));
  move_anchor();
}

double NetSolver::certify(const LocalPenalty& penalty) {
  settle_free(penalty);
  return gap(penalty, c_) / objective(penalty, c_);
}

double NetSolver::minimise(const LocalPenalty& penalty, const Vector& start, GapTarget target,
                           Index& budget) {
  steps_ = (diagonal_.array() > 0).select((diagonal_ + penalty.l2).cwiseInverse(), 0);
  restart_sweeps();
  jump(start);
  // With no L1 part there is no support to find. With one, an iterative solve that is too fine is
  // wasted when a sign changes.
  const bool smooth = penalty.l1.isZero(0);
  const double finest = smooth || is_direct() ? 1e-6 : 1e-2;
  double best = kInfinity;
  for (Index stalled = 0;; ++stalled) {
    checkpoint();
    if (smooth || support_size() >= newton_from_) {
      --budget;
      relaxation_ = 0;
      if (!smooth) sweep(penalty);
      const Vector c = estimate();
      const double allowed = (target.relative * objective(penalty, c)) + target.absolute;
      const double ratio = allowed / (gap(penalty, c) + kTiny);
      // The estimate overlooks the free coefficients, so it is trusted only once.
      if (ratio < 1 || best < kInfinity)
        newton(penalty, std::clamp(0.5 * std::sqrt(ratio), finest, 0.1));
    } else if (descend(penalty, target, budget) && target.is_rough) {
      return target.relative;
    }
    const double reached = certify(penalty);
    const double value = objective(penalty, c_);
    if (value < best * (1 - 1e-13)) stalled = 0;
    best = std::min(best, value);
    if (reached <= target.relative + (target.absolute / value) || budget <= 0 ||
        stalled > kStalledRounds) {
      return reached;
    }
    restart_sweeps();
  }
}

bool NetSolver::descend(const LocalPenalty& penalty, GapTarget target, Index& budget) {
  double opening = 0;
  double check_at = kInfinity;
  double first = diagonal_.dot((theta_ - anchored_).cwiseAbs2());
  for (Index sweeps = 1; budget > 0; ++sweeps) {
    --budget;
    relaxation_ = kRelaxation;
    const double moved = sweep(penalty);
    if (sweeps == 1) opening = moved;
    first = std::max(first, moved);
    if (moved <= kSweepGain * first) break;
    if (moved > check_at && sweeps % 8 != 0) continue;
    checkpoint();
    const Vector c = estimate();
    const double allowed = (target.relative * objective(penalty, c)) + target.absolute;
    const double reached = gap(penalty, c);
    if (reached <= 0.9 * allowed) return true;
    // The gap falls no faster than the squared steps do.
    check_at = 2 * moved * allowed / reached;
    // Judged by the rate so far, would the sweeps that remain outlast our patience?
    const double rate = std::log(moved / opening) / static_cast<double>(sweeps);
    const double remaining = rate < 0 ? std::log(allowed / reached + 1e-12) / rate : kInfinity;
    const double limit = patience(support_size());
    if (static_cast<double>(sweeps) > 4 * limit || (sweeps >= 8 && remaining > limit)) {
      newton_from_ = support_size() / 2;
      break;
    }
  }
  return false;
}

void NetSolver::newton(const LocalPenalty& penalty, double accuracy) {
  Indices support = where(theta_.size(), [&](Index j) {
    return (theta_[j] != 0 || penalty.l1[j] == 0) && diagonal_[j] > 0;
  });
  Vector residual = (estimate() - penalty.slope(theta_))(support);
  for (Index step = 0; step < kNewtonSteps && !support.empty(); ++step) {
    const Vector l2 = penalty.l2(support);
    const Iterate solved = newton_direction(support, l2, residual, accuracy);
    const Vector& d = solved.solution;
    const Vector image_of_d = residual - solved.residual;
    Vector from = theta_(support);
    Vector zero_at = Vector::Constant(d.size(), kInfinity);
    for (Index i = 0; i < d.size(); ++i) {
      if (penalty.l1[support[i]] > 0 && from[i] * d[i] < 0) zero_at[i] = -from[i] / d[i];
    }
    const double nearest = zero_at.minCoeff();
    if (nearest > 1) {
      theta_(support) += d;
      return;
    }

    // Go as far as the first sign change, or further with all those changes clipped if that gains.
    const double slope = residual.dot(d);
    const double curvature = image_of_d.dot(d);
    const auto change = [&](double t) { return t * ((t * curvature / 2) - slope); };
    double t = 1;
    Indices crossed;
    Indices cols;
    Vector clip;
    for (;; t = t > 1e-3 ? std::max(0.4 * t, nearest) : nearest) {
      crossed = where(d.size(), [&](Index i) { return zero_at[i] <= t; });
      cols = pick(support, crossed);
      clip = -(from + t * d)(crossed);
      if (t <= nearest) break;
      const Vector own = image(cols, cols, clip) + l2(crossed).cwiseProduct(clip);
      if (change(t) + clip.dot((t * image_of_d - residual)(crossed) + own / 2) < change(nearest))
        break;
    }
    theta_(support) = from + t * d;
    theta_(cols).setZero();
    residual -= t * image_of_d + image(support, cols, clip);
    const Indices kept = where(d.size(), [&](Index i) { return zero_at[i] > t; });
    support = pick(support, kept);
    residual = residual(kept).eval();
  }
}

}  // namespace multipen
