#include "design/sparse_design.hpp"

#include <mutex>
#include <optional>

#include "design/columns.hpp"
#include "linalg/product.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

namespace multipen {
namespace {

Column column_of(const SparseLines& columns, Index j) {
  const SparseLine line = columns[j];
  return {line.values, line.positions, line.size};
}

// The lower triangle of sum += weight * v v'.
void add_outer(SparseLine v, double weight, Matrix& sum) {
  for (Index a = 0; a < v.size; ++a) {
    const double scaled = weight * v.values[a];
    double* out = sum.col(v.positions[a]).data();
    for (Index b = a; b < v.size; ++b) out[v.positions[b]] += scaled * v.values[b];
  }
}

// A task of a pass over the rows takes at least this many entries, and this many for each column,
// since it has sums of its own.
constexpr Index kTaskEntries = 200000;
constexpr Index kTaskEntriesAColumn = 8;
constexpr Index kMostSparseTasks = 16;
// With more entries than the cache holds, a pass asks for each row this many rows before it is
// read.
constexpr Index kCachedSparseEntries = 1500000;
constexpr Index kRowsAhead = 3;

class SparseColumns final : public Columns {
 public:
  SparseColumns(const SparseLines& x, Index size) : x_(x), norms_(size) {
    for (Index j = 0; j < size; ++j) norms_[j] = Vector::Map(x[j].values, x[j].size).norm();
  }

  std::vector<Column> fetch(const Indices& cols) const override {
    std::vector<Column> fetched;
    fetched.reserve(cols.size());
    for (const Index j : cols) fetched.push_back(column_of(x_, j));
    return fetched;
  }

  Screen screen(const Matrix& residuals) const override {
    const Matrix across = residuals.transpose();
    Eigen::MatrixXf values(norms_.size(), residuals.cols());
    Vector sums(residuals.cols());
    for (Index j = 0; j < norms_.size(); ++j) {
      const Column x = column_of(x_, j);
      sums.setZero();
      for (Index i = 0; i < x.size; ++i) sums += x.values[i] * across.col(x.rows[i]);
      values.row(j) = (sums / std::max(norms_[j], kTiny)).cast<float>();
    }
    return {std::move(values), norms_, 2e-7};
  }

 private:
  const SparseLines& x_;
  Vector norms_;
};

class SparseDesign final : public Design {
 public:
  SparseDesign(const SparseView& x, const Vector& factor, bool intercept)
      : Design(x.rows, x.cols + static_cast<Index>(intercept)),
        given_(x, factor, intercept),
        is_given_by_rows_(x.by_rows) {}

  Matrix times(const Matrix& coefs) const override {
    const SparseLines& x = by_row();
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
                             [](SparseLine x, double value, double* sum) { x.add_to(sum, value); });
    }
    return sums;
  }

  Vector gram_times(const Vector& weights, const Vector& v) const override {
    return sum_rows(weights, [&](SparseLine x, double weight, double* sum) {
      x.add_to(sum, weight * x.dot(v.data()));
    });
  }

  Vector squares(const Vector& weights) const override {
    return sum_rows(weights, [](SparseLine x, double weight, double* sum) {
      for (Index k = 0; k < x.size; ++k) sum[x.positions[k]] += weight * x.values[k] * x.values[k];
    });
  }

  Vector row_forms(const Gram& s) const override {
    const SparseLines& x = by_row();
    Vector forms = Vector::Zero(rows());
    parallel_for(n_tasks(), [&](Index task) {
      for (Index i = first_row(task); i < first_row(task + 1); ++i) {
        for (Index a = 0; a < x[i].size; ++a) {
          forms[i] += x[i].values[a] * x[i].dot(s.dense.col(x[i].positions[a]).data());
        }
      }
    });
    return forms;
  }

  Matrix kernel(const Indices& cols) const override {
    Matrix sum = Matrix::Zero(rows(), rows());
    const SparseLines& x = by_column();
    for (const Index j : cols) {
      if (j % 64 == 0) checkpoint();
      add_outer(x[j], 1, sum);
    }
    mirror(sum);
    return sum;
  }

  std::shared_ptr<const Columns> columns() const override {
    return std::make_shared<SparseColumns>(by_column(), cols());
  }

  View<double> block(const Indices& rows, const Indices& cols, Matrix& buffer) const override {
    buffer.resize(count(rows), count(cols));
    for (Index j = 0; j < count(cols); ++j) {
      Vector whole = Vector::Zero(this->rows());
      by_column()[cols[j]].add_to(whole.data(), 1);
      buffer.col(j) = pick_rows(whole, rows);
    }
    return view(buffer);
  }

 private:
  void sum_products(const Indices& rows, const VectorIn& weights, const MatrixIn& y, Moments& sums,
                    Matrix& /*buffer*/) const override {
    const SparseLines& all = by_row();
    for (const Index i : rows) {
      if (i % 64 == 0) checkpoint();
      const SparseLine x = all[i];
      add_outer(x, weights[i], sums.xx.dense);
      for (Index a = 0; a < x.size; ++a) {
        sums.xy.row(x.positions[a]) += weights[i] * x.values[a] * y.row(i);
      }
    }
  }

  // Scattered additions cost some 20 times those of a dense product.
  double row_cost() const override { return 1 + (20 * row_entries() * row_entries()); }
  double pass_cost() const override { return 100 * row_entries(); }
  double row_entries() const {
    return static_cast<double>(given_.n_entries()) / static_cast<double>(rows());
  }

  double call_cost() const override { return 20.0 * static_cast<double>(cols() * cols()); }

  const SparseLines& by_row() const { return is_given_by_rows_ ? given_ : across(rows()); }
  const SparseLines& by_column() const { return is_given_by_rows_ ? across(cols()) : given_; }
  const SparseLines& across(Index length) const {
    const std::scoped_lock lock(mutex_);
    return across_ ? *across_ : across_.emplace(given_.all(), length);
  }

  Index n_tasks() const {
    const Index entries = std::max(kTaskEntries, kTaskEntriesAColumn * cols());
    return std::clamp<Index>(given_.n_entries() / entries, 1, kMostSparseTasks);
  }
  Index first_row(Index task) const { return rows() * task / n_tasks(); }

  // Calls add(row, value, sums) for each row whose value is not zero.
  template <typename Add>
  Vector sum_rows(const Eigen::Ref<const Vector>& values, Add add) const {
    const SparseLines& x = by_row();
    const bool prefetches = x.n_entries() > kCachedSparseEntries;
    Vector sums = Vector::Zero(cols());
    parallel_merge_in_place<Vector>(
        n_tasks(),
        [&](Index task, Vector& part) {
          part.setZero(cols());
          for (Index i = first_row(task), end = first_row(task + 1); i < end; ++i) {
            const Index ahead = i + kRowsAhead;
            if (prefetches && ahead < end && values[ahead] != 0) x[ahead].prefetch();
            if (values[i] != 0) add(x[i], values[i], part.data());
          }
        },
        [&](Index /*task*/, const Vector& part) { sums += part; });
    return sums;
  }

  SparseLines given_;
  bool is_given_by_rows_;
  mutable std::mutex mutex_;
  mutable std::optional<SparseLines> across_;
};

}  // namespace

ColumnStatistics column_statistics(const SparseView& x, const VectorIn& weights) {
  const auto for_each_entry = [&](auto visit) {
    for (Index line = 0; line < x.n_lines(); ++line) {
      const SparseLine own = x[line];
      for (Index k = 0; k < own.size; ++k) {
        const Index across = own.positions[k];
        visit(x.by_rows ? line : across, x.by_rows ? across : line, own.values[k]);
      }
    }
  };
  const Index heaviest = heaviest_row(weights);
  Eigen::ArrayXd origin = Eigen::ArrayXd::Zero(x.cols);
  for_each_entry([&](Index i, Index j, double value) {
    if (i == heaviest) origin[j] = value;
  });
  // For each column: its stored rows with weight, and their weighted powers 0, 1 and 2.
  Eigen::Array4Xd sums = Eigen::Array4Xd::Zero(4, x.cols);
  for_each_entry([&](Index i, Index j, double value) {
    const double weight = weights[i];
    const double step = value - origin[j];
    sums.col(j) += Eigen::Array4d(weight > 0 ? 1 : 0, weight, weight * step, weight * step * step);
  });
  const auto n_weighted = static_cast<double>((weights.array() > 0).count());
  const Eigen::ArrayX3d means = sums.bottomRows(3).transpose() / weights.sum();
  const Eigen::ArrayXd empty =
      (sums.row(0).transpose() == n_weighted).select(0, (1 - means.col(0)).max(0.0));
  const Eigen::ArrayXd shift = means.col(1) - (empty * origin);
  return {origin + shift, means.col(2) + (empty * origin.square()) - shift.square()};
}

std::shared_ptr<Design> sparse_design(const SparseView& x, const Vector& factor, bool intercept) {
  return std::make_shared<SparseDesign>(x, factor, intercept);
}

}  // namespace multipen
