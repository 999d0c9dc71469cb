#include "solvers/net/level_solver.hpp"

#include "linalg/product.hpp"

namespace multipen {

void LevelSolver::set_gram(const Gram& gram) {
  gram_ = &gram;
  support_.clear();
  set_diagonal(gram.diagonal());
}

// No two levels meet, so their steps do not depend on one another.
double LevelSolver::sweep(const LocalPenalty& penalty) {
  const Index n_dense = gram_->n_dense();
  double moved = 0;
  const auto take_step = [&](Index j, double c) {
    const double next = coordinate(penalty, j, c);
    const double step = next - theta_[j];
    theta_[j] = next;
    moved += step * step * diagonal_[j];
    return step;
  };
  Vector c = estimate();
  Vector steps(n_dense);
  for (Index j = 0; j < n_dense; ++j) {
    steps[j] = take_step(j, c[j]);
    c.head(n_dense) -= steps[j] * gram_->dense.col(j);
  }
  const Matrix drift = product(gram_->cross.transpose(), steps);
  for (Index l = 0; l < drift.rows(); ++l) take_step(n_dense + l, c[n_dense + l] - drift(l));
  return moved;
}

Vector LevelSolver::image(const Indices& rows, const Indices& cols, const Vector& v) const {
  Vector move = Vector::Zero(theta_.size());
  move(cols) = v;
  return pick_rows(gram_->times(move), rows);
}

void LevelSolver::factor(const Indices& support, const Vector& l2) {
  if (!support.empty() && support == support_ && l2 == l2_) return;
  support_ = support;
  l2_ = l2;
  among_ = gram_->among(support);
  factor_.factor(among_, l2 + kSupportDamping * among_.diagonal(), 0);
}

Matrix LevelSolver::solve(const Indices& support, const Vector& l2, const Matrix& b) {
  factor(support, l2);
  return factor_.solve(b);
}

Vector LevelSolver::inverse_diagonal(const Indices& support, const Vector& l2) {
  factor(support, l2);
  Gram inverse;
  Matrix work;
  factor_.invert(inverse, work);
  return inverse.diagonal();
}

Iterate LevelSolver::newton_direction(const Indices& support, const Vector& l2, const Vector& b,
                                      double /*accuracy*/) {
  return {solve(support, l2, b), Vector::Zero(b.size()), 1, true};
}

// A factor costs about one sweep for every four dense columns.
double LevelSolver::patience(Index /*support*/) const {
  return 4 + (static_cast<double>(gram_->n_dense()) / 4);
}

}  // namespace multipen
