// What is solved, apart from the data: the penalty, and how closely to solve for it.
#pragma once

#include <memory>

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
  // Each target's share of L1, where they differ; otherwise empty.
  Vector l1_ratios;
};

inline std::shared_ptr<const Model> for_target(const std::shared_ptr<const Model>& model,
                                               Index target) {
  if (model->l1_ratios.size() == 0) return model;
  auto own = std::make_shared<Model>(*model);
  own->penalty = model->penalty.with_l1_ratio(model->l1_ratios[target]);
  return own;
}

}  // namespace multipen
