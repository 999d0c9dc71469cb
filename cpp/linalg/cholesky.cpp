#include "linalg/cholesky.hpp"

#include <cmath>

#include "linalg/product.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

namespace multipen {
namespace {

// A diagonal entry so large that solves give its column zero.
constexpr double kDropped = 1e140;
// Below this share of its diagonal entry, a pivot is rounding error.
constexpr double kPivotFloor = 1e-13;
// The recursions end at this many columns.
constexpr Index kLeaf = 8;
// Eigen solves for this many columns at full speed, and soon enough for Ctrl-C.
constexpr Index kSolvedAtOnce = 192;

// Splits at a multiple of the product's tile.
Index half(Index size) {
  const Index unit = size > 48 ? 24 : kLeaf;
  return ((size / 2) + unit - 1) / unit * unit;
}

// Factors a tall panel whose top square is on the diagonal.
Index factor_panel(Eigen::Ref<Matrix> m, const double* floor, bool drop) {
  if (m.cols() > kLeaf) {
    const Index left = half(m.cols());
    const Index right = m.cols() - left;
    const Index below = m.rows() - left;
    const Index dependent = factor_panel(m.leftCols(left), floor, drop);
    const Matrix negated = -m.block(left, 0, right, left);
    add_product(m.bottomRightCorner(below, right), view(m.bottomLeftCorner(below, left)),
                view(negated.transpose()), Part::kLower);
    return dependent + factor_panel(m.bottomRightCorner(below, right), floor + left, drop);
  }
  Index dependent = 0;
  for (Index j = 0; j < m.cols(); ++j) {
    auto column = m.col(j).tail(m.rows() - j);
    column.noalias() -= m.block(j, 0, m.rows() - j, j) * m.row(j).head(j).transpose();
    const bool small = !(column[0] > floor[j]);
    dependent += static_cast<Index>(small);
    if (small) column.setZero();
    const double pivot = !small ? std::sqrt(column[0]) : drop ? kDropped : std::sqrt(floor[j]);
    column *= 1 / pivot;
    column[0] = pivot;
  }
  return dependent;
}

// Solves x L' = b in place. Right-hand sides are rows here, so each step is a vector operation.
void solve_rows(const Eigen::Ref<const Matrix>& lower, Eigen::Ref<Matrix> b) {
  const Index size = lower.rows();
  if (size <= kLeaf) {
    for (Index j = 0; j < size; ++j) {
      for (Index k = 0; k < j; ++k) b.col(j) -= lower(j, k) * b.col(k);
      b.col(j) *= 1 / lower(j, j);
    }
    return;
  }
  const Index top = half(size);
  solve_rows(lower.topLeftCorner(top, top), b.leftCols(top));
  const Matrix negated = -b.leftCols(top);
  add_product(b.rightCols(size - top), view(negated),
              view(lower.bottomLeftCorner(size - top, top).transpose()));
  solve_rows(lower.bottomRightCorner(size - top, size - top), b.rightCols(size - top));
}

// Overwrites the lower triangle of `inverse` with that of (L L')^-1, by block elimination.
void invert_lower(const Eigen::Ref<const Matrix>& lower, Matrix& inverse, Matrix& upper) {
  constexpr Index kBlock = 48;
  const Index size = lower.rows();
  // Row block i of L^-T is zero to the left of the diagonal.
  clear(inverse, size, size);
  clear(upper, size, size);
  upper.diagonal().setOnes();
  const Index n_blocks = (size + kBlock - 1) / kBlock;
  const double cost = std::pow(static_cast<double>(size), 3) / 6;
  parallel_for(n_blocks, cost, [&](Index block) {
    const Index i = block * kBlock;
    solve_rows(lower.bottomRightCorner(size - i, size - i),
               upper.block(i, i, std::min(kBlock, size - i), size - i));
  });
  parallel_for(n_blocks, cost, [&](Index block) {
    const Index i = block * kBlock;
    const Index rows = std::min(kBlock, size - i);
    add_product(inverse.block(i, 0, rows, i + rows), view(upper.block(i, i, rows, size - i)),
                view(upper.block(0, i, i + rows, size - i).transpose()));
  });
}

}  // namespace

Index factor_in_place(Eigen::Ref<Matrix> m, const Vector& floor, bool drop) {
  return factor_panel(m, floor.data(), drop);
}

void solve_lower(const Eigen::Ref<const Matrix>& lower, Eigen::Ref<Matrix> b) {
  if (b.cols() > 2) {
    Matrix rows = b.transpose();
    solve_rows(lower, rows);
    b = rows.transpose();
    return;
  }
  for (Index j = 0; j < b.cols(); ++j) lower.triangularView<Eigen::Lower>().solveInPlace(b.col(j));
}

void solve_lower_transposed(const Eigen::Ref<const Matrix>& lower, Eigen::Ref<Matrix> b) {
  const auto upper = lower.transpose().triangularView<Eigen::Upper>();
  if (b.cols() > 2) {
    for (Index j = 0; j < b.cols(); j += kSolvedAtOnce) {
      checkpoint();
      upper.solveInPlace(b.middleCols(j, std::min(kSolvedAtOnce, b.cols() - j)));
    }
    return;
  }
  for (Index j = 0; j < b.cols(); ++j) upper.solveInPlace(b.col(j));
}

Index Cholesky::factor() { return factor(kPivotFloor * lower_.diagonal()); }

Index Cholesky::factor(const Vector& floor) { return factor_in_place(lower_, floor, true); }

Index Cholesky::factor(const Matrix& m, const Vector& added_diagonal) {
  return factor(assign(m, added_diagonal, 0));
}

Vector Cholesky::assign(const Matrix& m, const Vector& added_diagonal, double noise) {
  if (lower_.rows() != m.rows()) lower_ = large_zeros(m.rows(), m.cols());
  for (Index j = 0; j < m.cols(); ++j) {
    lower_.col(j).tail(m.rows() - j) = m.col(j).tail(m.rows() - j);
  }
  lower_.diagonal() += added_diagonal;
  return kPivotFloor * lower_.diagonal().array() +
         noise * (added_diagonal.array() == 0).cast<double>();
}

Matrix Cholesky::solve(Matrix b) const {
  solve_lower(lower_, b);
  solve_lower_transposed(lower_, b);
  for (Index j = 0; j < b.rows(); ++j) {
    if (lower_(j, j) == kDropped) b.row(j).setZero();
  }
  return b;
}

void Cholesky::invert(Matrix& result, Matrix& work) const {
  invert_lower(lower_, result, work);
  mirror(result);
}

Vector Cholesky::independent() const {
  return (lower_.diagonal().array() != kDropped).cast<double>();
}

double Cholesky::log_determinant() const {
  const Eigen::ArrayXd pivots = lower_.diagonal();
  return 2 * (pivots == kDropped).select(1.0, pivots).log().sum();
}

}  // namespace multipen
