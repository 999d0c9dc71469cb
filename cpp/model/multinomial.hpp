// The symmetric multinomial model: each class has a linear predictor, and their softmax gives the
// probabilities.
#pragma once

#include "model/loss.hpp"

namespace multipen {

// `y` is one column, with each row's class from 0 to n_classes - 1.
//
// The loss does not change when one vector is added to every class's η. Its `curvature` is the same
// for all classes of a row, so that they can share a factorisation: it is the mean eigenvalue of
// the row's Hessian, apart from the zero in that direction.
std::shared_ptr<Response> multinomial_response(Matrix y, Index n_classes);

}  // namespace multipen
