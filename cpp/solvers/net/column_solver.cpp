#include "solvers/net/column_solver.hpp"

#include "solvers/net/hessian_products.hpp"

namespace multipen {
namespace {

// A Newton step that is cut short still descends, and the next one goes on from it.
constexpr Index kMostStepIterations = 300;
// The solves behind derivatives have no second chance.
constexpr Index kMostSolveIterations = 10000;
constexpr double kSolveAccuracy = 1e-9;

}  // namespace

void ColumnSolver::set_columns(std::vector<Column> columns,
                               std::shared_ptr<const Expansion> expansion) {
  columns_ = std::move(columns);
  expansion_ = std::move(expansion);
  weights_ = expansion_->bound();
  Vector diagonal(count(columns_));
  for (Index j = 0; j < diagonal.size(); ++j) diagonal[j] = columns_[j].squared_norm(weights_);
  set_diagonal(diagonal);
}

Vector ColumnSolver::weighted_fit(const std::vector<Column>& x, const Vector& coefs) const {
  return expansion_->hessian_times(combine(x, coefs, weights_.size()));
}

void ColumnSolver::restart_sweeps() {
  origin_ = theta_;
  drift_.setZero(weights_.size());
}

void ColumnSolver::jump(const Vector& start) {
  theta_ = start;
  drift_ = weighted_fit(columns_, theta_ - origin_);
}

double ColumnSolver::sweep(const LocalPenalty& penalty) {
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
  if (!expansion_->is_diagonal()) drift_ = weighted_fit(columns_, theta_ - origin_);
  return moved;
}

Vector ColumnSolver::estimate() const { return c_ - correlate(columns_, drift_); }

void ColumnSolver::subtract_image(const Vector& move, Vector& c) const {
  c -= correlate(columns_, weighted_fit(columns_, move));
}

Gram ColumnSolver::entries(const Indices& cols) const {
  const std::vector<Column> some = pick(columns_, cols);
  return without_levels(hessian_products(some, some, *expansion_, true));
}

Vector ColumnSolver::image(const Indices& rows, const Indices& cols, const Vector& v) const {
  return correlate(pick(columns_, rows), weighted_fit(pick(columns_, cols), v));
}

Iterate ColumnSolver::iterate(const Indices& support, const Vector& l2, const Vector& b,
                              double accuracy, Index max_iterations) const {
  const Vector ridge = l2 + kSupportDamping * diagonal_(support);
  Eigen::ArrayXd pivots = ridge + diagonal_(support);
  if (count(support) > weights_.size()) {
    // Scaled by the ridge, all eigenvalues but one for each row are equal.
    const auto penalized = l2.array() > 0;
    const double trace = penalized.select(diagonal_(support).array() / l2.array(), 0).sum();
    pivots =
        penalized.select(l2.array() * (1 + (trace / static_cast<double>(weights_.size()))), pivots);
  }
  const Vector scale = pivots.max(kTiny).inverse();
  const std::vector<Column> x = pick(columns_, support);
  return conjugate_gradient(
      b,
      [&](const Vector& v) -> Vector {
        return correlate(x, weighted_fit(x, v)) + ridge.cwiseProduct(v);
      },
      [&](const Vector& r) -> Vector { return scale.cwiseProduct(r); }, accuracy, max_iterations);
}

Iterate ColumnSolver::newton_direction(const Indices& support, const Vector& l2, const Vector& b,
                                       double accuracy) {
  return iterate(support, l2, b, accuracy, kMostStepIterations);
}

Matrix ColumnSolver::solve(const Indices& support, const Vector& l2, const Matrix& b) {
  Matrix x(b.rows(), b.cols());
  for (Index k = 0; k < b.cols(); ++k) {
    x.col(k) = iterate(support, l2, b.col(k), kSolveAccuracy, kMostSolveIterations).solution;
  }
  return x;
}

}  // namespace multipen
