#include "linalg/gram_factor.hpp"

#include "linalg/product.hpp"

namespace multipen {

void GramFactor::factor(const Gram& gram, const Vector& added_diagonal, double noise) {
  gram_ = &gram;
  const Eigen::ArrayXd pivots = gram.levels + added_diagonal.tail(gram.n_levels());
  level_variances_ = (pivots > 0).select(pivots.inverse(), 0);
  const Vector floor = schur_.assign(gram.dense, added_diagonal.head(gram.n_dense()), noise);
  gram.add_level_products(-level_variances_, schur_.matrix());
  schur_.factor(floor);
}

Matrix GramFactor::solve(const Matrix& b) const {
  const Index n_dense = gram_->n_dense();
  const Index n_levels = gram_->n_levels();
  if (n_levels == 0) return schur_.solve(b);
  Matrix x(b.rows(), b.cols());
  auto levels = x.bottomRows(n_levels);
  levels = level_variances_.asDiagonal() * b.bottomRows(n_levels);
  x.topRows(n_dense) = schur_.solve(b.topRows(n_dense) - product(gram_->cross, levels));
  levels -= level_variances_.asDiagonal() * product(gram_->cross.transpose(), x.topRows(n_dense));
  return x;
}

void GramFactor::invert(Gram& result, Matrix& work) const {
  schur_.invert(result.dense, work);
  result.cross = product(result.dense, gram_->cross);
  result.levels.resize(gram_->n_levels());
  for (Index l = 0; l < gram_->n_levels(); ++l) {
    result.cross.col(l) *= -level_variances_[l];
    result.levels[l] = level_variances_[l] * (1 - result.cross.col(l).dot(gram_->cross.col(l)));
  }
}

}  // namespace multipen
