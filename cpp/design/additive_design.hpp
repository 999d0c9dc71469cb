#pragma once

#include <optional>

#include "design/design.hpp"
#include "design/spline_basis.hpp"

namespace multipen {

// A basis at one column of x. With an `outer` basis at another column, the raw basis is every
// product of the two, the outer varying slowest, and the transform of `basis` acts on that.
struct DesignTerm {
  Basis basis;
  Index source;
  std::optional<Basis> outer;
  Index outer_source;
};

// An intercept, then each term's columns. `x` must outlive the design. Bases are evaluated block by
// block. A row of one is a band of four adjacent non-zeros, or several bands for a product.
std::shared_ptr<Design> additive_design(const View<double>& x, std::vector<DesignTerm> terms);

}  // namespace multipen
