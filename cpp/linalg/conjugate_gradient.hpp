#pragma once

#include "linalg/types.hpp"
#include "runtime/parallel.hpp"

namespace multipen {

struct Iterate {
  Vector solution;
  Vector residual;
  Index iterations = 0;
  bool converged = false;
};

// Solves H x = b until the preconditioned residual has shrunk by `accuracy`.
// `precondition(r)` returns M^-1 r, which it may follow with anything else that is linear in r;
// those entries are carried through the recurrences, and `apply` (H times a direction) sees them.
template <typename Apply, typename Precondition>
Iterate conjugate_gradient(const Vector& b, Apply apply, Precondition precondition, double accuracy,
                           Index max_iterations) {
  Vector direction = precondition(b);
  Iterate state{Vector::Zero(direction.size()), b};
  double size = b.dot(direction.head(b.size()));
  const double target = accuracy * accuracy * size;
  while (size > target && state.iterations < max_iterations) {
    checkpoint();
    const Vector image = apply(direction);
    const double curvature = image.dot(direction.head(b.size()));
    if (!(curvature > 0)) break;
    state.solution += size / curvature * direction;
    state.residual -= size / curvature * image;
    ++state.iterations;
    if (state.residual.squaredNorm() <= 1e-28 * b.squaredNorm()) {
      size = 0;
      break;
    }
    const Vector next = precondition(state.residual);
    const double next_size = state.residual.dot(next.head(b.size()));
    direction = next + next_size / size * direction;
    size = next_size;
  }
  state.converged = size <= target;
  return state;
}

}  // namespace multipen
