#include "solvers/net/batch_solver.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace multipen {
namespace {

constexpr Index kLanes = BatchSolver::kLanes;
// Coordinates are swept this many at a time, which share one pass over the moves.
constexpr Index kSweepWidth = 8;
// Over-relaxation.
constexpr float kStretch = 1.2F;
// The share of its first squared step that a round can reach in single precision.
constexpr float kRoundGain = 1e-11F;
// Rounds of sweeps, each from an exact anchor, before the points are finished one at a time.
constexpr Index kRounds = 4;
// Past this many sweeps in a round, solving one point at a time is cheaper.
constexpr Index kPatience = 3 * kLanes;
// So few points are cheaper to finish one at a time.
constexpr Index kStragglers = kLanes / 8;
// Keeps prohibitive penalties finite in single precision.
constexpr double kHuge = 1e15;

template <typename T>
using Lanes = Eigen::Array<T, kLanes, 1>;
// A column for each coefficient.
template <typename T>
using Table = Eigen::Array<T, kLanes, Eigen::Dynamic>;

// For each of several columns g of G, the sum of g[k] values[k] over `active`.
template <typename T, size_t Width>
std::array<Lanes<T>, Width> images(const std::array<const T*, Width>& columns,
                                   const Indices& active, const Table<T>& values) {
  std::array<Lanes<T>, Width> sums;
  for (Lanes<T>& sum : sums) sum.setZero();
  for (const Index k : active) {
    const Lanes<T> value = values.col(k);
#pragma GCC unroll 8
    for (size_t i = 0; i < Width; ++i) sums[i] += value * columns[i][k];
  }
  return sums;
}

// One round of sweeps, in units where G has a unit diagonal and y a unit norm.
class Round {
 public:
  Round(const GramSolver& solver, const std::vector<BatchSolver::Fit>& fits,
        const std::vector<LocalPenalty>& penalties, double y_norm)
      : gram_(solver.unit_gram()), units_(solver.norms().array().max(kTinyRoot) / y_norm) {
    const Index size = units_.size();
    for (Table<float>* table : {&to_zero_, &up_, &down_, &ridge_, &move_})
      table->setZero(kLanes, size);
    const Eigen::ArrayXd per_unit = units_.inverse() / (y_norm * y_norm);
    const auto narrow = [](const auto& values) -> Eigen::ArrayXf {
      return values.min(kHuge).max(-kHuge).template cast<float>();
    };
    for (Index m = 0; m < count(fits); ++m) {
      const auto theta = fits[m].theta.array();
      const auto l1 = penalties[m].l1.array();
      const auto l2 = penalties[m].l2.array();
      const Eigen::ArrayXd downhill = fits[m].c.array() - (l2 * theta);
      to_zero_.row(m) = narrow(-theta * units_);
      up_.row(m) = narrow((downhill - l1) * per_unit);
      down_.row(m) = narrow((downhill + l1) * per_unit);
      ridge_.row(m) = narrow(l2 * per_unit / units_);
    }
    steps_ = kStretch / (1 + ridge_);
    for (Index j = 0; j < size; ++j) {
      if (solver.norms()[j] == 0) continue;
      const float violation = to_zero_.col(j).abs().max(up_.col(j)).max(-down_.col(j)).maxCoeff();
      (violation > 0 ? active_ : idle_).push_back(j);
    }
  }

  // Sweeps until each lane's squared step is within its goal, and sets the goal to that step.
  // Returns false as soon as the rate so far says that this would take more than `limit` sweeps.
  bool run(Lanes<float>& goals, Index limit) {
    Lanes<float> first;
    Index look_at = 3;
    for (Index sweeps = 1; sweeps <= limit; ++sweeps) {
      checkpoint();
      Lanes<float> moved = sweep(active_);
      if (sweeps == 1) {
        first = moved;
        goals = goals.max(kRoundGain * first).max(1e-30F);
      }
      if (sweeps == look_at) {
        moved += wake();
        look_at *= 3;
      }
      if ((moved <= goals).all()) {
        goals = moved;
        return true;
      }
      const float pace = static_cast<float>(sweeps) / static_cast<float>(limit);
      if (sweeps % 8 == 0 && (moved > first * (goals / first).pow(pace).max(goals)).any()) break;
    }
    return false;
  }

  void apply(Index lane, Vector& theta) const {
    for (const Index j : active_) {
      const float move = move_(lane, j);
      theta[j] = move == to_zero_(lane, j) ? 0 : theta[j] + (move / units_[j]);
    }
  }

  const Indices& active() const { return active_; }

 private:
  // Returns the sum of the squared steps.
  Lanes<float> sweep(const Indices& coordinates) {
    constexpr Index kWidth = kSweepWidth;
    Lanes<float> moved = Lanes<float>::Zero();
    for (Index first = 0; first < count(coordinates); first += kWidth) {
      const Index width = std::min(kWidth, count(coordinates) - first);
      std::array<const float*, kWidth> columns{};
      for (Index i = 0; i < kWidth; ++i) {
        columns[i] = gram_.col(coordinates[first + std::min(i, width - 1)]).data();
      }
      auto drift = images(columns, active_, move_);
      for (Index i = 0; i < width; ++i) {
        const Index j = coordinates[first + i];
        const Lanes<float> from = move_.col(j);
        const Lanes<float> lost = drift[i] + (ridge_.col(j) * from);
        // The moves that would leave the coefficient positive or negative enclose the one to zero.
        move_.col(j) = to_zero_.col(j)
                           .max(from + (steps_.col(j) * (up_.col(j) - lost)))
                           .min(from + (steps_.col(j) * (down_.col(j) - lost)));
        const Lanes<float> step = move_.col(j) - from;
        moved += step.square();
        for (Index k = i + 1; k < width; ++k) drift[k] += step * columns[k][j];
      }
    }
    return moved;
  }

  bool is_still(Index j) const { return move_.col(j).abs().maxCoeff() == 0; }

  // Sweeps the idle coordinates, and makes those that move active.
  Lanes<float> wake() {
    Lanes<float> moved = Lanes<float>::Zero();
    Indices still;
    for (Index first = 0; first < count(idle_); first += kSweepWidth) {
      const Indices some = slice(idle_, first, kSweepWidth);
      moved += sweep(some);
      for (const Index j : some) (is_still(j) ? still : active_).push_back(j);
    }
    idle_.swap(still);
    std::sort(active_.begin(), active_.end());
    return moved;
  }

  const Eigen::MatrixXf& gram_;
  Eigen::ArrayXd units_;
  // At the anchor: -θ, and the objective's downhill slope if θ_j were positive, or negative.
  Table<float> to_zero_;
  Table<float> up_;
  Table<float> down_;
  Table<float> ridge_;
  Table<float> steps_;
  Table<float> move_;
  Indices active_;
  Indices idle_;
};

// G θ for each fit, in double precision. Every θ is zero outside `active`.
Table<double> exact_images(const MatrixIn& gram, const std::vector<BatchSolver::Fit>& fits,
                           const Indices& active) {
  constexpr Index kWidth = kLanes >= 16 ? 8 : 4;
  const Index size = gram.cols();
  Table<double> theta = Table<double>::Zero(kLanes, size);
  for (Index m = 0; m < count(fits); ++m) theta.row(m) = fits[m].theta;
  Table<double> result(kLanes, size + kWidth);
  for (Index first = 0; first < size; first += kWidth) {
    std::array<const double*, kWidth> columns{};
    for (Index i = 0; i < kWidth; ++i) columns[i] = gram.col(std::min(first + i, size - 1)).data();
    const auto sums = images(columns, active, theta);
    for (Index i = 0; i < kWidth; ++i) result.col(first + i) = sums[i];
  }
  return result;
}

const BatchSolver::Fit& nearest(const std::vector<BatchSolver::Fit>& known, const Vector& lambdas) {
  Vector distances(count(known));
  for (Index i = 0; i < count(known); ++i) {
    const auto other = known[i].lambdas.array();
    distances[i] = ((other - lambdas.array()) / (other + lambdas.array() + kTiny)).square().sum();
  }
  // Far points are all about equally far by this measure, and the latest is then the best.
  Index back = 0;
  distances.reverse().minCoeff(&back);
  return known[count(known) - 1 - back];
}

}  // namespace

void BatchSolver::anchor(const Fit& fit) {
  solver_.anchor(fit.theta, fit.c, std::max(0.0, yy_ - fit.theta.dot(xy_ + fit.c)), std::sqrt(yy_));
}

std::vector<BatchSolver::Fit> BatchSolver::solve(const Matrix& lambdas,
                                                 const std::vector<Fit>& known, double tol) {
  std::vector<Fit> fits;
  std::vector<LocalPenalty> penalties;
  for (Index m = 0; m < lambdas.cols(); ++m) {
    const Fit& start = nearest(known, lambdas.col(m));
    fits.push_back({lambdas.col(m), start.theta, start.c, kInfinity, start.goal});
    penalties.emplace_back(model_.penalty, fits[m].lambdas);
  }
  // The lasso's gap is linear in the error, and with a ridge part it is quadratic.
  const double power = model_.penalty.has_l2() ? 1 : 2;
  Indices open = range(0, count(fits));
  for (Index k = 0; k < kRounds && count(open) > kStragglers; ++k) {
    Lanes<float> goals = Lanes<float>::Constant(std::numeric_limits<float>::infinity());
    for (const Index m : open) goals[m] = static_cast<float>(std::min(fits[m].goal, 1.0));
    Round round(solver_, fits, penalties, std::max(std::sqrt(yy_), kTinyRoot));
    if (!round.run(goals, std::min(kPatience, model_.max_iter / kRounds))) {
      if (k > 0) break;
      return {};
    }
    for (const Index m : open) round.apply(m, fits[m].theta);
    const Table<double> explained = exact_images(solver_.gram(), fits, round.active());
    for (const Index m : open) {
      Fit& fit = fits[m];
      fit.c = xy_ - explained.row(m).head(xy_.size()).matrix().transpose();
      anchor(fit);
      fit.gap = solver_.certify(penalties[m]);
      fit.theta = solver_.theta();
      fit.c = solver_.correlations();
      fit.goal = goals[m] * std::pow(0.3 * tol / std::max(fit.gap, 1e-3 * tol + 1e-100), power);
    }
    open = where(count(fits), [&](Index m) { return !(fits[m].gap <= tol); });
  }
  for (const Index m : open) {
    Fit& fit = fits[m];
    Index budget = model_.max_iter;
    anchor(fit);
    fit.gap = solver_.minimise(penalties[m], fit.theta, {tol, 0}, budget);
    fit.theta = solver_.theta();
    fit.c = solver_.correlations();
  }
  anchor(fits.back());
  return fits;
}

}  // namespace multipen
