// With risks r = w exp(η), each event e has a denominator S_e = sum_i a_ei r_i. Here a_ei is 1 for
// the rows at risk, but 1 - k / d for the d rows that fail at that time, if e is the k-th of them.
// Each event counts with c_e, the mean weight of those d. Half the deviance is
//
//   sum_e c_e log S_e - sum_{i fails} w_i η_i,
//
// less its infimum. Every derivative is made of products with the matrix a and its transpose, and
// those are running sums over the times, so all take time linear in n.

#include "model/cox.hpp"

#include <algorithm>
#include <cmath>

namespace multipen {
namespace {

using Array = Eigen::ArrayXd;

// Risks are measured from the largest. This floor keeps the squares of their sums in range.
constexpr double kLeastLogRisk = -200;

// Where each row lies among the distinct event times, which are numbered stratum by stratum.
struct Timeline {
  explicit Timeline(const Matrix& y) : first(y.rows()), end(y.rows()), fails(y.col(2).array()) {
    using Time = std::pair<double, double>;  // stratum, time
    std::vector<Time> times;
    for (Index i = 0; i < y.rows(); ++i) {
      if (fails[i] != 0) times.emplace_back(y(i, 3), y(i, 1));
    }
    std::sort(times.begin(), times.end());
    times.erase(std::unique(times.begin(), times.end()), times.end());
    n_times = count(times);
    const auto after = [&](double stratum, double time) {
      return std::upper_bound(times.begin(), times.end(), Time(stratum, time)) - times.begin();
    };
    for (Index i = 0; i < y.rows(); ++i) {
      first[i] = after(y(i, 3), y(i, 0));
      end[i] = after(y(i, 3), y(i, 1));
      if (first[i] > 0) late.push_back(i);
      cells.push_back(first[i] > 0 ? 0 : (2 * end[i]) + static_cast<Index>(fails[i]));
    }
  }

  Index n_times = 0;
  // Row i is at risk at the times from first[i] to end[i] - 1. If it fails, it is at the last.
  Indices first;
  Indices end;
  Array fails;
  // The rows that are not at risk from the first time on.
  Indices late;
  // Each other row's entry in a table with a column for each `end`, and a row for the censored and
  // one for those that fail. A late row has the first entry, which is at risk at no time.
  Indices cells;
};

// A running sum that keeps its rounding error. Rows leave the risk set by subtraction, and a large
// risk would otherwise take the digits of the small ones that remain.
struct CompensatedSum {
  void add(double term) {
    const double total = sum + term;
    const double taken = total - sum;
    error += (sum - (total - taken)) + (term - taken);
    sum = total;
  }
  double value() const { return sum + error; }

  double sum = 0;
  double error = 0;
};

// The matrix a, for the rows that have weight.
class RiskSets {
 public:
  RiskSets(const Timeline& timeline, const Vector& weights)
      : weights(weights.array()), failed(weights.array() * timeline.fails), timeline_(timeline) {
    Array tied = Array::Zero(timeline.n_times);
    Array tied_weight = Array::Zero(timeline.n_times);
    for (Index i = 0; i < failed.size(); ++i) {
      if (failed[i] == 0) continue;
      tied[timeline.end[i] - 1] += 1;
      tied_weight[timeline.end[i] - 1] += failed[i];
    }
    const auto n_events = static_cast<Index>(tied.sum());
    counts.resize(n_events);
    gone_.resize(n_events);
    time_of_.resize(n_events);
    for (Index t = 0, e = 0; t < timeline.n_times; ++t) {
      for (Index k = 0; k < static_cast<Index>(tied[t]); ++k, ++e) {
        time_of_[e] = t;
        counts[e] = tied_weight[t] / tied[t];
        gone_[e] = static_cast<double>(k) / tied[t];
        // At the infimum, the rows that fail at a time have equal η and all of its risk.
        least += counts[e] * std::log(tied_weight[t] * (1 - gone_[e]));
      }
    }
  }

  // Among the rows that have weight. The bound is minus infinity for the others, and unlike a
  // selection it is vectorised.
  double largest(const Eigen::Ref<const Vector>& eta) const {
    return eta.array().min((weights - std::numeric_limits<double>::min()) * kInfinity).maxCoeff();
  }

  // a v, for v on the rows.
  Array over_rows(const Array& v) const {
    std::vector<CompensatedSum> changes(timeline_.n_times + 1);
    Eigen::Array2Xd table = Eigen::Array2Xd::Zero(2, timeline_.n_times + 1);
    for (Index i = 0; i < v.size(); ++i) table(timeline_.cells[i]) += v[i];
    for (Index t = 0; t < table.cols(); ++t) changes[t].sum = table(0, t) + table(1, t);
    for (const Index i : timeline_.late) {
      changes[timeline_.end[i]].add(v[i]);
      changes[timeline_.first[i]].add(-v[i]);
      table(1, timeline_.end[i]) += timeline_.fails[i] * v[i];
    }
    Array sums(counts.size());
    CompensatedSum at_risk;
    for (Index t = timeline_.n_times, e = counts.size() - 1; t > 0; --t) {
      at_risk.add(changes[t].sum);
      at_risk.error += changes[t].error;
      for (; e >= 0 && time_of_[e] == t - 1; --e) {
        sums[e] = at_risk.value() - (gone_[e] * table(1, t));
      }
    }
    return sums;
  }

  // a'u, for u on the events.
  Array over_events(const Array& u) const {
    std::vector<CompensatedSum> before(timeline_.n_times + 1);
    Eigen::Array2Xd table = Eigen::Array2Xd::Zero(2, timeline_.n_times + 1);
    Array missed = Array::Zero(timeline_.n_times + 1);
    CompensatedSum total;
    for (Index t = 0, e = 0; t < timeline_.n_times; ++t) {
      double own = 0;
      double gone = 0;
      for (; e < u.size() && time_of_[e] == t; ++e) {
        own += u[e];
        gone += gone_[e] * u[e];
      }
      total.add(own);
      before[t + 1] = total;
      missed[t + 1] = gone;
      table(0, t + 1) = total.value();
      table(1, t + 1) = total.value() - gone;
    }
    Array sums(failed.size());
    for (Index i = 0; i < sums.size(); ++i) sums[i] = table(timeline_.cells[i]);
    for (const Index i : timeline_.late) {
      const CompensatedSum& from = before[timeline_.first[i]];
      const CompensatedSum& to = before[timeline_.end[i]];
      sums[i] = (to.sum - from.sum) + (to.error - from.error) -
                (timeline_.fails[i] * missed[timeline_.end[i]]);
    }
    return sums;
  }

  // The sums of u over the events at each time.
  Array by_time(const Array& u) const {
    Array sums = Array::Zero(timeline_.n_times);
    for (Index e = 0; e < u.size(); ++e) sums[time_of_[e]] += u[e];
    return sums;
  }

  Array weights;
  Array failed;  // the weights of the rows that fail, and zero for the others
  Array counts;  // c
  double least = 0;

 private:
  const Timeline& timeline_;
  Indices time_of_;
  Array gone_;  // k / d
};

// The risks and the denominators at one η, which is first lowered by `top`.
struct Risks {
  Risks(const RiskSets& sets, const Eigen::Ref<const Vector>& eta)
      : top(sets.largest(eta)),
        risks(sets.weights * (eta.array() - top).max(kLeastLogRisk).min(0.0).exp()),
        denominators(sets.over_rows(risks).max(kTiny)) {}

  double top;
  Array risks;
  Array denominators;
};

// Whether the Hessian is filled in along the constant η, where the loss is flat.
enum class Level : char { kFree, kPinned };

// The Hessian is a sum over the events of c_e times a covariance, under the probabilities
// a_ei r_i / S_e. The third derivative is the same sum of third central moments.
class CoxExpansion final : public Expansion {
 public:
  CoxExpansion(std::shared_ptr<const RiskSets> sets, const Eigen::Ref<const Vector>& eta,
               Level level)
      : sets_(std::move(sets)), at_(*sets_, eta) {
    // The curvature is each row's expected number of events: the Hessian at a fixed baseline.
    curvature = spread(Array::Ones(sets_->counts.size())).max(0.0);
    residual = sets_->failed.matrix() - curvature;
    if (level == Level::kPinned) pin_ = 1 / std::max(curvature.sum(), kTiny);
  }

  Matrix hessian_times(const Matrix& moves) const override {
    Matrix images(moves.rows(), moves.cols());
    for (Index k = 0; k < moves.cols(); ++k) {
      images.col(k) = curvature_gradient(moves.col(k)) + pinned(moves.col(k));
    }
    return images;
  }

  Matrix third_times(const Vector& direction, const Matrix& moves) const override {
    const Array a = direction;
    const Array a_means = means(a);
    const Array a_image = curvature_gradient(direction);
    Matrix images(moves.rows(), moves.cols());
    for (Index k = 0; k < moves.cols(); ++k) {
      const Array v = moves.col(k);
      const Array v_means = means(v);
      images.col(k) =
          (a_image * v) - (a * spread(v_means)) + spread((2 * a_means * v_means) - means(a * v));
    }
    return images;
  }

  // The curvature differs from the partial likelihood's gradient by a constant.
  Vector curvature_gradient(const Vector& u) const override {
    return (curvature.array() * u.array()) - spread(means(u));
  }

  bool is_diagonal() const override { return false; }

 private:
  // The mean of v over each event's risk set.
  Array means(const Array& v) const { return sets_->over_rows(at_.risks * v) / at_.denominators; }
  // For each row, the sum over the events of c_e u_e times the row's probability.
  Array spread(const Array& u) const {
    return at_.risks * sets_->over_events(sets_->counts * u / at_.denominators);
  }
  Vector pinned(const Eigen::Ref<const Vector>& v) const {
    return pin_ * curvature.dot(v) * curvature;
  }

  std::shared_ptr<const RiskSets> sets_;
  Risks at_;
  // With this strength the Hessian equals the curvature along the intercept, and never exceeds it.
  double pin_ = 0;
};

class CoxLoss final : public Loss {
 public:
  CoxLoss(const Timeline& timeline, const Vector& weights, Level level)
      : sets_(std::make_shared<RiskSets>(timeline, weights)), level_(level) {}

  double deviance(const Eigen::Ref<const Vector>& eta) const override {
    const Risks at(*sets_, eta);
    const double level = sets_->failed.matrix().dot(eta);
    const double half = (sets_->counts * (at.denominators.log() + at.top)).sum() - level;
    return 2 * (half - sets_->least);
  }

  std::shared_ptr<const Expansion> expand(const Eigen::Ref<const Vector>& eta) const override {
    return std::make_shared<CoxExpansion>(sets_, eta, level_);
  }

  double magnitude() const override { return std::abs(sets_->least); }

 private:
  std::shared_ptr<const RiskSets> sets_;
  Level level_;
};

class Cox final : public Response {
 public:
  explicit Cox(Matrix y) : Response(std::move(y)), timeline_(this->y()) {}

  std::unique_ptr<Loss> training_loss(Index /*target*/, const Weights& train) const override {
    return std::make_unique<CoxLoss>(timeline_, *train.shares, Level::kPinned);
  }

  std::unique_ptr<Loss> scoring_loss(Index /*target*/, const Weights& train,
                                     const Weights& held) const override {
    // The fit to all rows holds none out.
    const Vector trained = *train.shares * (held.total > 0 ? train.total / held.total : 1);
    return difference(std::make_unique<CoxLoss>(timeline_, trained + *held.shares, Level::kFree),
                      std::make_unique<CoxLoss>(timeline_, trained, Level::kFree));
  }

 private:
  Timeline timeline_;
};

}  // namespace

Vector cox_log_hazards(const Matrix& y, const Vector& eta, const Vector& weights) {
  const Timeline timeline(y);
  const RiskSets sets(timeline, weights);
  const Risks at(sets, eta);
  return sets.by_time(sets.counts / at.denominators).log() - at.top;
}

std::shared_ptr<Response> cox_response(Matrix y) { return std::make_shared<Cox>(std::move(y)); }

}  // namespace multipen
