// The step of the outer search, which Python runs.
#pragma once

#include "base/types.hpp"

namespace multipen {

// A Newton step of at most `radius` in each coordinate, made to descend.
//
// A loss levels off like exp(-x) as a penalty switches its group off, or stops binding. Newton's
// steps are then all of length one, so the share `discount` of that curvature is left out.
Vector descent_step(const Vector& gradient, const Matrix& hessian, double radius, double discount);

}  // namespace multipen
