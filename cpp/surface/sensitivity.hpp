// Implicit differentiation of a fit θ in log λ. With H the Hessian of the training objective,
// s_j = λ_j ∇P_j and S_j = λ_j ∇²P_j, the fit moves by V_j = -H^-1 s_j. For a loss with gradient g
// and Hessian B in θ, and the adjoint a = H^-1 g,
//
//   gradient_j = -a's_j
//   hessian_jk = V_j'B V_k - a'S_j V_k - a'S_k V_j + δ_jk gradient_j
//
// where B also takes up the third derivative of a training loss that is not quadratic.
#pragma once

#include "surface/fold.hpp"

namespace multipen {

// Targets lie side by side. Only `gradient` is filled at first order.
struct Sensitivity {
  Matrix gradient;
  Matrix moves;  // V, or X V: J columns a target
  Matrix cross;  // a'S_j V_k
};

using Solve = std::function<Matrix(const Matrix&)>;

// For penalties that separate by coefficient: `slope` is Σ_j s_j (a column per target) and
// `curvature` the diagonal of Σ_j S_j.
Sensitivity separable_sensitivity(const Indices& groups, Index n_groups, const Matrix& slope,
                                  const Vector& curvature, const Matrix& adjoint,
                                  const Solve& solve, bool second);

// Completes the formulas above; `bent` is B times `moves`.
Slopes loss_slopes(const Sensitivity& sensitivity, const Matrix& moves, const Matrix& bent);

// The derivatives of the penalized deviance at its minimum, from the sensitivity at a = θ.
Slopes misfit_slopes(const Sensitivity& sensitivity);

// Sums the rows of `values` by group.
Matrix sum_by_group(const Matrix& values, const Indices& groups, Index n_groups);

// Clips penalized coefficients to ±max_coef, and moves the intercept to keep the mean prediction
// on the training rows. The map is affine near θ.
class Clip {
 public:
  // `means` are the columns' training means; the intercept, if any, is the first column.
  Clip(const Model& model, const Indices& groups, const Vector& theta, const Vector& means);
  const Vector& clipped() const { return clipped_; }
  // The Jacobian, and its transpose, times the argument.
  Matrix push(Matrix moves) const;
  Vector pull(Vector gradient) const;

 private:
  Indices cut_;
  Vector shift_;
  Vector clipped_;
};

}  // namespace multipen
