// Ridge in primal form: H = G + diag(the L2 weights), factored directly. GramFactor says what C, D
// and F are. One parameter at most may act on the levels.
#pragma once

#include "linalg/gram_factor.hpp"
#include "solvers/sensitivity.hpp"

namespace multipen {

class NormalEquations {
 public:
  explicit NormalEquations(const Model& model) : model_(model) {}

  // `gram` must stay as it is while the factor is in use.
  void factor(const Gram& gram, const Vector& lambdas);
  Matrix solve(const Matrix& b) const;
  const LocalPenalty& penalty() const { return penalty_; }
  // The entries of H^-1 that a Gram matrix has.
  const Gram& inverse();
  Covariance covariance();
  Sensitivity sensitivity(const Matrix& theta, const Matrix& adjoint, Order order) const;
  // Fills the determinant and, with derivatives, its slopes at fixed G and the degrees of freedom.
  void add_determinant(Evidence& evidence, Order order);
  // The slopes of tr(H^-1 U). With levels there is no Hessian.
  Slopes trace_slopes(const Gram& u, Order order);

 private:
  // Entry (j, k) is s_j'm s_k, for the diagonals s of S_j and S_k, over the dense columns.
  Matrix block_sums(const Matrix& m) const;
  // The same for the squares of the entries of H^-1, over the pairs that have a level.
  Matrix level_block_sums() const;

  const Model& model_;
  const Gram* gram_ = nullptr;
  LocalPenalty penalty_;
  LocalPenalty dense_penalty_;
  GramFactor factor_;
  Gram inverse_;
  bool has_inverse_ = false;
  Matrix work_;
};

}  // namespace multipen
