// Ridge in primal form: H = G + diag(λ by column), factored directly.
#pragma once

#include "base/cholesky.hpp"
#include "surface/sensitivity.hpp"

namespace multipen {

class NormalEquations {
 public:
  explicit NormalEquations(const Model& model) : model_(model) {}

  void factor(const Matrix& gram, const Vector& lambdas);
  Matrix solve(const Matrix& b) const { return factor_.solve(b); }
  const Vector& penalties() const { return penalties_; }
  const Matrix& inverse();
  Sensitivity sensitivity(const Matrix& theta, const Matrix& adjoint, bool second) const;
  // Fills the determinant and, from order 1, its slopes at fixed G and the degrees of freedom.
  void add_determinant(Evidence& evidence, int order);
  // The slopes of tr(H^-1 U).
  Slopes trace_slopes(const Matrix& u, bool second);

 private:
  // Entry (j, k) is the sum of λ_a λ_b m_ab over a in group j and b in group k.
  Matrix block_sums(const Matrix& m) const;

  const Model& model_;
  Vector penalties_;
  Cholesky factor_;
  Matrix inverse_;
};

}  // namespace multipen
