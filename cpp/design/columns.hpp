// A design column by column, for coordinate descent. Threads share one of these.
#pragma once

#include "design/design.hpp"
#include "design/sparse_lines.hpp"

namespace multipen {

// The stored entries of one column. `rows` is null if it stores them all.
struct Column {
  const double* values;
  const Position* rows;
  Index size;
  // Where its rows start in η, if that holds several linear predictors.
  Index top = 0;
  // Then the design's column that it shows.
  Index source = 0;

  // For a dense column.
  Index predictor() const { return top / size; }

  double dot(const Eigen::Ref<const Vector>& v) const {
    if (rows == nullptr) return Vector::Map(values, size).dot(v.segment(top, size));
    double sum = 0;
    for (Index i = 0; i < size; ++i) sum += values[i] * v[top + rows[i]];
    return sum;
  }

  // v += scale * x
  void add_to(Eigen::Ref<Vector> v, double scale) const {
    if (rows == nullptr) {
      v.segment(top, size) += scale * Vector::Map(values, size);
      return;
    }
    for (Index i = 0; i < size; ++i) v[top + rows[i]] += scale * values[i];
  }

  // v += scale * weights * x
  void add_to(Vector& v, double scale, const Vector& weights) const {
    if (rows == nullptr) {
      v.segment(top, size) +=
          scale * Vector::Map(values, size).cwiseProduct(weights.segment(top, size));
      return;
    }
    for (Index i = 0; i < size; ++i) {
      v[top + rows[i]] += scale * values[i] * weights[top + rows[i]];
    }
  }

  double squared_norm(const Vector& weights) const {
    if (rows == nullptr) {
      return Vector::Map(values, size).cwiseAbs2().dot(weights.segment(top, size));
    }
    double sum = 0;
    for (Index i = 0; i < size; ++i) sum += values[i] * values[i] * weights[top + rows[i]];
    return sum;
  }
};

// X'R to low precision: entry (j, k) is within error * unit[j] of values(j, k) * unit[j].
struct Screen {
  Eigen::MatrixXf values;
  const Vector& unit;
  double error;
};

class Columns {
 public:
  virtual ~Columns() = default;
  virtual std::vector<Column> fetch(const Indices& cols) const = 0;
  // Correlations of every column with each of `residuals`, whose columns have unit length.
  virtual Screen screen(const Matrix& residuals) const = 0;
  // Does now, with the caller's threads, what the first screen() would do.
  virtual void prepare_screen() const {}
};

// X'v
Vector correlate(const std::vector<Column>& x, const Vector& v);

// X'V
Matrix correlate_all(const std::vector<Column>& x, const Eigen::Ref<const Matrix>& v);

// X coefs, for columns of the given length.
Matrix combine(const std::vector<Column>& x, const Matrix& coefs, Index rows);

// A' diag(weights) B, where each column of A is moved to the predictor of the column of B that it
// meets. With `symmetric`, the two lists are the same, and have one predictor.
Matrix cross_products(const std::vector<Column>& a, const std::vector<Column>& b,
                      const Vector& weights, bool symmetric);

// Copies each column from `design` when it is first fetched. The design must outlive the result.
std::shared_ptr<const Columns> cached_columns(const Design& design);

// For `copies` linear predictors of `rows` rows each: column j * copies + k is column j of
// `columns` in the rows of predictor k.
std::shared_ptr<const Columns> stacked_columns(std::shared_ptr<const Columns> columns, Index rows,
                                               Index copies);

}  // namespace multipen
