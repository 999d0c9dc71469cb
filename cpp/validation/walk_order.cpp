#include "validation/walk_order.hpp"

#include <algorithm>
#include <cmath>

namespace multipen {
namespace {

// Sorts by coordinate `axis`, then each slab of at least `width` points by the later ones. Every
// slab reverses the direction of the next axis.
void snake(const Matrix& points, Indices::iterator first, Indices::iterator last, Index axis,
           bool in_slabs, Vector& signs) {
  if (axis == points.rows() || last - first < 2) return;
  const double sign = signs[axis] *= -1;
  std::stable_sort(first, last, [&](Index a, Index b) {
    return sign * points(axis, a) < sign * points(axis, b);
  });
  const double power = 1 - (1 / static_cast<double>(points.rows() - axis));
  const Index width =
      in_slabs ? std::lround(std::pow(static_cast<double>(last - first), power)) : 1;
  while (first != last) {
    auto end = first + std::min<Index>(width, last - first);
    while (end != last && points(axis, *end) == points(axis, *(end - 1))) ++end;
    snake(points, first, end, axis + 1, in_slabs, signs);
    first = end;
  }
}

}  // namespace

Indices walk_order(const Eigen::Ref<const Matrix>& lambdas) {
  const Matrix points = lambdas.array().max(1e-30).log();
  Indices best;
  double shortest = kInfinity;
  // Slabs suit scattered points, and would break up a line.
  for (const bool in_slabs : {false, true}) {
    Indices order = range(0, points.cols());
    Vector signs = Vector::Ones(points.rows());
    snake(points, order.begin(), order.end(), 0, in_slabs, signs);
    double length = 0;
    for (Index m = 1; m < count(order); ++m) {
      length += (points.col(order[m]) - points.col(order[m - 1])).lpNorm<1>();
    }
    if (best.empty() || length < 0.9 * shortest) {
      best = std::move(order);
      shortest = length;
    }
  }
  return best;
}

}  // namespace multipen
