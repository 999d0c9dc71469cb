// The elastic net of any loss, restricted to a list of watched columns.
//
// Each Newton step takes the exact gradient and duality gap from the rows, and the steps stop when
// that gap is at most `tol` times the objective. A step minimises a quadratic model on the few
// columns that are non-zero or about to be, the slots. Their Hessian is kept from point to point,
// and is renewed only when the curvature has moved far or progress slows.
#pragma once

#include "solvers/net/column_solver.hpp"
#include "solvers/net/gram_solver.hpp"
#include "solvers/net/net_fold.hpp"
#include "solvers/newton.hpp"

namespace multipen {

class WorkingSet final : private Subproblem {
 public:
  WorkingSet(const Model& model, const Rows& rows, const Columns& columns, Index target,
             const Weights& train);

  const Indices& watched() const { return watched_; }
  bool watches(Index col) const { return position_[col] >= 0; }
  void watch(const Indices& cols);
  // Watches only `cols`, the slots and the unpenalized columns.
  void watch_only(const Indices& cols);

  NetSolution solve(const Vector& lambdas, const NetSolution& start, double tol);
  // The weighted residual that certifies the last solution.
  const Vector& residual() const { return residual_; }
  // The training loss at the last solution.
  const Expansion& expansion() const { return *expansion_; }
  // A solver on the exact Hessian at the last solution, and the support's slots.
  std::pair<NetSolver*, Indices> hessian(const Indices& support);

 private:
  double penalty(const Vector& state) const override { return penalty_.value(state); }
  std::optional<NewtonStep> step(const NewtonPoint& point) override;
  // Takes a Newton step on the free columns, which leaves residual_ orthogonal to them. Returns the
  // decrease that the step promises.
  double settle_free(Estimate& fit);
  Estimate estimate(Vector theta) const;
  // Gives slots to `needed`, and returns a solver for the slots.
  NetSolver& prepare(const Indices& needed, bool renew);
  Indices candidates(const Vector& theta, const Vector& c) const;

  const Model& model_;
  const Rows& rows_;
  const Columns& columns_;
  Vector shares_;  // for each entry of η
  std::unique_ptr<Loss> loss_;
  bool least_squares_;
  double magnitude_;
  double null_objective_;

  Indices watched_;
  Indices position_;  // of each design column among the watched, or -1
  std::vector<Column> watched_columns_;
  Vector norms_;  // by design column; negative until known

  // The solve that is under way.
  Vector lambdas_;
  LocalPenalty penalty_;
  double tol_ = 0;
  Index budget_ = 0;
  double last_gap_ = kInfinity;

  std::shared_ptr<const Expansion> expansion_;
  Vector residual_;
  Indices free_;
  std::shared_ptr<const Expansion> free_expansion_;
  Cholesky free_factor_;

  Indices slots_;
  Indices slot_of_;
  std::shared_ptr<const Expansion> slot_expansion_;
  Index stale_steps_ = 0;  // since slot_expansion_ was taken
  Matrix gram_;
  bool has_gram_ = false;
  GramSolver gram_solver_;
  ColumnSolver column_solver_;
};

}  // namespace multipen
