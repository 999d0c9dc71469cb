#include "solvers/net/hessian_products.hpp"

#include <map>

#include "linalg/product.hpp"

namespace multipen {
namespace {

// HB is formed this many columns at a time, or fewer if they would pass the second number of
// entries.
constexpr Index kMostImages = 96;
constexpr Index kMostImageEntries = 8000000;

}  // namespace

Matrix hessian_products(const std::vector<Column>& a, const std::vector<Column>& b,
                        const Expansion& local, bool symmetric) {
  if (local.is_diagonal()) return cross_products(a, b, local.curvature, symmetric);
  const Index length = local.curvature.size();
  const Index step = std::clamp<Index>(kMostImageEntries / length, 8, kMostImages);
  Matrix sums(count(a), count(b));
  Matrix images(length, std::min(step, count(b)));
  for (Index first = 0; first < count(b); first += step) {
    const Index width = std::min(step, count(b) - first);
    for (Index j = 0; j < width; ++j) {
      Vector column = Vector::Zero(length);
      b[first + j].add_to(column, 1);
      images.col(j) = local.hessian_times(column);
    }
    // A column of A meets only the rows of its own linear predictor.
    std::map<Index, Indices> by_top;
    for (Index i = symmetric ? first : 0; i < count(a); ++i) by_top[a[i].top].push_back(i);
    for (const auto& [top, members] : by_top) {
      std::vector<Column> left = pick(a, members);
      for (Column& column : left) column.top = 0;
      const Index n = left[0].rows == nullptr ? left[0].size : length - top;
      std::vector<Column> right(width);
      for (Index j = 0; j < width; ++j) right[j] = {images.col(j).data() + top, nullptr, n};
      const Matrix part = cross_products(left, right, Vector::Ones(n), false);
      for (Index i = 0; i < count(members); ++i) {
        sums.row(members[i]).segment(first, width) = part.row(i);
      }
    }
  }
  if (symmetric) mirror(sums);
  return sums;
}

}  // namespace multipen
