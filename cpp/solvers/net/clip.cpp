#include "solvers/net/clip.hpp"

#include <algorithm>

namespace multipen {

Clip::Clip(const Model& model, const Indices& cols, const Vector& theta, const Vector& means)
    : cut_(where(theta.size(),
                 [&](Index j) {
                   return !model.penalty.is_unpenalized(cols[j]) &&
                          std::abs(theta[j]) > model.max_coef;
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

Matrix Clip::jacobian_times(Matrix moves) const {
  for (Index k = 0; k < count(cut_); ++k) {
    moves.row(0) += shift_[k] * moves.row(cut_[k]);
    moves.row(cut_[k]).setZero();
  }
  return moves;
}

Vector Clip::jacobian_transpose_times(Vector gradient) const {
  for (Index k = 0; k < count(cut_); ++k) gradient[cut_[k]] = shift_[k] * gradient[0];
  return gradient;
}

}  // namespace multipen
