// Implicit differentiation of a fit θ in log λ. With H the Hessian of the training objective,
// s_j = λ_j ∇P_j and S_j = λ_j ∇²P_j, the fit moves by V_j = -H^-1 s_j. For a loss with gradient g
// and Hessian B in θ, and the adjoint a = H^-1 g,
//
//   gradient_j = -a's_j
//   hessian_jk = V_j'B V_k - a'S_j V_k - a'S_k V_j + δ_jk gradient_j
//
// where B also takes up the third derivative of a training loss that is not quadratic.
#pragma once

#include "solvers/fold.hpp"

namespace multipen {

// Targets lie side by side. Only `gradient` is filled at first order.
struct Sensitivity {
  Matrix gradient;
  Matrix moves;  // V, or X V: J columns a target
  Matrix cross;  // a'S_j V_k
};

using Solve = std::function<Matrix(const Matrix&)>;

// In the coefficients themselves: `theta` and `adjoint` have a column for each target, and `solve`
// applies H^-1.
Sensitivity coefficient_sensitivity(const LocalPenalty& penalty, const Matrix& theta,
                                    const Matrix& adjoint, const Solve& solve, Order order);

// Each parameter's degrees of freedom, from a few solves with random signs, which are the same in
// every call. The standard error of an estimate d is at most the larger of d / 100 and √(d / 8).
Vector estimated_edf(const LocalPenalty& penalty, const Solve& solve);

// B times `moves`, where both are in η: twice the Hessian of the scoring loss, less the third
// derivative of the training loss along X a.
Matrix held_out_curvature(const Expansion& scoring, const Expansion& training,
                          const Vector& adjoint_eta, const Matrix& moves);

// Completes the formulas above; `images` is B times `moves`.
Slopes loss_slopes(const Sensitivity& sensitivity, const Matrix& moves, const Matrix& images);

// The derivatives of the penalized deviance at its minimum, from the sensitivity at a = θ.
Slopes misfit_slopes(const Sensitivity& sensitivity);

}  // namespace multipen
