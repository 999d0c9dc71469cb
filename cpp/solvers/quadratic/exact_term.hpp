// A cubic smoothing spline with a knot at every distinct value of one column.
#pragma once

#include "solvers/quadratic/smoother.hpp"

namespace multipen {

struct ExactTerm {
  Vector knots;     // increasing, from 0 to 1
  Indices knot_of;  // for each row
  Index group = 0;

  // The reproducing kernel of the roughness penalty, between the rows.
  Matrix kernel() const;
  // The values, then the slopes, at the knots of  slope * u + sum_i alpha_i R(u_i, u).
  Vector curve(const Vector& alpha, double slope) const;
  // Sums `values` over the rows at each knot.
  Vector gather(const Eigen::Ref<const Vector>& values) const;
};

// In both forms below, the model is the design plus the terms. Its coefficients are the design's,
// then each term's values and slopes at its knots.

// The kernel form: an n x n factorisation, and one n x n kernel for each group.
MakeSmoother kernel_smoother(std::shared_ptr<const Model> model,
                             std::shared_ptr<const Design> design, std::vector<ExactTerm> terms);

// Backfitting, accelerated by conjugate gradients, in time and memory linear in n. Leverages and
// determinants are available only for one term and an intercept.
MakeSmoother backfit_smoother(std::shared_ptr<const Model> model,
                              std::shared_ptr<const Design> design, std::vector<ExactTerm> terms);

}  // namespace multipen
