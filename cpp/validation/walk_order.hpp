#pragma once

#include "linalg/types.hpp"

namespace multipen {

// An order for the columns of `lambdas` that starts at large penalties and takes short steps. A
// grid is walked back and forth, a row at a time.
Indices walk_order(const Eigen::Ref<const Matrix>& lambdas);

}  // namespace multipen
