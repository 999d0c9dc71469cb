#pragma once

#include "design/design.hpp"
#include "design/sparse_lines.hpp"

namespace multipen {

ColumnStatistics column_statistics(const SparseView& x, const VectorIn& weights);

// The design with columns x * factor, which it copies.
std::shared_ptr<Design> sparse_design(const SparseView& x, const Vector& factor, bool intercept);

}  // namespace multipen
