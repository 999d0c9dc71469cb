#include "solvers/quadratic/normal_equations.hpp"

#include "linalg/product.hpp"

namespace multipen {

void NormalEquations::factor(const Gram& gram, const Vector& lambdas) {
  gram_ = &gram;
  has_inverse_ = false;
  penalty_ = LocalPenalty(model_.penalty, lambdas);
  dense_penalty_ = LocalPenalty(model_.penalty, lambdas, range(0, gram.n_dense()));
  factor_.factor(gram, penalty_.l2, gram.n_dense() == 0 ? 0 : model_.gram_noise * gram.dense(0, 0));
}

Matrix NormalEquations::solve(const Matrix& b) const {
  const bool inverse_serves = has_inverse_ && gram_->n_levels() == 0 && b.cols() > 2;
  return inverse_serves ? product(inverse_.dense, b) : factor_.solve(b);
}

const Gram& NormalEquations::inverse() {
  if (!has_inverse_) factor_.invert(inverse_, work_);
  has_inverse_ = true;
  return inverse_;
}

Covariance NormalEquations::covariance() {
  return {inverse().dense, -gram_->cross * factor_.level_variances().asDiagonal(),
          factor_.level_variances()};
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
  const Eigen::ArrayXd shrinkage = weights * factor_.level_variances().array();
  Matrix low_rank = Matrix::Zero(n_dense, n_dense);
  gram_->add_level_products(shrinkage * factor_.level_variances().array(), low_rank);
  mirror(low_rank);
  low_rank = product(inverse_.dense, low_rank);
  sums(own, own) += (shrinkage * (2 * weights * inverse_.levels.array() - shrinkage)).sum() +
                    low_rank.cwiseProduct(low_rank.transpose()).sum();
  return sums;
}

void NormalEquations::add_determinant(Evidence& evidence, Order order) {
  const auto is_used = factor_.level_variances().array() > 0;
  Vector used(gram_->size());
  used.head(gram_->n_dense()) = factor_.schur().independent();
  used.tail(gram_->n_levels()) = is_used.cast<double>();
  const Eigen::ArrayXd variances = is_used.select(factor_.level_variances(), 1.0);
  evidence.log_determinant =
      factor_.schur().log_determinant() - variances.log().sum() - penalty_.log_determinant(used);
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
  const Matrix loadings = -gram_->cross * factor_.level_variances().asDiagonal();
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
    const double variance = factor_.level_variances()[l];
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
