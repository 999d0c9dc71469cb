#pragma once

#include "design/design.hpp"
#include "design/spline_basis.hpp"

namespace multipen {

// An intercept, then the basis of terms[j] at column sources[j] of `x`, which must outlive the
// design. Bases are evaluated block by block, and each has four non-zeros in a row.
std::shared_ptr<Design> additive_design(const View<double>& x, std::vector<Basis> terms,
                                        Indices sources);

}  // namespace multipen
