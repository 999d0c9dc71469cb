// Newton steps for any loss under a quadratic penalty: each is one weighted least-squares fit by
// the smoother. Its weights W are the loss's curvature at some earlier η, and are renewed only when
// that would save more steps than a new factorisation costs. The steps stop when the last one
// moved η by a negligible amount.
#pragma once

#include "solvers/acceleration.hpp"
#include "solvers/quadratic/smoother.hpp"

namespace multipen {

class Reweighting final : private Subproblem {
 public:
  // The first three must outlive this. The first fit starts at the η `start`.
  Reweighting(Smoother& smoother, const Loss& loss, const Vector& offset, const Vector& start);

  // Starts from the last fit. `tol` bounds the last squared step, relative to the objective.
  std::optional<NewtonStep> solve(const Vector& lambdas, double tol);
  // Expands the loss at `eta`, and factors the smoother with that curvature.
  bool refactor_at(const Vector& eta);
  const Expansion& expansion() const { return *expansion_; }
  // The smoother solves with W where the Hessian H belongs. Given X times such solutions, this
  // returns the states to add to them: (X'HX + S)^-1 X'(W - H) moves.
  Matrix correction(const Matrix& moves, double accuracy);

 private:
  double penalty(const Vector& state) const override { return smoother_.penalty(state)[0] / 2; }
  std::optional<NewtonStep> step(const NewtonPoint& point) override;
  void restart(const Vector& eta);
  bool renew();
  bool renewal_pays() const;
  // (X'HX + S)^-1 X'u, by conjugate gradients that the smoother preconditions.
  Vector solve_by_smoother(const Vector& u, double accuracy);
  // (W - H) move
  Vector excess(const Vector& move) const;
  // The full step from eta_. It also records the step's size.
  Estimate full_step();

  Smoother& smoother_;
  const Loss& loss_;
  const Vector& offset_;
  std::unique_ptr<PredictorBlocks> blocks_;
  double null_objective_;

  Vector lambdas_;
  double tol_ = 0;
  // The last point that a step started from.
  Vector eta_;
  std::shared_ptr<const Expansion> expansion_;
  double objective_;
  Vector weights_;         // empty after a restart
  Index stale_steps_ = 0;  // since they were renewed
  Acceleration acceleration_;
  // The squared sizes of the last two steps since the weights were renewed, relative to the
  // objective.
  double last_step_ = kInfinity;
  double step_before_ = kInfinity;
};

}  // namespace multipen
