// The elastic-net penalty, sum_j l1_j |θ_j| + l2_j θ_j² / 2, and its duality gap.
#pragma once

#include "surface/fold.hpp"

namespace multipen {

struct NetPenalty {
  NetPenalty(const Model& model, const Vector& lambdas, const Indices& cols);
  double value(const Vector& theta) const;
  // The coefficients that carry no penalty.
  Indices free() const;
  // Its gradient, away from zero.
  Vector slope(const Vector& theta) const;

  Vector l1;
  Vector l2;
};

// The duality gap at θ, given the correlations c = X'r of a residual that is orthogonal to the
// free columns. It is the smaller of two: at r itself, if every penalized column has a ridge part,
// and at the multiple s r that is dual feasible, which adds (1 - s)² misfit / 2. For least squares
// `misfit` is ‖r‖². Errors in c_j up to rounding * norms_j count as none.
double duality_gap(const Vector& theta, const Vector& c, const NetPenalty& penalty, double misfit,
                   const Vector& norms, double rounding);

// The rounding error in a unit column's correlation with y - Xθ.
inline double rounding_level(double y_norm, const Vector& theta, const Vector& norms) {
  return 2e-15 * (y_norm + norms.dot(theta.cwiseAbs()));
}

}  // namespace multipen
