// Products of a few lines of numbers, which may lie anywhere in memory, with a few vectors. Each
// entry is loaded once for all the products that it is in.
#pragma once

#include <array>

#include "linalg/types.hpp"

namespace multipen {

constexpr int kLinesAtOnce = 4;
// The sums for this many vectors fit in the registers.
constexpr int kVectorsAtOnce = Eigen::internal::packet_traits<double>::size >= 8 ? 4 : 3;

template <int kSize>
using Lanes = Eigen::Array<double, kSize, 1>;

// Each `Lines` has a `template <int kSize> Lanes<kSize> at(int line, Index i)`.
template <typename T>
struct PlainLines {
  template <int kSize>
  Lanes<kSize> at(int line, Index i) const {
    return Eigen::Array<T, kSize, 1>::Map(starts[line] + i).template cast<double>();
  }

  std::array<const T*, kLinesAtOnce> starts;
};

using LineSums = Eigen::Matrix<double, kLinesAtOnce, kVectorsAtOnce>;

namespace lines {

constexpr int kLanes = Eigen::internal::packet_traits<double>::size;

// Over whole steps of kSize entries from i on. Returns the position after them.
template <int kSize, int kWidth, typename Lines>
Index add_dots(const Lines& x, const double* v, Index stride, Index i, Index end, LineSums& out) {
  std::array<std::array<Lanes<kSize>, kWidth>, kLinesAtOnce> sums;
  for (auto& row : sums) row.fill(Lanes<kSize>::Zero());
  for (; i + kSize <= end; i += kSize) {
#pragma GCC unroll 4
    for (int a = 0; a < kLinesAtOnce; ++a) {
      const Lanes<kSize> entries = x.template at<kSize>(a, i);
#pragma GCC unroll 4
      for (int b = 0; b < kWidth; ++b)
        sums[a][b] += entries * Lanes<kSize>::Map(v + (b * stride) + i);
    }
  }
  for (int a = 0; a < kLinesAtOnce; ++a) {
    for (int b = 0; b < kWidth; ++b) out(a, b) += sums[a][b].sum();
  }
  return i;
}

template <int kSize, int kWidth, typename Lines>
Index add_multiples(const Lines& x, const LineSums& coefs, Index i, Index end, double* v,
                    Index stride) {
  for (; i + kSize <= end; i += kSize) {
    std::array<Lanes<kSize>, kLinesAtOnce> entries;
#pragma GCC unroll 4
    for (int a = 0; a < kLinesAtOnce; ++a) entries[a] = x.template at<kSize>(a, i);
#pragma GCC unroll 4
    for (int b = 0; b < kWidth; ++b) {
      Lanes<kSize> sum = Lanes<kSize>::Map(v + (b * stride) + i);
#pragma GCC unroll 4
      for (int a = 0; a < kLinesAtOnce; ++a) sum += coefs(a, b) * entries[a];
      Lanes<kSize>::Map(v + (b * stride) + i) = sum;
    }
  }
  return i;
}

// Calls use(width as a constant).
template <int kWidth = kVectorsAtOnce, typename Use>
void with_width(Index width, Use use) {
  if constexpr (kWidth > 1) {
    if (width < kWidth) return with_width<kWidth - 1>(width, use);
  }
  use(std::integral_constant<int, kWidth>());
}

}  // namespace lines

// The products of the lines with the first kVectorsAtOnce columns of `v`, or all if it has fewer.
template <typename Lines>
LineSums line_dots(const Lines x, const MatrixIn& v) {
  LineSums sums = LineSums::Zero();
  lines::with_width(v.cols(), [&](auto width) {
    const Index i =
        lines::add_dots<lines::kLanes, width()>(x, v.data(), v.outerStride(), 0, v.rows(), sums);
    if (i < v.rows()) lines::add_dots<1, width()>(x, v.data(), v.outerStride(), i, v.rows(), sums);
  });
  return sums;
}

// Adds to each of those columns its multiples of the lines.
template <typename Lines>
void add_line_multiples(const Lines x, const LineSums coefs, Eigen::Ref<Matrix> v) {
  const Index size = v.rows();
  const Index stride = v.outerStride();
  lines::with_width(v.cols(), [&, out = v.data()](auto width) {
    const Index i = lines::add_multiples<lines::kLanes, width()>(x, coefs, 0, size, out, stride);
    lines::add_multiples<1, width()>(x, coefs, i, size, out, stride);
  });
}

}  // namespace multipen
