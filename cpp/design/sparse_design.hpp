#pragma once

#include <Eigen/SparseCore>

#include "design/design.hpp"

namespace multipen {

using SparseMatrix = Eigen::SparseMatrix<double, Eigen::ColMajor, Index>;

// The design whose columns are those of `x`, as they stand. Row indices must be sorted.
std::shared_ptr<Design> sparse_design(SparseMatrix x);

}  // namespace multipen
