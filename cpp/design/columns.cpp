#include "design/columns.hpp"

#include <algorithm>
#include <array>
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

// Dense columns are taken four at a time, which shares the loads and stores of what they meet. If
// they belong to several predictors they are taken in strips of rows, so that a column which
// several of them use is read from memory only once.
constexpr Index kAtOnce = 4;
constexpr Index kStripRows = 512;
using Quartet = std::array<const double*, kAtOnce>;

bool are_dense(const std::vector<Column>& x) { return !x.empty() && x[0].rows == nullptr; }

// Calls visit(positions, n_used, entries, top, size) for quartets of the `listed` columns that lie
// in the same rows of η. A quartet is filled up with copies of its last column.
template <typename Visit>
void for_each_quartet(const std::vector<Column>& x, Indices listed, bool in_strips, Visit visit) {
  if (listed.empty()) return;
  const auto higher = [&](Index a, Index b) { return x[a].top < x[b].top; };
  if (!std::is_sorted(listed.begin(), listed.end(), higher)) {
    std::stable_sort(listed.begin(), listed.end(), higher);
  }
  const Index n = x[0].size;
  const Index step = in_strips ? kStripRows : n;
  for (Index first = 0; first < n; first += step) {
    for (Index k = 0; k < count(listed);) {
      const Index top = x[listed[k]].top;
      Index used = 1;
      while (used < kAtOnce && k + used < count(listed) && x[listed[k + used]].top == top) ++used;
      Quartet entries{};
      for (Index i = 0; i < kAtOnce; ++i)
        entries[i] = x[listed[k + std::min(i, used - 1)]].values + first;
      visit(&listed[k], used, entries, top + first, std::min(step, n - first));
      k += used;
    }
  }
}

// The products of a quartet with `kWidth` vectors, which start at v and lie `stride` apart.
template <int kWidth>
Eigen::Matrix<double, kAtOnce, kWidth> quartet_products(const Quartet& x, const double* v,
                                                        Index stride, Index size) {
  constexpr int kLanes = Eigen::internal::packet_traits<double>::size;
  using Lanes = Eigen::Array<double, kLanes, 1>;
  std::array<std::array<Lanes, kWidth>, kAtOnce> sums;
  for (auto& row : sums) row.fill(Lanes::Zero());
  Index i = 0;
  for (; i + kLanes <= size; i += kLanes) {
#pragma GCC unroll 4
    for (Index a = 0; a < kAtOnce; ++a) {
#pragma GCC unroll 4
      for (Index b = 0; b < kWidth; ++b)
        sums[a][b] += Lanes::Map(x[a] + i) * Lanes::Map(v + (b * stride) + i);
    }
  }
  Eigen::Matrix<double, kAtOnce, kWidth> products;
  for (Index a = 0; a < kAtOnce; ++a) {
    for (Index b = 0; b < kWidth; ++b) {
      products(a, b) = sums[a][b].sum();
      for (Index rest = i; rest < size; ++rest)
        products(a, b) += x[a][rest] * v[(b * stride) + rest];
    }
  }
  return products;
}

}  // namespace

Matrix correlate_all(const std::vector<Column>& x, const Eigen::Ref<const Matrix>& v) {
  Matrix sums = Matrix::Zero(count(x), v.cols());
  if (!are_dense(x)) {
    for (Index k = 0; k < v.cols(); ++k) {
      for (Index j = 0; j < count(x); ++j) sums(j, k) = x[j].dot(v.col(k));
    }
    return sums;
  }
  const auto visit = [&](const Index* positions, Index used, const Quartet& entries, Index top,
                         Index size) {
    const auto add = [&](const auto& products, Index first) {
      for (Index b = 0; b < products.cols(); ++b) {
        for (Index a = 0; a < used; ++a) sums(positions[a], first + b) += products(a, b);
      }
    };
    Index k = 0;
    if (v.cols() > 1) checkpoint();
    for (; k + 3 <= v.cols(); k += 3)
      add(quartet_products<3>(entries, v.col(k).data() + top, v.outerStride(), size), k);
    for (; k < v.cols(); ++k) add(quartet_products<1>(entries, v.col(k).data() + top, 0, size), k);
  };
  for_each_quartet(x, range(0, count(x)), v.cols() > 1 || x[0].size < v.rows(), visit);
  return sums;
}

Vector correlate(const std::vector<Column>& x, const Vector& v) { return correlate_all(x, v); }

Matrix combine(const std::vector<Column>& x, const Matrix& coefs, Index rows) {
  Matrix sums = Matrix::Zero(rows, coefs.cols());
  const bool stacked = are_dense(x) && x[0].size < rows;
  if (coefs.cols() > 2 && !stacked && are_dense(x)) {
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
    const Indices active = where(count(x), [&](Index j) { return coefs(j, k) != 0; });
    const auto add = [&](const Index* positions, Index used, const Quartet& entries, Index top,
                         Index size) {
      const auto part = [&](Index a) {
        return (a < used ? coefs(positions[a], k) : 0) * Vector::Map(entries[a], size);
      };
      sum.segment(top, size) += (part(0) + part(1)) + (part(2) + part(3));
    };
    if (are_dense(x)) {
      for_each_quartet(x, active, stacked, add);
    } else {
      for (const Index j : active) x[j].add_to(sum, coefs(j, k));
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
