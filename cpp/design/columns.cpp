#include "design/columns.hpp"

#include <algorithm>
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
    for (Index j = 0; j < count(cols); ++j) {
      fetched[j].top = cols[j] % copies_ * rows_;
      fetched[j].source = sources[j];
    }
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

}  // namespace

std::shared_ptr<const Columns> cached_columns(const Design& design) {
  return std::make_shared<CachedColumns>(design);
}

std::shared_ptr<const Columns> stacked_columns(std::shared_ptr<const Columns> columns, Index rows,
                                               Index copies) {
  return std::make_shared<StackedColumns>(std::move(columns), rows, copies);
}

}  // namespace multipen
