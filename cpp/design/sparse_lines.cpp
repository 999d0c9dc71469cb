#include "design/sparse_lines.hpp"

#include "runtime/memory.hpp"

namespace multipen {

SparseLines::SparseLines(Index n_entries)
    : starts_{0},
      positions_(large_matrix<Position>(n_entries, 1)),
      values_(large_matrix(n_entries, 1)) {}

SparseLines::SparseLines(const SparseView& x, const Vector& factor, bool intercept)
    : SparseLines(x.starts.back() + (intercept ? x.rows : 0)) {
  starts_.reserve(x.starts.size() + 1);
  Index end = 0;
  const auto append = [&](Index position, double value) {
    positions_(end) = static_cast<Position>(position);
    values_(end++) = value;
  };
  if (intercept && !x.by_rows) {
    for (Index i = 0; i < x.rows; ++i) append(i, 1);
    starts_.push_back(end);
  }
  const Index shift = intercept && x.by_rows ? 1 : 0;
  for (Index line = 0; line < x.n_lines(); ++line) {
    const SparseLine own = x[line];
    if (shift == 1) append(0, 1);
    for (Index k = 0; k < own.size; ++k) {
      append(own.positions[k] + shift, own.values[k] * factor[x.by_rows ? own.positions[k] : line]);
    }
    starts_.push_back(end);
  }
}

SparseLines::SparseLines(const SparseLines& other, Index length) : SparseLines(other.n_entries()) {
  starts_.assign(length + 1, 0);
  for (Index k = 0; k < other.n_entries(); ++k) ++starts_[other.positions_(k) + 1];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  Indices next = starts_;
  for (Index line = 0; line + 1 < count(other.starts_); ++line) {
    const SparseLine own = other[line];
    for (Index k = 0; k < own.size; ++k) {
      const Index place = next[own.positions[k]]++;
      positions_(place) = static_cast<Position>(line);
      values_(place) = own.values[k];
    }
  }
}

}  // namespace multipen
