#include "solvers/net/hessian_products.hpp"

#include <algorithm>

#include "linalg/product.hpp"

namespace multipen {
namespace {

// HB is formed this many columns at a time, or fewer if they would pass the second number of
// entries.
constexpr Index kMostImages = 48;
constexpr Index kMostImageEntries = 8000000;

// The block of the Hessian between two predictors is diagonal, so it is its own row sums.
Matrix stacked_products(const std::vector<Column>& a, const std::vector<Column>& b,
                        const Expansion& local, bool symmetric) {
  const Index length = local.curvature.size();
  const Index rows = length / local.n_predictors();
  Matrix sums(count(a), count(b));
  for (Index top = 0; top < length; top += rows) {
    const Indices own = where(count(a), [&](Index i) { return a[i].top == top; });
    if (own.empty()) continue;
    const Indices met = where(count(b), [&](Index j) { return !symmetric || b[j].top <= top; });
    Matrix ones = Matrix::Zero(length, 1);
    ones.middleRows(top, rows).setOnes();
    const Matrix part =
        cross_products(pick(a, own), pick(b, met), local.hessian_times(ones), false);
    sums(own, met) = part;
    if (symmetric) sums(met, own) = part.transpose();
  }
  return sums;
}

}  // namespace

Matrix hessian_products(const std::vector<Column>& a, const std::vector<Column>& b,
                        const Expansion& local, bool symmetric) {
  if (local.is_diagonal()) return cross_products(a, b, local.curvature, symmetric);
  if (local.n_predictors() > 1) return stacked_products(a, b, local, symmetric);
  const Index length = local.curvature.size();
  const Index step = std::clamp<Index>(kMostImageEntries / length, 8, kMostImages);
  Matrix sums(count(a), count(b));
  Matrix images(length, std::min(step, count(b)));
  Matrix column = Matrix::Zero(length, 1);
  for (Index first = 0; first < count(b); first += step) {
    const Index width = std::min(step, count(b) - first);
    for (Index j = 0; j < width; ++j) {
      b[first + j].add_to(column.col(0), 1);
      images.col(j) = local.hessian_times(column);
      b[first + j].add_to(column.col(0), -1);
    }
    const Index top = symmetric ? first : 0;
    sums.block(top, first, count(a) - top, width) =
        correlate_all({a.begin() + top, a.end()}, images.leftCols(width));
  }
  if (symmetric) mirror(sums);
  return sums;
}

}  // namespace multipen
