#include "design/dense_design.hpp"

#include <cstdlib>

#include "linalg/lines.hpp"
#include "runtime/parallel.hpp"

namespace multipen {
namespace {

template <typename T>
bool is_row_major(const View<T>& x) {
  return std::abs(x.colStride()) < std::abs(x.rowStride());
}

bool is_consecutive(const Indices& items) {
  for (Index i = 1; i < count(items); ++i) {
    if (items[i] != items[0] + i) return false;
  }
  return true;
}

// Products with up to this many vectors read x in place. So many of their entries stay in the
// cache.
constexpr Index kFewVectors = 12;
constexpr Index kCachedEntries = 4096;
// Shorter lines are not worth a loop of their own.
constexpr Index kShortestLine = 16;

// Rows of a row-major array, or columns of a column-major one, less the centres.
template <typename T, bool kAreRows>
struct CentredLines {
  template <int kSize>
  Lanes<kSize> at(int line, Index i) const {
    if constexpr (kAreRows) return x.template at<kSize>(line, i) - Lanes<kSize>::Map(centres + i);
    return x.template at<kSize>(line, i) - own_centres[line];
  }

  PlainLines<T> x;
  const double* centres;
  std::array<double, kLinesAtOnce> own_centres;
};

// sums += (x - centres) v, or the same with the transpose.
template <bool kAreRows, typename T>
void add_centred_product(const View<T>& x, const double* centres, Side side, const MatrixIn& v,
                         Eigen::Ref<Matrix> sums) {
  const Index length = kAreRows ? x.cols() : x.rows();
  const Index stride = kAreRows ? x.rowStride() : x.colStride();
  const Index step = kCachedEntries / std::min<Index>(v.cols(), kVectorsAtOnce);
  for (Index first = 0; first < length; first += step) {
    checkpoint();
    const Index size = std::min(step, length - first);
    const auto lines_of = [&](const LineSet& set) {
      const auto start_of = [&](Index line) { return x.data() + (line * stride) + first; };
      CentredLines<T, kAreRows> lines{{set, start_of}, kAreRows ? centres + first : nullptr, {}};
      for (int a = 0; !kAreRows && a < kLinesAtOnce; ++a) lines.own_centres[a] = centres[set[a]];
      return lines;
    };
    if (kAreRows == (side == Side::kPlain)) {
      add_line_dots(lines_of, v.middleRows(first, size), sums);
    } else {
      add_line_multiples(lines_of, v, sums.middleRows(first, size));
    }
  }
}

template <typename T>
class DenseDesign final : public Design {
 public:
  DenseDesign(const View<T>& x, Vector centre, Vector factor, bool intercept)
      : Design(x.rows(), x.cols() + static_cast<Index>(intercept)),
        x_(x),
        centre_(std::move(centre)),
        factor_(std::move(factor)),
        shift_(static_cast<Index>(intercept)) {}

  View<double> block(const Indices& rows, const Indices& cols, Matrix& buffer) const override {
    if (!is_row_major(x_) || count(cols) < 8) {
      buffer.resize(count(rows), count(cols));
      const bool run = x_.rowStride() == 1 && !rows.empty() && is_consecutive(rows);
      for (Index j = 0; j < count(cols); ++j) fill_column(rows, run, cols[j], buffer.col(j).data());
      return view(buffer);
    }
    buffer.resize(count(cols), count(rows));
    const bool run = x_.colStride() == 1 && is_consecutive(cols);
    for (Index i = 0; i < count(rows); ++i) fill_row(rows[i], cols, run, buffer.col(i).data());
    return view(buffer.transpose());
  }

 private:
  bool rows_share_lines() const override { return !is_row_major(x_); }

  void add_patch_product(Patch patch, Side side, const Matrix& v, Matrix& sums,
                         Matrix& buffer) const override {
    const bool by_rows = is_row_major(x_);
    const Index ones = patch.left < shift_ ? 1 : 0;
    const Index width = patch.width - ones;
    if (v.cols() > kFewVectors || (by_rows ? x_.colStride() : x_.rowStride()) != 1 ||
        (by_rows ? width : patch.height) < kShortestLine || width * v.cols() == 0) {
      Design::add_patch_product(patch, side, v, sums, buffer);
      return;
    }
    const Index left = patch.left + ones;
    const View<T> x = view(x_.block(patch.top, left - shift_, patch.height, width));
    const double* centres = &centre_[left - shift_];
    const auto factors = factor_.segment(left - shift_, width).asDiagonal();
    const auto add = by_rows ? add_centred_product<true, T> : add_centred_product<false, T>;
    if (side == Side::kPlain) {
      auto own = sums.middleRows(patch.top, patch.height);
      buffer = factors * v.middleRows(left, width);
      add(x, centres, side, buffer, own);
      for (Index k = 0; ones == 1 && k < v.cols(); ++k) own.col(k).array() += v(0, k);
    } else {
      const auto own = v.middleRows(patch.top, patch.height);
      buffer.setZero(width, v.cols());
      add(x, centres, side, own, buffer);
      sums.middleRows(left, width) += factors * buffer;
      for (Index k = 0; ones == 1 && k < v.cols(); ++k) sums(0, k) += own.col(k).sum();
    }
  }

  void fill_column(const Indices& rows, bool run, Index col, double* out) const {
    const Index size = count(rows);
    if (col < shift_) {
      std::fill_n(out, size, 1.0);
      return;
    }
    const T* source = x_.data() + ((col - shift_) * x_.colStride());
    const double centre = centre_[col - shift_];
    const double factor = factor_[col - shift_];
    if (run) {
      source += rows[0];
      for (Index i = 0; i < size; ++i) out[i] = (source[i] - centre) * factor;
    } else {
      for (Index i = 0; i < size; ++i)
        out[i] = (source[rows[i] * x_.rowStride()] - centre) * factor;
    }
  }

  void fill_row(Index row, const Indices& cols, bool run, double* out) const {
    const T* source = x_.data() + (row * x_.rowStride());
    if (run) {
      const Index ones = cols[0] < shift_ ? 1 : 0;
      const Index first = cols[0] + ones - shift_;
      const Index size = count(cols) - ones;
      out[0] = 1;
      Eigen::ArrayXd::Map(out + ones, size) =
          (Eigen::ArrayX<T>::Map(source + first, size).template cast<double>() -
           centre_.segment(first, size).array()) *
          factor_.segment(first, size).array();
      return;
    }
    for (Index k = 0; k < count(cols); ++k) {
      const Index j = cols[k] - shift_;
      out[k] = j < 0 ? 1.0 : (source[j * x_.colStride()] - centre_[j]) * factor_[j];
    }
  }

  View<T> x_;
  Vector centre_;
  Vector factor_;
  Index shift_;
};

// Adds the weighted sums of x - origin and of its square, over a block, to the columns of `sums`.
template <typename T, typename Step>
void add_powers(const View<T>& x, Step step, const double* weights, const double* origin,
                Eigen::Ref<Matrix> sums) {
  double* first = sums.col(0).data();
  double* second = sums.col(1).data();
  if (is_row_major(x)) {
    for (Index i = 0; i < x.rows(); ++i) {
      const T* row = x.data() + (i * x.rowStride());
      const double w = weights[i];
#pragma omp simd
      for (Index j = 0; j < x.cols(); ++j) {
        const double d = row[j * step] - origin[j];
        first[j] += w * d;
        second[j] += w * d * d;
      }
    }
    return;
  }
  for (Index j = 0; j < x.cols(); ++j) {
    const T* column = x.data() + (j * x.colStride());
    double a = 0;
    double b = 0;
#pragma omp simd reduction(+ : a, b)
    for (Index i = 0; i < x.rows(); ++i) {
      const double d = column[i * step] - origin[j];
      a += weights[i] * d;
      b += weights[i] * d * d;
    }
    first[j] += a;
    second[j] += b;
  }
}

}  // namespace

template <typename T>
ColumnStatistics column_statistics(const View<T>& x, const VectorIn& weights) {
  const Vector origin = x.row(heaviest_row(weights)).template cast<double>();
  const bool by_rows = x.rows() >= x.cols();
  const Index length = std::max(x.rows(), x.cols());
  const Index parts = std::clamp<Index>(x.size() / 1000000, 1, 8);
  std::vector<Matrix> partial(by_rows ? parts : 1, Matrix::Zero(x.cols(), 2));
  parallel_for(parts, [&](Index part) {
    const Index first = length * part / parts;
    const Index size = (length * (part + 1) / parts) - first;
    const auto [top, left, height, width] =
        by_rows ? Patch{first, 0, size, x.cols()} : Patch{0, first, x.rows(), size};
    const View<T> some = view(x.block(top, left, height, width));
    auto sums = partial[by_rows ? part : 0].middleRows(left, width);
    const Index step = is_row_major(x) ? x.colStride() : x.rowStride();
    if (step == 1) {
      add_powers(some, std::integral_constant<Index, 1>(), weights.data() + top,
                 origin.data() + left, sums);
    } else {
      add_powers(some, step, weights.data() + top, origin.data() + left, sums);
    }
  });
  for (Index part = 1; part < count(partial); ++part) partial[0] += partial[part];
  const Matrix means = partial[0] / weights.sum();
  return {origin + means.col(0), means.col(1) - means.col(0).cwiseAbs2()};
}

template <typename T>
std::shared_ptr<Design> dense_design(const View<T>& x, Vector centre, Vector factor,
                                     bool intercept) {
  return std::make_shared<DenseDesign<T>>(x, std::move(centre), std::move(factor), intercept);
}

template ColumnStatistics column_statistics(const View<float>&, const VectorIn&);
template ColumnStatistics column_statistics(const View<double>&, const VectorIn&);
template std::shared_ptr<Design> dense_design(const View<float>&, Vector, Vector, bool);
template std::shared_ptr<Design> dense_design(const View<double>&, Vector, Vector, bool);

}  // namespace multipen
