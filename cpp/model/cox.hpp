// Cox's partial likelihood, with Efron's rule for ties, strata and delayed entry.
#pragma once

#include "model/loss.hpp"

namespace multipen {

// `y` is one target with the columns entry, exit, event (0 or 1) and stratum. A row is at risk at
// the times after its entry, up to and including its exit.
//
// The partial likelihood does not change when a constant is added to η. The design must have an
// intercept, and the training loss's Hessian has a term of rank one added along it. That makes each
// step unique and changes no other coefficient's. The intercept itself is arbitrary.
//
// A fold is scored by the deviance of its training and held-out rows together, less that of the
// training rows, for each unit of held-out weight.
std::shared_ptr<Response> cox_response(Matrix y);

// The log of the baseline hazard's jump at each distinct event time, in order of stratum and time.
Vector cox_log_hazards(const Matrix& y, const Vector& eta, const Vector& weights);

}  // namespace multipen
