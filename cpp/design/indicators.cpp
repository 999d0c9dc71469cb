#include "design/indicators.hpp"

#include <cmath>

#include "runtime/parallel.hpp"

namespace multipen {

Indicators::Indicators(const View<double>& x, const std::vector<IndicatorSource>& sources) {
  if (sources.empty()) return;
  Index n_coded = 0;
  for (const IndicatorSource& column : sources) {
    size_ += column.size;
    n_coded += static_cast<Index>(std::isnan(column.mark));
  }
  ones_.reserve(n_coded * x.rows());
  starts_.assign(x.rows() + 1, 0);
  for (Index i = 0; i < x.rows(); ++i) {
    if (i % 4096 == 0) checkpoint();
    Index first = size_;
    for (auto column = sources.rbegin(); column != sources.rend(); ++column) {
      first -= column->size;
      const double value = x(i, column->source);
      if (value == column->mark) {
        ones_.push_back(static_cast<std::int32_t>(first));
      } else if (std::isnan(column->mark) && value >= column->first) {
        ones_.push_back(
            static_cast<std::int32_t>(first + static_cast<Index>(value - column->first)));
      }
    }
    starts_[i + 1] = n_ones();
  }
}

void Indicators::add_times(const Indices& rows, const Matrix& coefs,
                           Eigen::Ref<Matrix> values) const {
  for (Index c = 0; size_ > 0 && c < coefs.cols(); ++c) {
    const double* coef = coefs.col(c).data();
    for (Index i = 0; i < count(rows); ++i) {
      double sum = 0;
      for (const std::int32_t j : of_row(rows[i])) sum += coef[j];
      values(i, c) += sum;
    }
  }
}

void Indicators::add_transposed(const Indices& rows, const Eigen::Ref<const Matrix>& values,
                                Matrix& sums) const {
  for (Index c = 0; size_ > 0 && c < values.cols(); ++c) {
    double* sum = sums.col(c).data();
    for (Index i = 0; i < count(rows); ++i) {
      const double value = values(i, c);
      for (const std::int32_t j : of_row(rows[i])) sum[j] += value;
    }
  }
}

}  // namespace multipen
