#include "surface/sensitivity.hpp"

#include <algorithm>

#include "base/product.hpp"

namespace multipen {

Matrix sum_by_group(const Matrix& values, const Indices& groups, Index n_groups) {
  Matrix sums = Matrix::Zero(n_groups, values.cols());
  for (Index first = 0, last = 0; first < count(groups); first = last) {
    while (last < count(groups) && groups[last] == groups[first]) ++last;
    if (groups[first] == kUnpenalized) continue;
    sums.row(groups[first]) += values.middleRows(first, last - first).colwise().sum();
  }
  return sums;
}

Sensitivity separable_sensitivity(const Indices& groups, Index n_groups, const Matrix& slope,
                                  const Vector& curvature, const Matrix& adjoint,
                                  const Solve& solve, bool second) {
  Sensitivity result;
  result.gradient = -sum_by_group(adjoint.cwiseProduct(slope), groups, n_groups);
  if (!second) return result;
  Matrix pulls = Matrix::Zero(slope.rows(), n_groups * slope.cols());
  for (Index t = 0; t < slope.cols(); ++t) {
    for (Index i = 0; i < count(groups); ++i) {
      if (groups[i] != kUnpenalized) pulls(i, (t * n_groups) + groups[i]) = -slope(i, t);
    }
  }
  result.moves = solve(pulls);
  for (Index t = 0; t < slope.cols(); ++t) {
    pulls.middleCols(t * n_groups, n_groups) = adjoint.col(t).cwiseProduct(curvature).asDiagonal() *
                                               result.moves.middleCols(t * n_groups, n_groups);
  }
  result.cross = sum_by_group(pulls, groups, n_groups);
  return result;
}

Slopes loss_slopes(const Sensitivity& sensitivity, const Matrix& moves, const Matrix& bent) {
  Slopes slopes{sensitivity.gradient, sensitivity.cross};
  const Index size = slopes.gradient.rows();
  for (Index first = 0; first < slopes.hessian.cols(); first += size) {
    const auto cross = sensitivity.cross.middleCols(first, size);
    auto hessian = slopes.hessian.middleCols(first, size);
    hessian = -cross - cross.transpose();
    add_product(hessian, view(moves.middleCols(first, size).transpose()),
                view(bent.middleCols(first, size)), Part::kLower);
    mirror(hessian);
    hessian.diagonal() += slopes.gradient.col(first / size);
  }
  return slopes;
}

Slopes misfit_slopes(const Sensitivity& sensitivity) {
  Slopes slopes{-sensitivity.gradient, 2 * sensitivity.cross};
  const Index size = slopes.gradient.rows();
  for (Index first = 0; first < slopes.hessian.cols(); first += size) {
    slopes.hessian.middleCols(first, size).diagonal() += slopes.gradient.col(first / size);
  }
  return slopes;
}

Clip::Clip(const Model& model, const Indices& groups, const Vector& theta, const Vector& means)
    : cut_(where(theta.size(),
                 [&](Index j) {
                   return groups[j] != kUnpenalized && std::abs(theta[j]) > model.max_coef;
                 })),
      shift_(Vector::Zero(count(cut_))),
      clipped_(theta) {
  for (Index k = 0; k < count(cut_); ++k) {
    const Index j = cut_[k];
    if (model.intercept) shift_[k] = means[j];
    clipped_[j] = std::clamp(theta[j], -model.max_coef, model.max_coef);
    clipped_[0] += shift_[k] * (theta[j] - clipped_[j]);
  }
}

Matrix Clip::push(Matrix moves) const {
  for (Index k = 0; k < count(cut_); ++k) {
    moves.row(0) += shift_[k] * moves.row(cut_[k]);
    moves.row(cut_[k]).setZero();
  }
  return moves;
}

Vector Clip::pull(Vector gradient) const {
  for (Index k = 0; k < count(cut_); ++k) gradient[cut_[k]] = shift_[k] * gradient[0];
  return gradient;
}

}  // namespace multipen
