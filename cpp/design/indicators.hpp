// Columns of zeros and ones, held as the list of those that are one in each row.
#pragma once

#include <cstdint>

#include "linalg/types.hpp"

namespace multipen {

// A column of x that makes `size` indicators: of the codes from `first` on, or if there is a
// `mark`, one of that value.
struct IndicatorSource {
  Index source;
  Index size;
  double first;
  double mark = kNaN;
};

class Indicators {
 public:
  // Some of a row's indicators, from the highest number down.
  struct Span {
    const std::int32_t* begin() const { return first; }
    const std::int32_t* end() const { return last; }

    const std::int32_t* first;
    const std::int32_t* last;
  };

  // The indicators are numbered in the order of their sources.
  Indicators(const View<double>& x, const std::vector<IndicatorSource>& sources);

  Index size() const { return size_; }
  Index n_ones() const { return count(ones_); }
  Span of_row(Index i) const { return {ones_.data() + starts_[i], ones_.data() + starts_[i + 1]}; }

  // values += Z coefs, on these rows.
  void add_times(const Indices& rows, const Matrix& coefs, Eigen::Ref<Matrix> values) const;
  // sums += Z' values
  void add_transposed(const Indices& rows, const Eigen::Ref<const Matrix>& values,
                      Matrix& sums) const;

 private:
  Index size_ = 0;
  Indices starts_;
  std::vector<std::int32_t> ones_;
};

}  // namespace multipen
