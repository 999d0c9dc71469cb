#include "solvers/quadratic/normal_equations.hpp"

#include "linalg/product.hpp"

namespace multipen {

void NormalEquations::add_level_products(const Vector& scales, Matrix& sum) const {
  constexpr Index kLevelsAtOnce = 256;
  for (Index first = 0; first < scales.size(); first += kLevelsAtOnce) {
    const Index size = std::min(kLevelsAtOnce, scales.size() - first);
    const auto some = gram_->cross.middleCols(first, size);
    add_product(sum, view(some), scales.segment(first, size), view(some.transpose()), Part::kLower);
  }
}

void NormalEquations::factor(const Gram& gram, const Vector& lambdas) {
  gram_ = &gram;
  has_inverse_ = false;
  penalty_ = LocalPenalty(model_.penalty, lambdas);
  dense_penalty_ = LocalPenalty(model_.penalty, lambdas, range(0, gram.n_dense()));
  const Eigen::ArrayXd pivots = gram.levels + penalty_.l2.tail(gram.n_levels());
  level_variances_ = (pivots > 0).select(pivots.inverse(), 0);
  const double noise = gram.n_dense() == 0 ? 0 : model_.gram_noise * gram.dense(0, 0);
  const Vector floor = factor_.assign(gram.dense, dense_penalty_.l2, noise);
  add_level_products(-level_variances_, factor_.matrix());
  factor_.factor(floor);
}

Matrix NormalEquations::solve(const Matrix& b) const {
  const Index n_dense = gram_->n_dense();
  const Index n_levels = gram_->n_levels();
  if (n_levels == 0)
    return has_inverse_ && b.cols() > 2 ? product(inverse_.dense, b) : factor_.solve(b);
  Matrix x(b.rows(), b.cols());
  auto levels = x.bottomRows(n_levels);
  levels = level_variances_.asDiagonal() * b.bottomRows(n_levels);
  x.topRows(n_dense) = factor_.solve(b.topRows(n_dense) - product(gram_->cross, levels));
  levels -= level_variances_.asDiagonal() * product(gram_->cross.transpose(), x.topRows(n_dense));
  return x;
}

const Gram& NormalEquations::inverse() {
  if (has_inverse_) return inverse_;
  factor_.invert(inverse_.dense, work_);
  inverse_.cross = product(inverse_.dense, gram_->cross);
  inverse_.levels.resize(gram_->n_levels());
  for (Index l = 0; l < gram_->n_levels(); ++l) {
    inverse_.cross.col(l) *= -level_variances_[l];
    inverse_.levels[l] = level_variances_[l] * (1 - inverse_.cross.col(l).dot(gram_->cross.col(l)));
  }
  has_inverse_ = true;
  return inverse_;
}

Covariance NormalEquations::covariance() {
  return {inverse().dense, -gram_->cross * level_variances_.asDiagonal(), level_variances_};
}

Sensitivity NormalEquations::sensitivity(const Matrix& theta, const Matrix& adjoint,
                                         Order order) const {
  return coefficient_sensitivity(
      penalty_, theta, adjoint, [&](const Matrix& b) { return solve(b); }, order);
}

Matrix NormalEquations::block_sums(const Matrix& m) const {
  return dense_penalty_.times_l2_parts(dense_penalty_.times_l2_parts(m).transpose());
}

Matrix NormalEquations::level_block_sums() const {
  const Index n_dense = gram_->n_dense();
  Matrix sums = Matrix::Zero(penalty_.n_parameters(), penalty_.n_parameters());
  if (gram_->n_levels() == 0 || model_.penalty.is_unpenalized(n_dense)) return sums;
  const Index own = model_.penalty.owners()[n_dense];
  const Eigen::ArrayXd weights = penalty_.l2.tail(gram_->n_levels());
  Vector squares = Vector::Zero(n_dense);
  for (Index l = 0; l < weights.size(); ++l)
    squares += weights[l] * inverse_.cross.col(l).cwiseAbs2();
  const Vector with_dense = dense_penalty_.l2_products(squares);
  sums.col(own) += with_dense;
  sums.row(own) += with_dense.transpose();
  // The levels' block of H^-1 is D^-1 plus a part of low rank, whose squares sum to a small trace.
  const Eigen::ArrayXd shrinkage = weights * level_variances_.array();
  Matrix low_rank = Matrix::Zero(n_dense, n_dense);
  add_level_products(shrinkage * level_variances_.array(), low_rank);
  mirror(low_rank);
  low_rank = product(inverse_.dense, low_rank);
  sums(own, own) += (shrinkage * (2 * weights * inverse_.levels.array() - shrinkage)).sum() +
                    low_rank.cwiseProduct(low_rank.transpose()).sum();
  return sums;
}

void NormalEquations::add_determinant(Evidence& evidence, Order order) {
  const auto is_used = level_variances_.array() > 0;
  Vector used(gram_->size());
  used.head(gram_->n_dense()) = factor_.independent();
  used.tail(gram_->n_levels()) = is_used.cast<double>();
  const Eigen::ArrayXd variances = is_used.select(level_variances_, 1.0);
  evidence.log_determinant =
      factor_.log_determinant() - variances.log().sum() - penalty_.log_determinant(used);
  if (order == Order::kValue) return;
  const Vector shrinkage = penalty_.l2_products(inverse().diagonal());
  evidence.edf = penalty_.allot(used) - shrinkage;
  evidence.determinant_slopes.gradient = -evidence.edf;
  if (order == Order::kGradient) return;
  Matrix& hessian = evidence.determinant_slopes.hessian;
  work_ = inverse_.dense.cwiseAbs2();
  hessian = -block_sums(work_) - level_block_sums() - penalty_.log_determinant_hessian(used);
  hessian.diagonal() += shrinkage;
}

Slopes NormalEquations::trace_slopes(const Gram& u, Order order) {
  const Gram& inverse = this->inverse();
  const Matrix loadings = -gram_->cross * level_variances_.asDiagonal();
  // The levels' rows of U F, as columns, and then F'U F.
  const Matrix images = u.cross + loadings * u.levels.asDiagonal();
  Matrix& projected = work_ = u.dense;
  add_product(projected, view(loadings), view(images.transpose()));
  add_product(projected, view(u.cross), view(loadings.transpose()));
  Matrix sandwich = Matrix::Zero(u.n_dense(), u.n_dense());
  add_product(sandwich, view(product(inverse.dense, projected)), view(inverse.dense), Part::kLower);
  mirror(sandwich);

  Vector diagonal(u.size());
  diagonal.head(u.n_dense()) = sandwich.diagonal();
  const Matrix spread = product(sandwich, loadings);
  for (Index l = 0; l < u.n_levels(); ++l) {
    const double variance = level_variances_[l];
    diagonal[u.n_dense() + l] =
        (variance * ((variance * u.levels[l]) + (2 * images.col(l).dot(inverse.cross.col(l))))) +
        loadings.col(l).dot(spread.col(l));
  }
  Slopes slopes;
  slopes.gradient = -penalty_.l2_products(diagonal);
  if (order != Order::kHessian || u.n_levels() > 0) return slopes;
  sandwich.array() *= inverse.dense.array();
  slopes.hessian = 2 * block_sums(sandwich);
  slopes.hessian.diagonal() += slopes.gradient;
  return slopes;
}

}  // namespace multipen
