// Cholesky factors of positive semi-definite matrices, and triangular solves.
#pragma once

#include "linalg/types.hpp"

namespace multipen {

// Overwrites the lower triangle with its factor. A column whose pivot is at most its `floor`
// depends on the earlier ones: it gets that pivot, or is dropped from every solve if `drop`.
// Returns the number of such columns.
Index factor_in_place(Eigen::Ref<Matrix> m, const Vector& floor, bool drop);

void solve_lower(const Eigen::Ref<const Matrix>& lower, Eigen::Ref<Matrix> b);
void solve_lower_transposed(const Eigen::Ref<const Matrix>& lower, Eigen::Ref<Matrix> b);

// Solves with a symmetric matrix; coefficients of dependent columns come out as zero.
class Cholesky {
 public:
  // Fill the lower triangle of this matrix, then call factor().
  Matrix& matrix() { return lower_; }
  const Matrix& lower() const { return lower_; }
  // Returns the number of dependent columns.
  Index factor();
  // The same, with the pivot at or below which each column is dependent.
  Index factor(const Vector& floor);
  Index factor(const Matrix& m, const Vector& added_diagonal);
  // Fills the matrix, and returns that floor. For columns with nothing added it includes `noise`.
  Vector assign(const Matrix& m, const Vector& added_diagonal, double noise);
  Matrix solve(Matrix b) const;
  // `result` and `work` keep their memory, since fresh pages can cost as much as the sums.
  void invert(Matrix& result, Matrix& work) const;
  double log_determinant() const;
  // One for each column, or zero if it is dependent.
  Vector independent() const;

 private:
  Matrix lower_;
};

}  // namespace multipen
