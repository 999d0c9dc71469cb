// The model matrix, as the solvers see it: centred, scaled, and led by a column of ones if the
// model has an intercept. No dense design holds a copy of the caller's array.
#pragma once

#include <memory>

#include "linalg/gram.hpp"

namespace multipen {

// Weighted sums of products over some rows.
struct Moments {
  Gram xx;
  Matrix xy;
  Vector yy;
  double weight = 0;

  void clear(Index n_dense, Index n_levels, Index n_targets);
  Moments& operator+=(const Moments& other);
};

// Weighted means and population variances. A constant column has variance exactly zero.
struct ColumnStatistics {
  Vector mean;
  Vector variance;
};

// Their sums are taken about this row, which lies within sqrt(n) deviations of the mean.
Index heaviest_row(const VectorIn& weights);

// A rectangle of a design.
struct Patch {
  Index top, left, height, width;
};

// Whether a product is with a design or with its transpose.
enum class Side : char { kPlain, kTransposed };

class Columns;

class Design {
 public:
  Design(Index rows, Index cols, Index n_levels = 0)
      : rows_(rows), cols_(cols), n_levels_(n_levels) {}
  virtual ~Design() = default;
  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  // The last columns, whose block of a Gram matrix is diagonal.
  Index n_levels() const { return n_levels_; }

  // The moments of each block of rows, in one threaded pass.
  std::vector<Moments> moments(const std::vector<Indices>& blocks, const VectorIn& weights,
                               const MatrixIn& y) const;
  // X' diag(weights) X, for weights of any sign.
  Gram gram(const Vector& weights) const;
  Matrix dense_columns(const Indices& cols) const;

  virtual Matrix times(const Matrix& coefs) const;
  virtual Matrix transpose_times(const Matrix& values) const;
  // X' diag(weights) X v
  virtual Vector gram_times(const Vector& weights, const Vector& v) const;
  // The diagonal of gram().
  virtual Vector squares(const Vector& weights) const;
  // The diagonal of X S X', which needs only those entries of S that a Gram matrix has.
  virtual Vector row_forms(const Gram& s) const;
  // The sum of x x' over the given columns.
  virtual Matrix kernel(const Indices& cols) const;
  // Column access for coordinate descent.
  virtual std::shared_ptr<const Columns> columns() const;

  // The given entries, in `buffer` and in whichever layout is faster to fill.
  virtual View<double> block(const Indices& rows, const Indices& cols, Matrix& buffer) const;

  // Roughly how many passes of times() and transpose_times() cost as much as a Gram matrix and its
  // factor.
  double gram_cost() const;

 protected:
  // sums += the patch, or its transpose, times its part of `v`.
  virtual void add_patch_product(Patch patch, Side side, const Matrix& v, Matrix& sums,
                                 Matrix& buffer) const;
  // Adds to xy and to xx, of whose dense part only the lower triangle is needed.
  virtual void sum_products(const Indices& rows, const VectorIn& weights, const MatrixIn& y,
                            Moments& sums, Matrix& buffer) const;
  // Whether reading a row brings its neighbours into the cache.
  virtual bool rows_share_lines() const { return false; }
  // Roughly the operations that one row adds to sum_products, with a fixed cost for fetching it.
  virtual double row_cost() const { return 400 + static_cast<double>(cols_ * cols_); }
  // The same for one call, however few its rows.
  virtual double call_cost() const { return 0; }
  // What one row adds to times() and transpose_times(), which are bound by memory.
  virtual double pass_cost() const { return 18.0 * static_cast<double>(cols_); }

 private:
  // Overwrites `sums`, whose memory it reuses.
  void sum_pieces(const std::vector<Indices>& pieces, const VectorIn& weights, const MatrixIn& y,
                  std::vector<Moments>& sums) const;
  Matrix multiply(Side side, const Matrix& v) const;

  Index rows_;
  Index cols_;
  Index n_levels_;
};

}  // namespace multipen
