#include "net/working_set.hpp"

#include <algorithm>
#include "base/memory.hpp"

namespace multipen {
namespace {

constexpr Index kRounds = 300;
constexpr Index kHalvings = 60;
// A column gets a slot once its correlation reaches this share of its threshold.
constexpr double kNear = 0.97;
// The relative change in the weights at which the slots' Gram matrix is formed again.
constexpr double kDrift = 0.25;
constexpr Index kLargestGram = 3000;

}  // namespace

WorkingSet::WorkingSet(const Model& model, const Rows& rows, const Columns& columns, Index target,
                       Vector weights)
    : model_(model),
      rows_(rows),
      columns_(columns),
      y_(rows.y.col(target)),
      weights_(std::move(weights)),
      y_norm_(std::sqrt(weights_.dot(y_.cwiseAbs2()))),
      null_deviance_(deviance(model.family, y_, rows.offset, weights_)),
      position_(model.groups.size(), -1),
      norms_(Vector::Constant(count(model.groups), -1)),
      slot_of_(model.groups.size(), -1) {
  watch(where(count(model.groups), [&](Index j) { return model.groups[j] == kUnpenalized; }));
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
    if (norms_[added[k]] < 0) norms_[added[k]] = std::sqrt(fetched[k].squared_norm(weights_));
  }
  watched_columns_.insert(watched_columns_.end(), fetched.begin(), fetched.end());
}

void WorkingSet::watch_only(const Indices& cols) {
  Indices kept = cols;
  for (const Index j : watched_) {
    if (slot_of_[j] >= 0 || model_.groups[j] == kUnpenalized) kept.push_back(j);
    position_[j] = -1;
  }
  std::sort(kept.begin(), kept.end());
  watched_.clear();
  watched_columns_.clear();
  watch(kept);
}

Vector WorkingSet::skew() const {
  return weights_.cwiseProduct(Response(model_.family, eta_).skew);
}

double WorkingSet::linearise(const Indices& free, Vector& theta) {
  const Response response(model_.family, eta_);
  residual_ = weights_.cwiseProduct(y_ - response.mean);
  curvature_ = weights_.cwiseProduct(response.variance);
  if (free.empty()) return 0;
  const std::vector<Column> x = pick(watched_columns_, free);
  if (model_.family != Family::kGaussian || pick(watched_, free) != free_) {
    free_ = pick(watched_, free);
    free_factor_.factor(cross_products(x, x, curvature_, true), Vector::Zero(count(free)));
  }
  const Vector c = correlate(x, residual_);
  const Vector step = free_factor_.solve(c);
  const Vector moved = combine(x, step, eta_.size());
  theta(free) += step;
  eta_ += moved;
  residual_ -= curvature_.cwiseProduct(moved);
  return step.dot(c) / 2;
}

Indices WorkingSet::candidates(const NetPenalty& penalty, const Vector& theta,
                               const Vector& c) const {
  Indices needed;
  Indices entering;
  for (Index j = 0; j < theta.size(); ++j) {
    if (theta[j] != 0 || penalty.l1[j] == 0) {
      needed.push_back(j);
    } else if (std::abs(c[j]) > kNear * penalty.l1[j]) {
      (slot_of_[watched_[j]] >= 0 ? needed : entering).push_back(j);
    }
  }
  const Index room = std::min(count(entering), 64 + count(needed));
  std::nth_element(entering.begin(), entering.begin() + room, entering.end(),
                   [&](Index a, Index b) {
                     return std::abs(c[a]) * penalty.l1[b] > std::abs(c[b]) * penalty.l1[a];
                   });
  needed.insert(needed.end(), entering.begin(), entering.begin() + room);
  return pick(watched_, needed);
}

NetSolver& WorkingSet::prepare(const Indices& needed, bool renew) {
  Index stored = 0;
  for (const Index j : needed) stored += watched_columns_[position_[j]].size;
  const Index k = count(needed);
  const bool use_gram = k <= 256 || (k <= kLargestGram && k * k <= 4 * stored);
  if (renew || !use_gram || !has_gram_ || count(slots_) > 64 + (k * 3 / 2)) {
    for (const Index j : slots_) slot_of_[j] = -1;
    slots_.clear();
    slot_weights_ = curvature_;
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
    column_solver_.set_columns(x, slot_weights_);
    return column_solver_;
  }
  const Index size = count(slots_);
  if (size == kept && kept > 0) return gram_solver_;
  if (size > gram_.rows()) {
    const Index capacity = (size * 3 / 2 / 16 * 16) + 24;
    enlarge(gram_, capacity);
  }
  const Matrix added = cross_products(x, {x.begin() + kept, x.end()}, slot_weights_, kept == 0);
  gram_.block(0, kept, size, size - kept) = added;
  gram_.block(kept, 0, size - kept, kept) = added.topRows(kept).transpose();
  gram_solver_.set_gram(gram_.topLeftCorner(size, size), kept);
  return gram_solver_;
}

std::pair<NetSolver*, Indices> WorkingSet::hessian(const Indices& support) {
  watch(support);
  NetSolver& solver = prepare(support, model_.family != Family::kGaussian);
  return {&solver, pick(slot_of_, support)};
}

NetSolution WorkingSet::solve(const Vector& lambdas, const NetSolution& start, double tol) {
  watch(start.support);
  const bool gaussian = model_.family == Family::kGaussian;
  const NetPenalty penalty(model_, lambdas, watched_);
  const Indices free = penalty.free();
  const Vector norms = norms_(watched_);
  Vector theta = Vector::Zero(count(watched_));
  for (Index i = 0; i < start.values.size(); ++i)
    theta[position_[start.support[i]]] = start.values[i];

  // The null model is the first fallback, should the start be worse.
  Vector accepted = Vector::Zero(theta.size());
  double least = null_deviance_ / 2;
  double last_gap = kInfinity;
  Index budget = model_.max_iter;
  for (Index round = 0;; ++round) {
    checkpoint();
    double objective = 0;
    Index halvings = 0;
    for (;; ++halvings) {
      eta_ = rows_.offset + combine(watched_columns_, theta, y_.size());
      objective = (deviance(model_.family, y_, eta_, weights_) / 2) + penalty.value(theta);
      if (gaussian || objective <= least + (1e-12 * (least + y_norm_)) || halvings > kHalvings)
        break;
      theta = round == 0 ? accepted : Vector((theta + accepted) / 2);
    }
    accepted = theta;
    least = objective;

    const double promised = linearise(free, theta);
    const Vector c = correlate(watched_columns_, residual_);
    // For other families, twice the Pearson statistic bounds what ‖r‖² is to least squares.
    const double pearson = (residual_.array().square() / curvature_.array().max(1e-300)).sum();
    const double level = gaussian ? y_norm_ : (1 + y_norm_) * (1 + eta_.lpNorm<Eigen::Infinity>());
    const double rounding = 2 * rounding_level(level, theta, norms);
    const double gap =
        (gaussian || promised < 100 * rounding * rounding ? 0 : promised) +
        duality_gap(theta, c, penalty, gaussian ? pearson : 2 * pearson, norms, rounding);
    // Separated classes drive the objective to zero.
    const double scale =
        gaussian ? objective - promised + 1e-300 : objective + (1e-6 * null_deviance_);
    if (gap <= std::max(0.0, tol * scale) || budget <= 0 || round == kRounds) {
      return sparse_solution(model_, watched_, theta, gap / std::max(scale, 1e-300));
    }

    const double drift =
        gaussian || !has_gram_ ? 0 : (curvature_ - slot_weights_).lpNorm<1>() / curvature_.sum();
    const bool slow = halvings > 0 || (gap > 0.2 * last_gap && round > 2);
    NetSolver& solver = prepare(candidates(penalty, theta, c), drift > (slow ? 1e-4 : kDrift));
    const Indices slots = pick(position_, slots_);
    const Vector from = theta(slots);
    solver.anchor(from, c(slots), pearson, gaussian ? y_norm_ : std::sqrt(pearson));
    const double aim = std::max(0.4 * tol * scale, (gaussian ? 1e-9 : 1e-2) * std::min(gap, scale));
    solver.minimise(NetPenalty(model_, lambdas, slots_), from, {0, aim}, budget);
    theta(slots) = solver.theta();
    last_gap = gap;
  }
}

}  // namespace multipen
