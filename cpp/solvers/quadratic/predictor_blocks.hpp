// Solves with X'HX + S where a row has several linear predictors, which sum to zero. Conjugate
// gradients are preconditioned by each predictor's own block of that matrix, so that they take
// about as many iterations for many predictors as for few. Right-hand sides and solutions hold the
// predictors end to end.
#pragma once

#include "solvers/quadratic/normal_equations.hpp"

namespace multipen {

class PredictorBlocks {
 public:
  // Nothing, if the blocks would take too much memory. Both arguments must outlive the result.
  static std::unique_ptr<PredictorBlocks> make(const Model& model, const Design& design,
                                               Index copies);
  PredictorBlocks(const Model& model, const Design& design, Index copies);

  // Forms the blocks anew if they are stale, once the iterations since the last time have cost as
  // much. Returns whether there are any.
  bool prepare(const Expansion& local, const Vector& lambdas);
  // Counts iterations that were made without the blocks.
  void charge(Index iterations) { iterations_ += iterations; }
  // (X'HX + S)^-1 X'u
  Vector solve(const Expansion& local, const Vector& u, double accuracy, Index max_iterations);

 private:
  void form(const Expansion& local);
  Matrix apart(const Vector& stacked) const;
  Vector precondition(const Vector& residual) const;

  const Design& design_;
  std::vector<Gram> grams_;
  std::vector<NormalEquations> equations_;
  Vector formed_at_;  // the expansion's bound
  Vector lambdas_;
  Index iterations_ = 0;
};

}  // namespace multipen
