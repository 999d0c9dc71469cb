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

// The numbers of the lines that are taken together.
using LineSet = std::array<Index, kLinesAtOnce>;

// Each `Lines` has a `template <int kSize> Lanes<kSize> at(int line, Index i)`.
template <typename T>
struct PlainLines {
  template <typename Start>
  PlainLines(const LineSet& set, Start start_of) {
    for (int a = 0; a < kLinesAtOnce; ++a) starts[a] = start_of(set[a]);
  }

  template <int kSize>
  Lanes<kSize> at(int line, Index i) const {
    return Eigen::Array<T, kSize, 1>::Map(starts[line] + i).template cast<double>();
  }

  std::array<const T*, kLinesAtOnce> starts{};
};

namespace lines {

using LineSums = Eigen::Matrix<double, kLinesAtOnce, kVectorsAtOnce>;

constexpr int kLanes = Eigen::internal::packet_traits<double>::size;

// Over whole steps of kSize entries from i on. Returns the position after them.
template <int kSize, int kWidth, typename Lines>
Index add_dots(const Lines x, const double* v, Index stride, Index i, Index end, LineSums& out) {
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
Index add_multiples(const Lines x, const LineSums coefs, Index i, Index end, double* v,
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

// How many of the remaining vectors are taken next. One left on its own would be slow.
inline Index next_width(Index remaining) {
  return remaining == kVectorsAtOnce + 1 ? remaining / 2
                                         : std::min<Index>(kVectorsAtOnce, remaining);
}

// The last line fills up the last set.
inline LineSet set_from(Index first, Index n_lines) {
  LineSet set{};
  for (Index a = 0; a < kLinesAtOnce; ++a) set[a] = std::min(first + a, n_lines - 1);
  return set;
}

}  // namespace lines

// sums += X'v, where X has a line for each row of `sums`, and lines_of(set) gives some of them.
// With `lower`, entries above the diagonal may be left out.
template <typename LinesOf>
void add_line_dots(LinesOf lines_of, const MatrixIn& v, Eigen::Ref<Matrix> sums,
                   bool lower = false) {
  const Index size = v.rows();
  const Index stride = v.outerStride();
  for (Index first = 0; first < sums.rows(); first += kLinesAtOnce) {
    const auto x = lines_of(lines::set_from(first, sums.rows()));
    const Index used = std::min<Index>(kLinesAtOnce, sums.rows() - first);
    const Index last = lower ? std::min(first + used, v.cols()) : v.cols();
    for (Index k = 0; k < last; k += lines::next_width(last - k)) {
      const double* own = v.data() + (k * stride);
      const Index n_vectors = lines::next_width(last - k);
      lines::LineSums some = lines::LineSums::Zero();
      lines::with_width(n_vectors, [&](auto width) {
        const Index i = lines::add_dots<lines::kLanes, width()>(x, own, stride, 0, size, some);
        if (i < size) lines::add_dots<1, width()>(x, own, stride, i, size, some);
      });
      for (Index b = 0; b < n_vectors; ++b) {
        for (Index a = 0; a < used; ++a) sums(first + a, k + b) += some(a, b);
      }
    }
  }
}

// sums += X coefs, where X has a line for each row of `coefs`.
template <typename LinesOf>
void add_line_multiples(LinesOf lines_of, const MatrixIn& coefs, Eigen::Ref<Matrix> sums) {
  const Index size = sums.rows();
  const Index stride = sums.outerStride();
  for (Index first = 0; first < coefs.rows(); first += kLinesAtOnce) {
    const auto x = lines_of(lines::set_from(first, coefs.rows()));
    const Index used = std::min<Index>(kLinesAtOnce, coefs.rows() - first);
    for (Index k = 0; k < sums.cols(); k += lines::next_width(sums.cols() - k)) {
      double* own = sums.data() + (k * stride);
      const Index n_vectors = lines::next_width(sums.cols() - k);
      lines::LineSums some = lines::LineSums::Zero();
      for (Index b = 0; b < n_vectors; ++b) {
        for (Index a = 0; a < used; ++a) some(a, b) = coefs(first + a, k + b);
      }
      lines::with_width(n_vectors, [&](auto width) {
        const Index i = lines::add_multiples<lines::kLanes, width()>(x, some, 0, size, own, stride);
        lines::add_multiples<1, width()>(x, some, i, size, own, stride);
      });
    }
  }
}

}  // namespace multipen
