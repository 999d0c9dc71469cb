// Cox's partial likelihood, with Efron's rule for ties, strata and delayed entry.
#pragma once

#include "model/loss.hpp"

namespace multipen {

// `y` is one target with the columns entry, exit, event (0 or 1) and stratum. A row is at risk at
// the times after its entry, up to and including its exit.
//
// The partial likelihood does not change when a constant is added to η. The training loss
// therefore adds a square that holds the mean η of the events at zero, and the design must have an
// intercept, which takes that square to zero and moves no other coefficient.
//
// A fold is scored by the deviance of its training and held-out rows together, less that of the
// training rows, for each unit of held-out weight.
std::shared_ptr<Response> cox_response(Matrix y);

}  // namespace multipen
