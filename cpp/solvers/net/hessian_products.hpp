#pragma once

#include "design/columns.hpp"
#include "model/loss.hpp"

namespace multipen {

// A'HB, for the Hessian H of a loss. With `symmetric`, the two lists are the same.
Matrix hessian_products(const std::vector<Column>& a, const std::vector<Column>& b,
                        const Expansion& local, bool symmetric);

}  // namespace multipen
