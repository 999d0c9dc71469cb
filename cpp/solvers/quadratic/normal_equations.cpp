#include "solvers/quadratic/normal_equations.hpp"

#include "linalg/product.hpp"

namespace multipen {

void NormalEquations::factor(const Matrix& gram, const Vector& lambdas) {
  penalty_ = LocalPenalty(model_.penalty, lambdas);
  factor_.factor(gram, penalty_.l2, gram.size() == 0 ? 0 : model_.gram_noise * gram(0, 0));
  inverse_.resize(0, 0);
}

const Matrix& NormalEquations::inverse() {
  if (inverse_.size() == 0) inverse_ = factor_.inverse();
  return inverse_;
}

Sensitivity NormalEquations::sensitivity(const Matrix& theta, const Matrix& adjoint,
                                         Order order) const {
  return coefficient_sensitivity(
      penalty_, theta, adjoint,
      [&](const Matrix& b) { return inverse_.size() == 0 ? solve(b) : product(inverse_, b); },
      order);
}

Matrix NormalEquations::block_sums(const Matrix& m) const {
  return penalty_.times_l2_parts(penalty_.times_l2_parts(m).transpose());
}

void NormalEquations::add_determinant(Evidence& evidence, Order order) {
  const Vector used = factor_.independent();
  evidence.log_determinant = factor_.log_determinant() - penalty_.log_determinant(used);
  if (order == Order::kValue) return;
  const Vector shrinkage = penalty_.l2_products(inverse().diagonal());
  evidence.edf = penalty_.allot(used) - shrinkage;
  evidence.determinant_slopes.gradient = -evidence.edf;
  if (order == Order::kGradient) return;
  Matrix& hessian = evidence.determinant_slopes.hessian;
  hessian = -block_sums(inverse_.cwiseAbs2()) - penalty_.log_determinant_hessian(used);
  hessian.diagonal() += shrinkage;
}

Slopes NormalEquations::trace_slopes(const Matrix& u, Order order) {
  Matrix sandwich = Matrix::Zero(u.rows(), u.cols());
  add_product(sandwich, view(product(inverse(), u)), view(inverse()), Part::kLower);
  Slopes slopes;
  slopes.gradient = -penalty_.l2_products(sandwich.diagonal());
  if (order != Order::kHessian) return slopes;
  mirror(sandwich);
  slopes.hessian = 2 * block_sums(sandwich.cwiseProduct(inverse_));
  slopes.hessian.diagonal() += slopes.gradient;
  return slopes;
}

}  // namespace multipen
