#pragma once

#include <cstddef>

#include "linalg/types.hpp"

#ifdef __linux__
#include <sys/mman.h>

#include <cstdint>
#endif

namespace multipen {

// An uninitialised matrix. A large one asks for huge pages, as NumPy's arrays do: first touching
// ordinary pages can cost as much as the arithmetic on them.
template <typename T = double>
Eigen::MatrixX<T> large_matrix(Index rows, Index cols) {
  Eigen::MatrixX<T> m(rows, cols);
#ifdef __linux__
  const std::size_t bytes = sizeof(T) * m.size();
  if (bytes >= 1000000) {
    const std::size_t lead = reinterpret_cast<std::uintptr_t>(m.data()) % 4096;
    madvise(reinterpret_cast<char*>(m.data()) - lead, bytes + lead, MADV_HUGEPAGE);
  }
#endif
  return m;
}

template <typename T = double>
Eigen::MatrixX<T> large_zeros(Index rows, Index cols) {
  Eigen::MatrixX<T> m = large_matrix<T>(rows, cols);
  m.setZero();
  return m;
}

// Makes m zeros of this shape, in its own memory if that is the right size.
inline void clear(Matrix& m, Index rows, Index cols) {
  if (m.rows() != rows || m.cols() != cols) m = large_matrix(rows, cols);
  m.setZero();
}

// Enlarges a square matrix, keeping its entries and padding with zeros.
template <typename T>
void enlarge(Eigen::MatrixX<T>& m, Index size) {
  Eigen::MatrixX<T> larger = large_zeros<T>(size, size);
  larger.topLeftCorner(m.rows(), m.cols()) = m;
  m.swap(larger);
}

}  // namespace multipen
