#include "quadratic/normal_equations.hpp"

#include "base/product.hpp"

namespace multipen {

void NormalEquations::factor(const Matrix& gram, const Vector& lambdas) {
  penalties_ = by_column(lambdas, model_.groups);
  factor_.factor(gram, penalties_, gram.size() == 0 ? 0 : model_.gram_noise * gram(0, 0));
  inverse_.resize(0, 0);
}

const Matrix& NormalEquations::inverse() {
  if (inverse_.size() == 0) inverse_ = factor_.inverse();
  return inverse_;
}

Sensitivity NormalEquations::sensitivity(const Matrix& theta, const Matrix& adjoint,
                                         bool second) const {
  return separable_sensitivity(
      model_.groups, model_.n_groups, penalties_.asDiagonal() * theta, penalties_, adjoint,
      [&](const Matrix& b) { return inverse_.size() == 0 ? solve(b) : product(inverse_, b); },
      second);
}

Matrix NormalEquations::block_sums(const Matrix& m) const {
  Matrix columns = Matrix::Zero(m.rows(), model_.n_groups);
  for (Index b = 0; b < m.cols(); ++b) {
    if (model_.groups[b] != kUnpenalized) columns.col(model_.groups[b]) += penalties_[b] * m.col(b);
  }
  return sum_by_group(penalties_.asDiagonal() * columns, model_.groups, model_.n_groups);
}

void NormalEquations::add_determinant(Evidence& evidence, int order) {
  const Vector used = factor_.independent();
  evidence.log_determinant =
      factor_.log_determinant() -
      (penalties_.array() > 0).select(penalties_, 1.0).array().log().matrix().dot(used);
  if (order == 0) return;
  const Vector shrunk = penalties_.cwiseProduct(inverse().diagonal());
  evidence.freedom = sum_by_group(used - shrunk, model_.groups, model_.n_groups);
  evidence.determinant_slopes.gradient = -evidence.freedom;
  if (order == 1) return;
  Matrix& hessian = evidence.determinant_slopes.hessian;
  hessian = -block_sums(inverse_.cwiseAbs2());
  hessian.diagonal() += sum_by_group(shrunk, model_.groups, model_.n_groups);
}

Slopes NormalEquations::trace_slopes(const Matrix& u, bool second) {
  Matrix sandwich = Matrix::Zero(u.rows(), u.cols());
  add_product(sandwich, view(product(inverse(), u)), view(inverse()), Part::kLower);
  Slopes slopes;
  slopes.gradient =
      -sum_by_group(penalties_.cwiseProduct(sandwich.diagonal()), model_.groups, model_.n_groups);
  if (!second) return slopes;
  mirror(sandwich);
  slopes.hessian = 2 * block_sums(sandwich.cwiseProduct(inverse_));
  slopes.hessian.diagonal() += slopes.gradient;
  return slopes;
}

}  // namespace multipen
