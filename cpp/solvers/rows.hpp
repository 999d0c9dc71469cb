// The data that folds are cut from.
#pragma once

#include "design/design.hpp"
#include "model/loss.hpp"

namespace multipen {

// Some rows. A row that is listed twice counts twice.
struct RowSet {
  Indices rows;
  // The part of each listed row's weight that is in the set; empty if it is all of it.
  Vector portions;
};

struct Split {
  RowSet train;
  RowSet validation;
};

struct Rows {
  std::shared_ptr<const Design> design;
  std::shared_ptr<const Response> response;
  Vector weights;
  Vector offset;  // zero for least squares, whose offset is taken off y
  Vector start;   // the η that reweighting starts from

  // A weight for every row, which is zero outside the set.
  Vector weights_in(const RowSet& set) const {
    Vector inside = Vector::Zero(weights.size());
    for (Index k = 0; k < count(set.rows); ++k) {
      inside[set.rows[k]] +=
          weights[set.rows[k]] * (set.portions.size() == 0 ? 1 : set.portions[k]);
    }
    return inside;
  }
};

}  // namespace multipen
