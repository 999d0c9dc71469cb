#include "solvers/net/column_solver.hpp"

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
  weights_ = expansion_->curvature;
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

template <typename Weigh>
Iterate ColumnSolver::iterate(const Indices& support, const Vector& l2, const Vector& b,
                              Weigh weigh, double accuracy, Index max_iterations) const {
  const Vector ridge = l2 + 1e-12 * diagonal_(support);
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
        return correlate(x, weigh(combine(x, v, weights_.size()))) + ridge.cwiseProduct(v);
      },
      [&](const Vector& r) -> Vector { return scale.cwiseProduct(r); }, accuracy, max_iterations);
}

Iterate ColumnSolver::newton_direction(const Indices& support, const Vector& l2, const Vector& b,
                                       double accuracy) {
  const auto weigh = [&](const Matrix& eta) -> Vector { return weights_.cwiseProduct(eta); };
  return iterate(support, l2, b, weigh, accuracy, kMostStepIterations);
}

Matrix ColumnSolver::solve(const Indices& support, const Vector& l2, const Matrix& b) {
  Matrix x(b.rows(), b.cols());
  const auto weigh = [&](const Matrix& eta) -> Vector { return expansion_->hessian_times(eta); };
  for (Index k = 0; k < b.cols(); ++k) {
    x.col(k) = iterate(support, l2, b.col(k), weigh, kSolveAccuracy, kMostSolveIterations).solution;
  }
  return x;
}

}  // namespace multipen
