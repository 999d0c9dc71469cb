#pragma once

#include "linalg/types.hpp"

namespace multipen {

// The products of a design's columns. Its last columns may be the levels of one category, no two of
// which meet in a row. Their own block is then diagonal, and the matrix is linear in their number.
struct Gram {
  // Makes it zeros of this shape, in its own memory if that is the right size.
  void clear(Index n_dense, Index n_levels);

  Index n_dense() const { return dense.rows(); }
  Index n_levels() const { return levels.size(); }
  Index size() const { return n_dense() + n_levels(); }

  Gram& operator+=(const Gram& other);
  Vector diagonal() const;
  Matrix times(const Matrix& m) const;
  // θ'Gθ for each column.
  Vector quadratic_forms(const Matrix& coefs) const;
  // That of the given columns, which are in order.
  Gram among(const Indices& cols) const;
  // sum += cross diag(scales) cross', in the lower triangle.
  void add_level_products(const Vector& scales, Matrix& sum) const;

  Matrix dense;   // among the other columns
  Matrix cross;   // a column for each level
  Vector levels;  // their diagonal
};

inline Gram without_levels(const Matrix& dense) { return {dense, Matrix(dense.rows(), 0), {}}; }

// `scale` times the sum of some parts, in one pass over each.
Gram scaled_sum(double scale, const std::vector<const Gram*>& parts);

}  // namespace multipen
