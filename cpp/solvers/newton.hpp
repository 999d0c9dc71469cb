// The one reweighting loop. It minimises
//
//   D(η) / 2 + penalty(θ),   η = offset + Xθ,
//
// by damped Newton steps. The loop expands the loss, and halves any step that raises the objective.
// A subproblem minimises the expansion plus the penalty, and measures how far the fit is from the
// minimum; the loop stops when that is close enough.
#pragma once

#include <optional>

#include "model/loss.hpp"

namespace multipen {

// A fit. The state is the subproblem's own record of θ: it is linear in θ, and zero when θ is.
struct Estimate {
  Vector state;
  Vector eta;
};

// The fit that a step starts from.
struct NewtonPoint {
  const Estimate& fit;
  std::shared_ptr<const Expansion> expansion;
  double objective;
  // The objective at θ = 0.
  double null_objective;
  Index round;
  // Whether the step that led here had to be shortened.
  bool damped;
};

struct NewtonStep {
  Estimate fit;
  // The distance of the objective from its minimum, relative to the objective.
  double gap;
  // Whether `fit` is the answer.
  bool done;
};

class Subproblem {
 public:
  virtual ~Subproblem() = default;
  virtual double penalty(const Vector& state) const = 0;
  // Nothing, if the fit is not determined to working precision.
  virtual std::optional<NewtonStep> step(const NewtonPoint& point) = 0;
};

// A start that is worse than θ = 0 is replaced by that. Returns the last step.
std::optional<NewtonStep> minimise_by_newton(const Loss& loss, const Vector& offset,
                                             double null_objective, Subproblem& subproblem,
                                             Estimate start);

}  // namespace multipen
