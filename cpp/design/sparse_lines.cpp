#include "design/sparse_lines.hpp"

#include "runtime/memory.hpp"

namespace multipen {
namespace {

Index total_size(const std::vector<SparseLine>& lines) {
  Index total = 0;
  for (const SparseLine& line : lines) total += line.size;
  return total;
}

}  // namespace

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

std::vector<SparseLine> SparseLines::all() const {
  std::vector<SparseLine> lines(starts_.size() - 1);
  for (Index line = 0; line < count(lines); ++line) lines[line] = (*this)[line];
  return lines;
}

SparseLines::SparseLines(const std::vector<SparseLine>& others, Index length)
    : SparseLines(total_size(others)) {
  starts_.assign(length + 1, 0);
  for (const SparseLine& own : others) {
    for (Index k = 0; k < own.size; ++k) ++starts_[own.positions[k] + 1];
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  Indices next = starts_;
  for (Index line = 0; line < count(others); ++line) {
    const SparseLine own = others[line];
    for (Index k = 0; k < own.size; ++k) {
      const Index place = next[own.positions[k]]++;
      positions_(place) = static_cast<Position>(line);
      values_(place) = own.values[k];
    }
  }
}

}  // namespace multipen
