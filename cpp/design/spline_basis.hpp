// The bases of additive terms, and the evaluation of fitted curves.
#pragma once

#include "linalg/types.hpp"

namespace multipen {

// A term whose raw basis is, on piece i, the four cubics in t = (x - origin[i]) * rate[i] that are
// numbered i to i + 3. The design's columns are that basis times `transform`.
struct Basis {
  Vector origin;
  Vector rate;
  // Column 4 i + d holds the coefficients of t^d on piece i.
  Eigen::Matrix4Xd powers;
  Matrix transform;
  // For splines: the design's columns, and their derivatives in x, at the knots.
  Matrix values;
  Matrix slopes;
};

// The one column (x - centre) * factor.
Basis linear_basis(double centre, double factor);

// An indicator for each of the codes 0 to levels - 1.
Basis category_basis(Index levels);

// Natural cubic splines on three or more knots, less the constant. The first column is linear. In
// the others, the integral of g''(u)^2, with the knots mapped onto [0, 1], is the squared norm of
// the coefficients, so a spline is a ridge problem.
Basis spline_basis(const Vector& knots);

// The last position in `sorted` whose value is at most x, or 0.
inline Index locate(const double* sorted, Index size, double x) {
  Index low = 0;
  while (size > 1) {
    const Index half = size / 2;
    low += sorted[low + half] <= x ? half : 0;
    size -= half;
  }
  return low;
}

// At each x, the piecewise cubics with these values and slopes (a column per curve) at the knots,
// continued as straight lines. Unlike interpolation of the values alone, this is stable at
// near-tied knots.
Matrix evaluate_curves(const Eigen::Ref<const Vector>& knots, const View<double>& values,
                       const View<double>& slopes, const View<double>& x);

}  // namespace multipen
