#include "design/sparse_design.hpp"

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>

#include "design/columns.hpp"
#include "linalg/product.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

namespace multipen {
namespace {

Column column_of(const SparseMatrix& x, Index j) {
  const Index first = x.outerIndexPtr()[j];
  return {x.valuePtr() + first, x.innerIndexPtr() + first, x.outerIndexPtr()[j + 1] - first};
}

// The lower triangle of sum += weight * v v', for a v with these entries.
template <typename Position>
void add_outer(const double* values, const Position* positions, Index size, double weight,
               Matrix& sum) {
  for (Index a = 0; a < size; ++a) {
    const double scaled = weight * values[a];
    double* out = sum.col(positions[a]).data();
    for (Index b = a; b < size; ++b) out[positions[b]] += scaled * values[b];
  }
}

// A task of a pass over the rows takes at least this many entries, and this many for each column,
// since it has sums of its own.
constexpr Index kTaskEntries = 200000;
constexpr Index kTaskEntriesAColumn = 8;
constexpr Index kMostSparseTasks = 16;

struct SparseRow {
  // Four sums hide the wait for each addition.
  double dot(const double* v) const {
    std::array<double, 4> sums{};
    Index k = 0;
    for (; k + 4 <= size; k += 4) {
      for (Index a = 0; a < 4; ++a) sums[a] += values[k + a] * v[cols[k + a]];
    }
    for (; k < size; ++k) sums[0] += values[k] * v[cols[k]];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
  }

  void add_to(double* v, double scale) const {
#pragma GCC unroll 4
    for (Index k = 0; k < size; ++k) v[cols[k]] += scale * values[k];
  }

  const double* values;
  const std::int32_t* cols;
  Index size;
};

// The matrix row by row. Passes over it are bound by memory, so its indices are short.
class SparseRows {
 public:
  explicit SparseRows(const SparseMatrix& x)
      : starts_(x.rows() + 1, 0),
        cols_(large_matrix<std::int32_t>(x.nonZeros(), 1)),
        values_(large_matrix(x.nonZeros(), 1)) {
    for (Index k = 0; k < x.nonZeros(); ++k) ++starts_[x.innerIndexPtr()[k] + 1];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    Indices next = starts_;
    for (Index j = 0; j < x.cols(); ++j) {
      const Column column = column_of(x, j);
      for (Index k = 0; k < column.size; ++k) {
        const Index place = next[column.rows[k]]++;
        cols_(place) = static_cast<std::int32_t>(j);
        values_(place) = column.values[k];
      }
    }
  }

  SparseRow operator[](Index i) const {
    return {values_.data() + starts_[i], cols_.data() + starts_[i], starts_[i + 1] - starts_[i]};
  }

 private:
  Indices starts_;
  Eigen::MatrixX<std::int32_t> cols_;
  Matrix values_;
};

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

  Matrix times(const Matrix& coefs) const override {
    const SparseRows& x = by_row();
    Matrix values(rows(), coefs.cols());
    parallel_for(n_tasks(), [&](Index task) {
      for (Index c = 0; c < coefs.cols(); ++c) {
        for (Index i = first_row(task); i < first_row(task + 1); ++i) {
          values(i, c) = x[i].dot(coefs.col(c).data());
        }
      }
    });
    return values;
  }

  Matrix transpose_times(const Matrix& values) const override {
    Matrix sums(cols(), values.cols());
    for (Index c = 0; c < values.cols(); ++c) {
      sums.col(c) = sum_rows(values.col(c),
                             [](SparseRow x, double value, double* sum) { x.add_to(sum, value); });
    }
    return sums;
  }

  Vector gram_times(const Vector& weights, const Vector& v) const override {
    return sum_rows(weights, [&](SparseRow x, double weight, double* sum) {
      x.add_to(sum, weight * x.dot(v.data()));
    });
  }

  Vector squares(const Vector& weights) const override {
    Vector sums(cols());
    for (Index j = 0; j < cols(); ++j) sums[j] = column_of(x_, j).squared_norm(weights);
    return sums;
  }

  Vector row_forms(const Gram& s) const override {
    const SparseRows& x = by_row();
    Vector forms = Vector::Zero(rows());
    parallel_for(n_tasks(), [&](Index task) {
      for (Index i = first_row(task); i < first_row(task + 1); ++i) {
        for (Index a = 0; a < x[i].size; ++a) {
          forms[i] += x[i].values[a] * x[i].dot(s.dense.col(x[i].cols[a]).data());
        }
      }
    });
    return forms;
  }

  Matrix kernel(const Indices& cols) const override {
    Matrix sum = Matrix::Zero(rows(), rows());
    for (const Index j : cols) {
      if (j % 64 == 0) checkpoint();
      const Column x = column_of(x_, j);
      add_outer(x.values, x.rows, x.size, 1, sum);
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
    const SparseRows& all = by_row();
    for (const Index i : rows) {
      if (i % 64 == 0) checkpoint();
      const SparseRow x = all[i];
      add_outer(x.values, x.cols, x.size, weights[i], sums.xx.dense);
      for (Index a = 0; a < x.size; ++a) {
        sums.xy.row(x.cols[a]) += weights[i] * x.values[a] * y.row(i);
      }
    }
  }

  // Scattered additions cost some 20 times those of a dense product.
  double row_cost() const override {
    const double entries = static_cast<double>(x_.nonZeros()) / static_cast<double>(rows());
    return 1 + (20 * entries * entries);
  }

  double call_cost() const override { return 20.0 * static_cast<double>(cols() * cols()); }

  const SparseRows& by_row() const {
    const std::scoped_lock lock(mutex_);
    return by_row_ ? *by_row_ : by_row_.emplace(x_);
  }

  Index n_tasks() const {
    const Index entries = std::max(kTaskEntries, kTaskEntriesAColumn * cols());
    return std::clamp<Index>(x_.nonZeros() / entries, 1, kMostSparseTasks);
  }
  Index first_row(Index task) const { return rows() * task / n_tasks(); }

  // Calls add(row, value, sums) for each row whose value is not zero.
  template <typename Add>
  Vector sum_rows(const Eigen::Ref<const Vector>& values, Add add) const {
    const SparseRows& x = by_row();
    Vector sums = Vector::Zero(cols());
    parallel_merge(
        n_tasks(),
        [&](Index task) {
          Vector part = Vector::Zero(cols());
          for (Index i = first_row(task), end = first_row(task + 1); i < end; ++i) {
            if (values[i] != 0) add(x[i], values[i], part.data());
          }
          return part;
        },
        [&](Index /*task*/, const Vector& part) { sums += part; });
    return sums;
  }

  SparseMatrix x_;
  mutable std::mutex mutex_;
  mutable std::optional<SparseRows> by_row_;
};

}  // namespace

std::shared_ptr<Design> sparse_design(SparseMatrix x) { return std::make_shared<SparseDesign>(x); }

}  // namespace multipen
