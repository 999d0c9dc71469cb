#include "design/dense_design.hpp"

#include <cstdlib>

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
ColumnStatistics column_statistics(const View<T>& x, const Vector& weights) {
  // Sums are taken about the heaviest row, which lies within sqrt(n) deviations of the mean.
  Index heaviest = 0;
  weights.maxCoeff(&heaviest);
  const Vector origin = x.row(heaviest).template cast<double>();
  const Index parts = std::clamp<Index>(x.size() / 1000000, 1, std::min<Index>(8, x.rows()));
  std::vector<Matrix> partial(parts, Matrix::Zero(x.cols(), 2));
  parallel_for(parts, [&](Index part) {
    const Index top = x.rows() * part / parts;
    const View<T> some = view(x.middleRows(top, (x.rows() * (part + 1) / parts) - top));
    const Index step = is_row_major(x) ? x.colStride() : x.rowStride();
    if (step == 1) {
      add_powers(some, std::integral_constant<Index, 1>(), &weights[top], origin.data(),
                 partial[part]);
    } else {
      add_powers(some, step, &weights[top], origin.data(), partial[part]);
    }
  });
  for (Index part = 1; part < parts; ++part) partial[0] += partial[part];
  const Matrix means = partial[0] / weights.sum();
  return {origin + means.col(0), means.col(1) - means.col(0).cwiseAbs2()};
}

template <typename T>
std::shared_ptr<Design> dense_design(const View<T>& x, Vector centre, Vector factor,
                                     bool intercept) {
  return std::make_shared<DenseDesign<T>>(x, std::move(centre), std::move(factor), intercept);
}

template ColumnStatistics column_statistics(const View<float>&, const Vector&);
template ColumnStatistics column_statistics(const View<double>&, const Vector&);
template std::shared_ptr<Design> dense_design(const View<float>&, Vector, Vector, bool);
template std::shared_ptr<Design> dense_design(const View<double>&, Vector, Vector, bool);

}  // namespace multipen
