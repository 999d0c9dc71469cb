#pragma once

#include "design/design.hpp"

namespace multipen {

template <typename T>
ColumnStatistics column_statistics(const View<T>& x, const VectorIn& weights);

// The design with columns (x - centre) * factor. It reads `x` in place, which must outlive it.
template <typename T>
std::shared_ptr<Design> dense_design(const View<T>& x, Vector centre, Vector factor,
                                     bool intercept);

}  // namespace multipen
