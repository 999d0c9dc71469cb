// The design of a table whose columns are numbers, categories and splines. No part is stored as a
// matrix, and the work for a row grows with its non-zeros, not with the number of columns.
#pragma once

#include <variant>

#include "design/bands.hpp"
#include "design/design.hpp"

namespace multipen {

// The one column (x - centre) * factor.
struct NumberTerm {
  Index source;
  double centre;
  double factor;
};

// An indicator of each code from `first_code` on, times its scale. Lower codes have none.
struct CategoryTerm {
  Index source;
  Index first_code;
  Vector scales;
};

using DesignTerm = std::variant<NumberTerm, CategoryTerm, SplineTerm>;

// Any intercept, then each term's columns. `x` must outlive the design. `n_levels` is zero, or the
// width of the last term, which must then be a category.
std::shared_ptr<Design> table_design(const View<double>& x, std::vector<DesignTerm> terms,
                                     bool intercept, Index n_levels);

}  // namespace multipen
