// Runs a problem's folds on threads. The division into tasks depends on the problem alone, so the
// results do not depend on the number of threads.
#pragma once

#include <map>
#include <mutex>

#include "solvers/fold.hpp"

namespace multipen {

// For each point: the values of each split, each holding its targets end to end.
struct Sweep {
  Matrix values;
  Vector gaps;  // the largest for each point
};

class Surface {
 public:
  explicit Surface(Problem problem) : problem_(std::move(problem)) {}

  // Solves at every column of `lambdas`, in any order. Coefficients are averaged over the splits.
  // Counts one unit of progress for each point, split and target.
  Sweep sweep(const Eigen::Ref<const Matrix>& lambdas, const Indices& splits,
              const Indices& targets, Want want, Accuracy accuracy);
  // The splits' losses one above the other, and the weighted mean of their slopes.
  Derivatives derivatives(const Vector& lambdas, const Indices& splits, const Vector& weights,
                          const Indices& targets, Order order);

  // Calls `use` on a fold that is kept for the next call, so that it starts warm.
  template <typename Use>
  auto with_fold(Index split, const Indices& targets, Use use) {
    std::unique_ptr<Fold> fold = take(split, targets);
    auto result = use(*fold);
    keep(split, targets, std::move(fold));
    return result;
  }

 private:
  struct Kept {
    Indices targets;
    std::unique_ptr<Fold> fold;
    WarmStart start;
  };

  std::pair<Index, Index> place(Index split, const Indices& targets) const;
  std::unique_ptr<Fold> take(Index split, const Indices& targets);
  void keep(Index split, const Indices& targets, std::unique_ptr<Fold> fold);
  std::vector<Indices> target_blocks(const Indices& targets) const;

  Problem problem_;
  std::mutex mutex_;
  // By split, and by target where each needs its own fold.
  std::map<std::pair<Index, Index>, Kept> kept_;
};

}  // namespace multipen
