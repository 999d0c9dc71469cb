// Each group's kernel K_j = X_j X_j', which the folds of the kernel form share. A narrow group is
// kept as its columns, which take less memory and less time.
#pragma once

#include <mutex>

#include "solvers/quadratic/exact_term.hpp"

namespace multipen {

class Kernels {
 public:
  Kernels(std::shared_ptr<const Model> model, std::shared_ptr<const Design> design,
          std::vector<ExactTerm> terms);

  // The lower triangle of sum_j scales_j K_j. Folds ask for the same sum one after another.
  std::shared_ptr<const Matrix> sum(const Vector& scales) const;
  // K_j v
  Matrix times(Index group, const Matrix& v) const;
  double trace(Index group) const;
  // tr(M K_j) for every group, and a symmetric M.
  Vector traces(const Matrix& m) const;

  std::shared_ptr<const Model> model;
  std::shared_ptr<const Design> design;
  std::vector<ExactTerm> terms;
  std::vector<Indices> members;
  Indices unpenalized;

 private:
  // A mask of the groups that are kept as their kernels.
  std::vector<char> choose_whole() const;
  auto columns_of(Index group) const {
    return narrow_.middleCols(first_[group], first_[group + 1] - first_[group]);
  }

  std::vector<Matrix> each_;  // empty for a narrow group
  Matrix narrow_;
  Indices first_{0};  // each group's place in narrow_
  mutable std::mutex mutex_;
  mutable Vector scales_;
  mutable std::shared_ptr<const Matrix> sum_;
};

}  // namespace multipen
