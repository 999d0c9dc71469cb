// The elastic net of any family, restricted to a list of watched columns.
//
// Each round takes the exact gradient and gap from the rows. It then minimises a quadratic model on
// the few columns that are non-zero or about to be, the slots. Their Gram matrix is kept from point
// to point, and for other families than the Gaussian its weights are renewed only when progress
// slows. Steps that raise the objective are halved.
#pragma once

#include "net/column_solver.hpp"
#include "net/gram_solver.hpp"
#include "net/net_fold.hpp"

namespace multipen {

class WorkingSet {
 public:
  WorkingSet(const Model& model, const Rows& rows, const Columns& columns, Index target,
             Vector weights);

  const Indices& watched() const { return watched_; }
  bool watches(Index col) const { return position_[col] >= 0; }
  void watch(const Indices& cols);
  // Watches only `cols`, the slots and the unpenalized columns.
  void watch_only(const Indices& cols);

  NetSolution solve(const Vector& lambdas, const NetSolution& start, double tol);
  // The weighted residual that certifies the last solution.
  const Vector& residual() const { return residual_; }
  const Vector& weights() const { return weights_; }
  // Weights times the variance's derivative, at the last solution.
  Vector skew() const;
  // A solver on the exact Hessian at the last solution, and the support's slots.
  std::pair<NetSolver*, Indices> hessian(const Indices& support);

 private:
  // Sets residual_ and curvature_ at eta_, after a Newton step on the free columns, which it adds
  // to theta. Returns the decrease that the step promises.
  double linearise(const Indices& free, Vector& theta);
  // Gives slots to `needed`, and returns a solver for the slots.
  NetSolver& prepare(const Indices& needed, bool renew);
  Indices candidates(const NetPenalty& penalty, const Vector& theta, const Vector& c) const;

  const Model& model_;
  const Rows& rows_;
  const Columns& columns_;
  Eigen::Ref<const Vector> y_;
  Vector weights_;
  double y_norm_;
  double null_deviance_;

  Indices watched_;
  Indices position_;  // of each design column among the watched, or -1
  std::vector<Column> watched_columns_;
  Vector norms_;  // by design column; negative until known

  Vector eta_;
  Vector residual_;
  Vector curvature_;
  Indices free_;
  Cholesky free_factor_;

  Indices slots_;
  Indices slot_of_;
  Vector slot_weights_;
  Matrix gram_;
  bool has_gram_ = false;
  GramSolver gram_solver_;
  ColumnSolver column_solver_;
};

}  // namespace multipen
