// What is solved, apart from the data: the penalty, and how closely to solve for it.
#pragma once

#include "model/penalty.hpp"

namespace multipen {

struct Model {
  Penalty penalty;
  // Whether the design's first column is one.
  bool intercept = true;
  // Penalized coefficients are clipped to this size after the fit.
  double max_coef = kInfinity;
  // The duality gap at which iterative solvers stop, relative to the objective.
  double tol = 1e-6;
  Index max_iter = 1000;
  // The rounding error in the Gram matrix of unpenalized columns, relative to the intercept's.
  double gram_noise = 0;
};

}  // namespace multipen
