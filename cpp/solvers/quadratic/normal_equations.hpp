// Ridge in primal form: H = G + diag(the L2 weights), factored directly.
#pragma once

#include "linalg/cholesky.hpp"
#include "solvers/sensitivity.hpp"

namespace multipen {

class NormalEquations {
 public:
  explicit NormalEquations(const Model& model) : model_(model) {}

  void factor(const Matrix& gram, const Vector& lambdas);
  Matrix solve(const Matrix& b) const { return factor_.solve(b); }
  const LocalPenalty& penalty() const { return penalty_; }
  const Matrix& inverse();
  Sensitivity sensitivity(const Matrix& theta, const Matrix& adjoint, Order order) const;
  // Fills the determinant and, with derivatives, its slopes at fixed G and the degrees of freedom.
  void add_determinant(Evidence& evidence, Order order);
  // The slopes of tr(H^-1 U).
  Slopes trace_slopes(const Matrix& u, Order order);

 private:
  // Entry (j, k) is s_j'm s_k, for the diagonals s of S_j and S_k.
  Matrix block_sums(const Matrix& m) const;

  const Model& model_;
  LocalPenalty penalty_;
  Cholesky factor_;
  Matrix inverse_;
};

}  // namespace multipen
