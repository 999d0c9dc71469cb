#include "design/sparse_design.hpp"

#include <mutex>

#include "design/columns.hpp"
#include "linalg/product.hpp"
#include "runtime/parallel.hpp"

namespace multipen {
namespace {

Column column_of(const SparseMatrix& x, Index j) {
  const Index first = x.outerIndexPtr()[j];
  return {x.valuePtr() + first, x.innerIndexPtr() + first, x.outerIndexPtr()[j + 1] - first};
}

// The lower triangle of sum += weight * v v'.
void add_outer(const Column& v, double weight, Matrix& sum) {
  for (Index a = 0; a < v.size; ++a) {
    const double scaled = weight * v.values[a];
    double* out = sum.col(v.rows[a]).data();
    for (Index b = a; b < v.size; ++b) out[v.rows[b]] += scaled * v.values[b];
  }
}

class SparseColumns final : public Columns {
 public:
  explicit SparseColumns(const SparseMatrix& x) : x_(x), norms_(x.cols()) {
    for (Index j = 0; j < x.cols(); ++j) norms_[j] = x.col(j).norm();
  }

  std::vector<Column> fetch(const Indices& cols) const override {
    std::vector<Column> fetched;
    fetched.reserve(cols.size());
    for (const Index j : cols) fetched.push_back(column_of(x_, j));
    return fetched;
  }

  Screen screen(const Matrix& residuals) const override {
    const Matrix across = residuals.transpose();
    Eigen::MatrixXf values(x_.cols(), residuals.cols());
    Vector sums(residuals.cols());
    for (Index j = 0; j < x_.cols(); ++j) {
      const Column x = column_of(x_, j);
      sums.setZero();
      for (Index i = 0; i < x.size; ++i) sums += x.values[i] * across.col(x.rows[i]);
      values.row(j) = (sums / std::max(norms_[j], kTiny)).cast<float>();
    }
    return {std::move(values), norms_, 2e-7};
  }

 private:
  const SparseMatrix& x_;
  Vector norms_;
};

class SparseDesign final : public Design {
 public:
  explicit SparseDesign(SparseMatrix& x) : Design(x.rows(), x.cols()) { x_.swap(x); }

  Matrix times(const Matrix& coefs) const override { return x_ * coefs; }
  Matrix transpose_times(const Matrix& values) const override { return x_.transpose() * values; }

  Vector row_forms(const Matrix& s) const override {
    Vector forms = Vector::Zero(rows());
    for (Index i = 0; i < rows(); ++i) {
      const Column x = column_of(transposed(), i);
      for (Index a = 0; a < x.size; ++a) {
        for (Index b = 0; b < x.size; ++b) {
          forms[i] += x.values[a] * x.values[b] * s(x.rows[b], x.rows[a]);
        }
      }
    }
    return forms;
  }

  Matrix kernel(const Indices& cols) const override {
    Matrix sum = Matrix::Zero(rows(), rows());
    for (const Index j : cols) {
      if (j % 64 == 0) checkpoint();
      add_outer(column_of(x_, j), 1, sum);
    }
    mirror(sum);
    return sum;
  }

  std::shared_ptr<const Columns> columns() const override {
    return std::make_shared<SparseColumns>(x_);
  }

  View<double> block(const Indices& rows, const Indices& cols, Matrix& buffer) const override {
    buffer.resize(count(rows), count(cols));
    for (Index j = 0; j < count(cols); ++j) buffer.col(j) = Vector(x_.col(cols[j]))(rows);
    return view(buffer);
  }

 private:
  void sum_products(const Indices& rows, const Vector& weights, const Matrix& y, Moments& sums,
                    Matrix& /*buffer*/) const override {
    const SparseMatrix& by_row = transposed();
    for (const Index i : rows) {
      if (i % 64 == 0) checkpoint();
      const Column x = column_of(by_row, i);
      add_outer(x, weights[i], sums.xx);
      for (Index a = 0; a < x.size; ++a) {
        sums.xy.row(x.rows[a]) += weights[i] * x.values[a] * y.row(i);
      }
    }
  }

  // Scattered additions cost some 20 times those of a dense product.
  double row_cost() const override {
    const double entries = static_cast<double>(x_.nonZeros()) / static_cast<double>(rows());
    return 1 + (20 * entries * entries);
  }

  const SparseMatrix& transposed() const {
    const std::scoped_lock lock(mutex_);
    if (transposed_.cols() == 0) transposed_ = x_.transpose();
    return transposed_;
  }

  SparseMatrix x_;
  mutable std::mutex mutex_;
  mutable SparseMatrix transposed_;
};

}  // namespace

std::shared_ptr<Design> sparse_design(SparseMatrix x) { return std::make_shared<SparseDesign>(x); }

}  // namespace multipen
