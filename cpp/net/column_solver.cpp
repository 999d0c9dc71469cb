#include "net/column_solver.hpp"

namespace multipen {

void ColumnSolver::set_columns(std::vector<Column> columns, Vector weights) {
  columns_ = std::move(columns);
  weights_ = std::move(weights);
  Vector diagonal(count(columns_));
  for (Index j = 0; j < diagonal.size(); ++j) diagonal[j] = columns_[j].squared_norm(weights_);
  set_diagonal(diagonal);
}

void ColumnSolver::jump(const Vector& start) {
  for (Index j = 0; j < start.size(); ++j) {
    if (start[j] != theta_[j]) columns_[j].add_to(drift_, start[j] - theta_[j], weights_);
  }
  theta_ = start;
}

double ColumnSolver::sweep(const NetPenalty& penalty) {
  checkpoint();
  double moved = 0;
  for (Index j = 0; j < theta_.size(); ++j) {
    const double next = coordinate(penalty, j, c_[j] - columns_[j].dot(drift_));
    if (next == theta_[j]) continue;
    const double step = next - theta_[j];
    theta_[j] = next;
    moved += step * step * diagonal_[j];
    columns_[j].add_to(drift_, step, weights_);
  }
  return moved;
}

Vector ColumnSolver::estimate() const { return c_ - correlate(columns_, drift_); }

void ColumnSolver::subtract_image(const Vector& move, Vector& c) const {
  c -= correlate(columns_, weights_.cwiseProduct(combine(columns_, move, weights_.size())));
}

Matrix ColumnSolver::entries(const Indices& cols) const {
  const std::vector<Column> some = pick(columns_, cols);
  return cross_products(some, some, weights_, true);
}

Vector ColumnSolver::image(const Indices& rows, const Indices& cols, const Vector& v) const {
  Vector fitted = Vector::Zero(weights_.size());
  for (Index k = 0; k < count(cols); ++k) columns_[cols[k]].add_to(fitted, v[k]);
  fitted.array() *= weights_.array();
  Vector sums(count(rows));
  for (Index i = 0; i < count(rows); ++i) sums[i] = columns_[rows[i]].dot(fitted);
  return sums;
}

Iterate ColumnSolver::iterate(const Indices& support, const Vector& l2, const Vector& b,
                              double accuracy, Index max_iterations) const {
  const Vector ridge = l2 + 1e-12 * diagonal_(support);
  Eigen::ArrayXd pivots = ridge + diagonal_(support);
  if (count(support) > weights_.size()) {
    // Scaled by the ridge, all eigenvalues but one for each row are equal.
    const auto penalized = l2.array() > 0;
    const double trace = penalized.select(diagonal_(support).array() / l2.array(), 0).sum();
    pivots =
        penalized.select(l2.array() * (1 + (trace / static_cast<double>(weights_.size()))), pivots);
  }
  const Vector scale = pivots.max(1e-300).inverse();
  return conjugate_gradient(
      b,
      [&](const Vector& v) -> Vector { return image(support, support, v) + ridge.cwiseProduct(v); },
      [&](const Vector& r) -> Vector { return scale.cwiseProduct(r); }, accuracy, max_iterations);
}

Iterate ColumnSolver::newton_direction(const Indices& support, const Vector& l2, const Vector& b,
                                       double accuracy) {
  return iterate(support, l2, b, accuracy, 300);
}

Matrix ColumnSolver::solve(const Indices& support, const Vector& l2, const Matrix& b) {
  Matrix x(b.rows(), b.cols());
  for (Index k = 0; k < b.cols(); ++k)
    x.col(k) = iterate(support, l2, b.col(k), 1e-9, 10000).solution;
  return x;
}

}  // namespace multipen
