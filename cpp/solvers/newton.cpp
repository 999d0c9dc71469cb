#include "solvers/newton.hpp"

#include "runtime/parallel.hpp"

namespace multipen {
namespace {

constexpr Index kNewtonRounds = 300;
// A step that still raises the objective after this many halvings is not taken.
constexpr Index kHalvings = 60;
// The rounding error in an objective, relative to the terms that it sums.
constexpr double kObjectiveNoise = 1e-12;

}  // namespace

std::optional<NewtonStep> minimise_by_newton(const Loss& loss, const Vector& offset,
                                             double null_objective, Subproblem& subproblem,
                                             Estimate start) {
  const auto objective = [&](const Estimate& fit) {
    return (loss.deviance(fit.eta) / 2) + subproblem.penalty(fit.state);
  };
  const double noise = kObjectiveNoise * (null_objective + loss.magnitude());
  Estimate accepted{Vector::Zero(start.state.size()), offset};
  Estimate trial = std::move(start);
  double least = null_objective;
  for (Index round = 0;; ++round) {
    checkpoint();
    double value = objective(trial);
    Index halvings = 0;
    for (; !(value <= least + noise) && halvings < kHalvings; ++halvings) {
      trial = round == 0 || halvings + 1 == kHalvings
                  ? accepted
                  : Estimate{(trial.state + accepted.state) / 2, (trial.eta + accepted.eta) / 2};
      value = objective(trial);
    }
    accepted = std::move(trial);
    least = value;
    std::optional<NewtonStep> step = subproblem.step(
        {accepted, loss.expand(accepted.eta), value, null_objective, round, halvings > 0});
    if (!step || step->done) return step;
    if (round == kNewtonRounds) return NewtonStep{std::move(accepted), step->gap, true};
    trial = std::move(step->fit);
  }
}

}  // namespace multipen
