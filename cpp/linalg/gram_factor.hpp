// A factor of H = G + a diagonal, for a Gram matrix G.
//
// Any levels are eliminated first. With D their diagonal block and C their cross products, what is
// factored is the Schur complement R = H_dense - C D^-1 C', and
//
//   H^-1 = diag(0, D^-1) + F R^-1 F',   F = [I; -D^-1 C'].
#pragma once

#include "linalg/cholesky.hpp"
#include "linalg/gram.hpp"

namespace multipen {

class GramFactor {
 public:
  // `gram` must stay as it is while the factor is in use. `noise` is as in Cholesky::assign.
  void factor(const Gram& gram, const Vector& added_diagonal, double noise);
  Matrix solve(const Matrix& b) const;
  // The entries of H^-1 that a Gram matrix has. `result` and `work` keep their memory.
  void invert(Gram& result, Matrix& work) const;

  const Cholesky& schur() const { return schur_; }
  // D^-1, with zero for a level whose entry of H is zero.
  const Vector& level_variances() const { return level_variances_; }

 private:
  const Gram* gram_ = nullptr;
  Vector level_variances_;
  Cholesky schur_;
};

}  // namespace multipen
