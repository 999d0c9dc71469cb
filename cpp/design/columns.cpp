#include "design/columns.hpp"

#include <mutex>
#include <optional>

#include "linalg/product.hpp"
#include "runtime/parallel.hpp"

namespace multipen {
namespace {

// Columns that a solver works on are kept in double precision, and all of them in single
// precision for screening, which is bound by memory.
class CachedColumns final : public Columns {
 public:
  explicit CachedColumns(const Design& design)
      : design_(design), rows_(range(0, design.rows())), columns_(design.cols()) {}

  std::vector<Column> fetch(const Indices& cols) const override {
    const std::scoped_lock lock(columns_mutex_);
    Indices missing;
    for (const Index j : cols) {
      if (columns_[j].size() == 0) missing.push_back(j);
    }
    std::sort(missing.begin(), missing.end());
    missing.erase(std::unique(missing.begin(), missing.end()), missing.end());
    constexpr Index kWidth = 32;
    Matrix buffer;
    for (Index first = 0; first < count(missing); first += kWidth) {
      checkpoint();
      const Indices some = slice(missing, first, kWidth);
      const View<double> x = design_.block(rows_, some, buffer);
      for (Index k = 0; k < count(some); ++k) columns_[some[k]] = x.col(k);
    }
    std::vector<Column> fetched;
    fetched.reserve(cols.size());
    for (const Index j : cols) fetched.push_back({columns_[j].data(), nullptr, design_.rows()});
    return fetched;
  }

  Screen screen(const Matrix& residuals) const override {
    return {packed().times(residuals.cast<float>()), norms_,
            PackedFactor::roundings(design_.rows()) * 6e-8};
  }

  void prepare_screen() const override { packed(); }

 private:
  const PackedFactor& packed() const {
    const std::scoped_lock lock(packed_mutex_);
    if (packed_) return *packed_;
    const Index width = PackedFactor::panel_rows() * std::clamp<Index>(1200 / design_.rows(), 1, 8);
    PackedFactor packed(design_.cols(), design_.rows());
    norms_.resize(design_.cols());
    parallel_for((design_.cols() + width - 1) / width, [&](Index b) {
      Matrix buffer;
      const View<double> x =
          design_.block(rows_, range(b * width, std::min(design_.cols(), (b + 1) * width)), buffer);
      Vector squares = Vector::Zero(x.cols());
      if (x.rowStride() == 1 && buffer.rows() == x.rows()) {
        squares = buffer.colwise().squaredNorm();
      } else {
        for (Index i = 0; i < x.rows(); ++i) squares += buffer.col(i).cwiseAbs2();
      }
      norms_.segment(b * width, x.cols()) = squares.cwiseSqrt();
      const Vector scale = squares.cwiseMax(kTiny).cwiseSqrt().cwiseInverse();
      packed.store(b * width, view(x.transpose()), scale.data());
    });
    return packed_.emplace(std::move(packed));
  }

  const Design& design_;
  Indices rows_;
  mutable std::mutex columns_mutex_;
  mutable std::vector<Vector> columns_;
  mutable std::mutex packed_mutex_;
  mutable std::optional<PackedFactor> packed_;
  mutable Vector norms_;
};

class StackedColumns final : public Columns {
 public:
  StackedColumns(std::shared_ptr<const Columns> columns, Index rows, Index copies)
      : columns_(std::move(columns)), rows_(rows), copies_(copies) {}

  std::vector<Column> fetch(const Indices& cols) const override {
    Indices sources = cols;
    for (Index& j : sources) j /= copies_;
    std::vector<Column> fetched = columns_->fetch(sources);
    for (Index j = 0; j < count(cols); ++j) fetched[j].top = cols[j] % copies_ * rows_;
    return fetched;
  }

  Screen screen(const Matrix& residuals) const override {
    const Screen each =
        columns_->screen(Matrix::Map(residuals.data(), rows_, copies_ * residuals.cols()));
    Eigen::MatrixXf values(each.values.rows() * copies_, residuals.cols());
    for (Index m = 0; m < residuals.cols(); ++m) {
      Eigen::MatrixXf::Map(values.col(m).data(), copies_, each.values.rows()) =
          each.values.middleCols(m * copies_, copies_).transpose();
    }
    const std::scoped_lock lock(mutex_);
    if (units_.size() == 0) {
      units_.resize(values.rows());
      for (Index j = 0; j < units_.size(); ++j) units_[j] = each.unit[j / copies_];
    }
    return {std::move(values), units_, each.error};
  }

  void prepare_screen() const override { columns_->prepare_screen(); }

 private:
  std::shared_ptr<const Columns> columns_;
  Index rows_;
  Index copies_;
  mutable std::mutex mutex_;
  mutable Vector units_;
};

// Dense columns of several predictors are taken this many rows at a time. All the predictors' rows
// then stay in the first-level cache, and a column that several of them use is read only once.
constexpr Index kStackedRows = 384;

bool are_dense_and_stacked(const std::vector<Column>& x, Index rows) {
  return !x.empty() && x[0].rows == nullptr && x[0].size < rows;
}

// Calls visit(j, part) for consecutive parts of each column.
template <typename Visit>
void for_each_stacked_part(const std::vector<Column>& x, Visit visit) {
  const Index parts = std::max<Index>(1, x[0].size / kStackedRows);
  const Index step = ((x[0].size / parts) + 8) / 8 * 8;
  for (Index first = 0; first < x[0].size; first += step) {
    const Index size = std::min(step, x[0].size - first);
    for (Index j = 0; j < count(x); ++j) {
      visit(j, Column{x[j].values + first, nullptr, size, x[j].top + first});
    }
  }
}

}  // namespace

Vector correlate(const std::vector<Column>& x, const Vector& v) {
  Vector sums = Vector::Zero(count(x));
  if (are_dense_and_stacked(x, v.size())) {
    for_each_stacked_part(x, [&](Index j, const Column& part) { sums[j] += part.dot(v); });
    return sums;
  }
  for (Index j = 0; j < count(x); ++j) sums[j] = x[j].dot(v);
  return sums;
}

Matrix combine(const std::vector<Column>& x, const Matrix& coefs, Index rows) {
  Matrix sums = Matrix::Zero(rows, coefs.cols());
  const bool stacked = are_dense_and_stacked(x, rows);
  if (coefs.cols() > 2 && !stacked && !x.empty() && x[0].rows == nullptr) {
    constexpr Index kWidth = 64;
    Matrix block(rows, std::min(kWidth, count(x)));
    for (Index first = 0; first < count(x); first += kWidth) {
      const Index width = std::min(kWidth, count(x) - first);
      for (Index j = 0; j < width; ++j) block.col(j) = Vector::Map(x[first + j].values, rows);
      add_product(sums, view(block.leftCols(width)), view(coefs.middleRows(first, width)));
    }
    return sums;
  }
  Vector sum(rows);
  for (Index k = 0; k < coefs.cols(); ++k) {
    sum.setZero();
    const auto add = [&](Index j, const Column& part) {
      if (coefs(j, k) != 0) part.add_to(sum, coefs(j, k));
    };
    if (stacked) {
      for_each_stacked_part(x, add);
    } else {
      for (Index j = 0; j < count(x); ++j) add(j, x[j]);
    }
    sums.col(k) = sum;
  }
  return sums;
}

Matrix cross_products(const std::vector<Column>& a, const std::vector<Column>& b,
                      const Vector& weights, bool symmetric) {
  Matrix sums = Matrix::Zero(count(a), count(b));
  if (sums.size() == 0) return sums;
  if (a[0].rows != nullptr || b[0].rows != nullptr || count(b) <= 4) {
    Vector weighted(weights.size());
    for (Index j = 0; j < count(b); ++j) {
      checkpoint();
      weighted.setZero();
      b[j].add_to(weighted, 1, weights);
      for (Index i = symmetric ? j : 0; i < count(a); ++i) sums(i, j) = a[i].dot(weighted);
    }
  } else {
    // Formed as the transpose, so that the longer list is read in place.
    constexpr Index kHeight = 256;
    Matrix transposed = Matrix::Zero(count(b), count(a));
    const Index parts = (weights.size() + kHeight - 1) / kHeight;
    const Index step = (weights.size() + parts - 1) / parts;
    Matrix left(step, count(b));
    Matrix right(step, count(a));
    for (Index top = 0; top < weights.size(); top += step) {
      const Index height = std::min(step, weights.size() - top);
      for (Index j = 0; j < count(b); ++j) {
        left.col(j).head(height) =
            Vector::Map(b[j].values + top, height).cwiseProduct(weights.segment(top, height));
      }
      for (Index i = 0; i < count(a); ++i) {
        right.col(i).head(height) = Vector::Map(a[i].values + top, height);
      }
      add_product(transposed, view(left.topRows(height).transpose()), view(right.topRows(height)),
                  symmetric ? Part::kLower : Part::kFull);
    }
    if (symmetric) {
      sums.swap(transposed);
    } else {
      sums = transposed.transpose();
    }
  }
  if (symmetric) mirror(sums);
  return sums;
}

std::shared_ptr<const Columns> cached_columns(const Design& design) {
  return std::make_shared<CachedColumns>(design);
}

std::shared_ptr<const Columns> stacked_columns(std::shared_ptr<const Columns> columns, Index rows,
                                               Index copies) {
  return std::make_shared<StackedColumns>(std::move(columns), rows, copies);
}

}  // namespace multipen
