// Anderson's acceleration of steps that are taken with a stale Hessian. Such steps are nearly
// linear in the point that they start from, so a mixture of the last few can all but cancel.
#pragma once

#include <deque>

#include "solvers/newton.hpp"

namespace multipen {

class Acceleration {
 public:
  // Call when the rule for a step changes.
  void forget() { steps_.clear(); }
  // Records a step that ended at `end`, and whose size in some fixed norm is the length of `move`.
  // Returns the mixture of the recorded ends whose step would be the least.
  Estimate mix(Estimate end, Vector move);

 private:
  struct Step {
    Estimate end;
    Vector move;
  };

  std::deque<Step> steps_;
  Matrix products_;  // of their moves
};

}  // namespace multipen
