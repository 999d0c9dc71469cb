// A sparse matrix, line by line: its rows or its columns. Passes over it are bound by memory, so
// positions are short.
#pragma once

#include <array>
#include <cstdint>

#include "linalg/types.hpp"

namespace multipen {

using Position = std::int32_t;

struct SparseLine {
  // Four sums hide the wait for each addition.
  double dot(const double* v) const {
    std::array<double, 4> sums{};
    Index k = 0;
    for (; k + 4 <= size; k += 4) {
      for (Index a = 0; a < 4; ++a) sums[a] += values[k + a] * v[positions[k + a]];
    }
    for (; k < size; ++k) sums[0] += values[k] * v[positions[k]];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  void add_to(double* v, double scale) const {
#pragma GCC unroll 4
    for (Index k = 0; k < size; ++k) v[positions[k]] += scale * values[k];
  }

  // Asks for its entries from memory, a cache line at a time.
  void prefetch() const {
    for (Index k = 0; k < size; k += 8) {
      Eigen::internal::prefetch(values + k);
      Eigen::internal::prefetch(positions + k);
    }
  }

  const double* values;
  const Position* positions;  // increasing
  Index size;
};

// A caller's matrix, read in place.
struct SparseView {
  SparseLine operator[](Index line) const {
    return {values + starts[line], positions + starts[line], starts[line + 1] - starts[line]};
  }
  Index n_lines() const { return count(starts) - 1; }

  Index rows;
  Index cols;
  bool by_rows;
  Indices starts;
  const Position* positions;
  const double* values;
};

class SparseLines {
 public:
  // The lines of [1, x diag(factor)] in the direction of x's own, or without the ones.
  SparseLines(const SparseView& x, const Vector& factor, bool intercept);
  // The lines across `others`, which are `length` long.
  SparseLines(const std::vector<SparseLine>& others, Index length);

  SparseLine operator[](Index line) const {
    return {values_.data() + starts_[line], positions_.data() + starts_[line],
            starts_[line + 1] - starts_[line]};
  }
  Index n_entries() const { return starts_.back(); }
  std::vector<SparseLine> all() const;

 private:
  explicit SparseLines(Index n_entries);

  Indices starts_;
  Eigen::MatrixX<Position> positions_;
  Matrix values_;
};

}  // namespace multipen
