#pragma once

#include <Eigen/Core>
#include <limits>
#include <numeric>
#include <vector>

namespace multipen {

using Eigen::Index;
using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;
using Indices = std::vector<Index>;
// Arguments that may be a caller's own memory.
using VectorIn = Eigen::Ref<const Vector>;
using MatrixIn = Eigen::Ref<const Matrix>;
using Strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;

// A read-only matrix in any layout.
template <typename T>
using View = Eigen::Map<const Eigen::MatrixX<T>, Eigen::Unaligned, Strides>;

template <typename Expression>
View<typename Expression::Scalar> view(const Expression& m) {
  return {m.data(), m.rows(), m.cols(), Strides(m.colStride(), m.rowStride())};
}

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
// Keeps a divisor or a logarithm's argument off zero, and is itself far from underflow.
constexpr double kTiny = 1e-300;
// The same, for a quantity that will be squared.
constexpr double kTinyRoot = 1e-150;

template <typename Container>
Index count(const Container& items) {
  return static_cast<Index>(items.size());
}

inline Indices range(Index first, Index last) {
  Indices items(last - first);
  std::iota(items.begin(), items.end(), first);
  return items;
}

// At most `size` items, from `first` on.
inline Indices slice(const Indices& items, Index first, Index size) {
  return {items.begin() + first, items.begin() + std::min(first + size, count(items))};
}

template <typename T>
std::vector<T> pick(const std::vector<T>& items, const Indices& positions) {
  std::vector<T> picked(positions.size());
  for (Index i = 0; i < count(positions); ++i) picked[i] = items[positions[i]];
  return picked;
}

// m(rows, all), without the copy of the list that Eigen would make.
inline Matrix pick_rows(const MatrixIn& m, const Indices& rows) {
  Matrix picked(count(rows), m.cols());
  for (Index j = 0; j < m.cols(); ++j) {
    for (Index i = 0; i < count(rows); ++i) picked(i, j) = m(rows[i], j);
  }
  return picked;
}

// The positions below `size` that pass `test`.
template <typename Test>
Indices where(Index size, Test test) {
  Indices items;
  for (Index i = 0; i < size; ++i) {
    if (test(i)) items.push_back(i);
  }
  return items;
}

}  // namespace multipen
