// How far an elastic-net fit is from the minimum, at most.
#pragma once

#include "model/penalty.hpp"

namespace multipen {

// The duality gap at θ, given the correlations c = X'r of a residual that is orthogonal to the
// free columns. It is the smaller of two: at r itself, if every penalized column has a ridge part,
// and at the multiple s r that is dual feasible, which adds (1 - s)² misfit / 2. For least squares
// `misfit` is ‖r‖². Errors in c_j up to rounding * norms_j count as none.
double duality_gap(const Vector& theta, const Vector& c, const LocalPenalty& penalty, double misfit,
                   const Vector& norms, double rounding);

// The rounding error in a unit column's correlation with y - Xθ.
inline double rounding_level(double y_norm, const Vector& theta, const Vector& norms) {
  return 2e-15 * (y_norm + norms.dot(theta.cwiseAbs()));
}

}  // namespace multipen
