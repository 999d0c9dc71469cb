#include "solvers/net/working_set.hpp"

#include <algorithm>

#include "runtime/memory.hpp"
#include "solvers/net/hessian_products.hpp"

namespace multipen {
namespace {

// A column gets a slot once its correlation reaches this share of its threshold.
constexpr double kNear = 0.97;
// The relative change in the weights at which the slots' Gram matrix is formed again.
constexpr double kDrift = 0.25;
// The same for the free columns, under a Hessian that is not diagonal.
constexpr double kFreeDrift = 0.05;
// The same for the slots once progress is slow: when a step leaves this share of the gap.
constexpr double kSlowDrift = 1e-4;
constexpr double kSlowShare = 0.2;
// A Hessian that is not diagonal costs about as much to form as one step does for each so many
// slots. It is kept until the steps have cost that much, or are the second number.
constexpr Index kSlotsAStep = 8;
constexpr Index kMostStaleSteps = 150;
// Up to the first number of slots their Gram matrix is always formed, and past the second never.
constexpr Index kSmallGram = 256;
constexpr Index kLargestGram = 3000;
// Separated classes drive the objective to zero, so gaps are measured against this share of the
// null objective too.
constexpr double kGapNullShare = 1e-6;

}  // namespace

WorkingSet::WorkingSet(const Model& model, const Rows& rows, const Columns& columns, Index target,
                       const Weights& train)
    : model_(model),
      rows_(rows),
      columns_(columns),
      shares_(train.shares->replicate(rows.response->n_predictors(), 1)),
      loss_(rows.response->training_loss(target, train)),
      least_squares_(rows.response->is_least_squares()),
      magnitude_(loss_->magnitude()),
      null_objective_(loss_->deviance(rows.offset) / 2),
      position_(model.penalty.n_coefficients(), -1),
      norms_(Vector::Constant(model.penalty.n_coefficients(), -1)),
      slot_of_(model.penalty.n_coefficients(), -1) {
  watch(where(model.penalty.n_coefficients(),
              [&](Index j) { return model.penalty.is_unpenalized(j); }));
}

void WorkingSet::watch(const Indices& cols) {
  Indices added;
  for (const Index j : cols) {
    if (watches(j)) continue;
    position_[j] = count(watched_);
    watched_.push_back(j);
    added.push_back(j);
  }
  if (added.empty()) return;
  const std::vector<Column> fetched = columns_.fetch(added);
  for (Index k = 0; k < count(added); ++k) {
    if (norms_[added[k]] < 0) norms_[added[k]] = std::sqrt(fetched[k].squared_norm(shares_));
  }
  watched_columns_.insert(watched_columns_.end(), fetched.begin(), fetched.end());
}

void WorkingSet::watch_only(const Indices& cols) {
  Indices kept = cols;
  for (const Index j : watched_) {
    if (slot_of_[j] >= 0 || model_.penalty.is_unpenalized(j)) kept.push_back(j);
    position_[j] = -1;
  }
  std::sort(kept.begin(), kept.end());
  watched_.clear();
  watched_columns_.clear();
  watch(kept);
}

double WorkingSet::settle_free(Estimate& fit) {
  residual_ = expansion_->residual;
  const Indices free = penalty_.free();
  if (free.empty()) return 0;
  const std::vector<Column> x = pick(watched_columns_, free);
  const bool is_stale =
      !free_expansion_ ||
      (!least_squares_ &&
       (expansion_->is_diagonal() || expansion_->drift(free_expansion_->bound()) > kFreeDrift));
  if (is_stale || pick(watched_, free) != free_) {
    free_ = pick(watched_, free);
    free_expansion_ = expansion_;
    free_factor_.factor(hessian_products(x, x, *expansion_, true), Vector::Zero(count(free)));
  }
  const Vector c = correlate(x, residual_);
  const Vector step = free_factor_.solve(c);
  const Matrix moved = combine(x, step, fit.eta.size());
  fit.state(free) += step;
  fit.eta += moved;
  residual_ -= free_expansion_->hessian_times(moved);
  return step.dot(c) / 2;
}

Indices WorkingSet::candidates(const Vector& theta, const Vector& c) const {
  const Vector& l1 = penalty_.l1;
  Indices needed;
  Indices entering;
  for (Index j = 0; j < theta.size(); ++j) {
    if (theta[j] != 0 || l1[j] == 0) {
      needed.push_back(j);
    } else if (std::abs(c[j]) > kNear * l1[j]) {
      (slot_of_[watched_[j]] >= 0 ? needed : entering).push_back(j);
    }
  }
  const Index room = std::min(count(entering), 64 + count(needed));
  std::nth_element(
      entering.begin(), entering.begin() + room, entering.end(),
      [&](Index a, Index b) { return std::abs(c[a]) * l1[b] > std::abs(c[b]) * l1[a]; });
  needed.insert(needed.end(), entering.begin(), entering.begin() + room);
  return pick(watched_, needed);
}

NetSolver& WorkingSet::prepare(const Indices& needed, bool renew) {
  Index stored = 0;
  for (const Index j : needed) stored += watched_columns_[position_[j]].size;
  const Index k = count(needed);
  const bool use_gram = k <= kSmallGram || (k <= kLargestGram && k * k <= 4 * stored);
  if (renew || !use_gram || !has_gram_ || count(slots_) > 64 + (k * 3 / 2)) {
    for (const Index j : slots_) slot_of_[j] = -1;
    slots_.clear();
    slot_expansion_ = expansion_;
    stale_steps_ = 0;
  }
  has_gram_ = use_gram;
  const Index kept = count(slots_);
  for (const Index j : needed) {
    if (slot_of_[j] >= 0) continue;
    slot_of_[j] = count(slots_);
    slots_.push_back(j);
  }
  const std::vector<Column> x = pick(watched_columns_, pick(position_, slots_));
  if (!use_gram) {
    column_solver_.set_columns(x, slot_expansion_);
    return column_solver_;
  }
  const Index size = count(slots_);
  if (size == kept && kept > 0) return gram_solver_;
  if (size > gram_.rows()) {
    const Index capacity = (size * 3 / 2 / 16 * 16) + 24;
    enlarge(gram_, capacity);
  }
  const Matrix added =
      hessian_products(x, {x.begin() + kept, x.end()}, *slot_expansion_, kept == 0);
  gram_.block(0, kept, size, size - kept) = added;
  gram_.block(kept, 0, size - kept, kept) = added.topRows(kept).transpose();
  gram_solver_.set_gram(gram_.topLeftCorner(size, size), kept);
  return gram_solver_;
}

std::pair<NetSolver*, Indices> WorkingSet::hessian(const Indices& support) {
  watch(support);
  NetSolver& solver = prepare(support, !least_squares_);
  return {&solver, pick(slot_of_, support)};
}

Estimate WorkingSet::estimate(Vector theta) const {
  Vector eta = rows_.offset + combine(watched_columns_, theta, rows_.offset.size());
  return {std::move(theta), std::move(eta)};
}

NetSolution WorkingSet::solve(const Vector& lambdas, const NetSolution& start, double tol) {
  watch(start.support);
  lambdas_ = lambdas;
  penalty_ = LocalPenalty(model_.penalty, lambdas, watched_);
  tol_ = tol;
  budget_ = model_.max_iter;
  last_gap_ = kInfinity;
  Vector theta = Vector::Zero(count(watched_));
  theta(pick(position_, start.support)) = start.values;
  const std::optional<NewtonStep> last =
      minimise_by_newton(*loss_, rows_.offset, null_objective_, *this, estimate(std::move(theta)));
  if (!last) throw std::logic_error("an elastic net always has a fit");
  return sparse_solution(model_, watched_, last->fit.state, last->gap);
}

std::optional<NewtonStep> WorkingSet::step(const NewtonPoint& point) {
  expansion_ = point.expansion;
  const Vector& curvature = expansion_->bound();
  Estimate fit = point.fit;
  const double promised = settle_free(fit);
  Vector& theta = fit.state;
  const Vector c = correlate(watched_columns_, residual_);
  const Vector norms = norms_(watched_);

  // For other losses, twice the Pearson statistic bounds what ‖r‖² is to least squares.
  const double pearson =
      (curvature.array() > 0).select(residual_.array().square() / curvature.array(), 0).sum();
  const double level =
      least_squares_ ? magnitude_ : (1 + magnitude_) * (1 + fit.eta.lpNorm<Eigen::Infinity>());
  const double rounding = 2 * rounding_level(level, theta, norms);
  const double gap =
      (least_squares_ || promised < 100 * rounding * rounding ? 0 : promised) +
      duality_gap(theta, c, penalty_, least_squares_ ? pearson : 2 * pearson, norms, rounding);
  const double scale = std::max(
      kTiny, point.objective + (least_squares_ ? -promised : kGapNullShare * null_objective_));
  if (gap <= tol_ * scale || budget_ <= 0) return NewtonStep{std::move(fit), gap / scale, true};

  const double moved =
      least_squares_ || !has_gram_ ? 0 : expansion_->drift(slot_expansion_->bound());
  const bool slow = point.damped || (gap > kSlowShare * last_gap_ && point.round > 2);
  last_gap_ = gap;
  const bool is_due = expansion_->is_diagonal() || point.damped ||
                      ++stale_steps_ > std::min(count(slots_) / kSlotsAStep, kMostStaleSteps);
  NetSolver& solver = prepare(candidates(theta, c), is_due && moved > (slow ? kSlowDrift : kDrift));
  const Indices slots = pick(position_, slots_);
  const Vector from = theta(slots);
  solver.anchor(from, c(slots), pearson, least_squares_ ? magnitude_ : std::sqrt(pearson));
  // A model that is only approximate is not worth solving closely.
  const double gain = least_squares_ ? 1e-9 : 1e-2;
  const double aim = std::max(0.4 * tol_ * scale, gain * std::min(gap, scale));
  solver.minimise(LocalPenalty(model_.penalty, lambdas_, slots_), from, {0, aim, !least_squares_},
                  budget_);
  theta(slots) = solver.theta();
  return NewtonStep{estimate(std::move(theta)), gap / scale, false};
}

}  // namespace multipen
