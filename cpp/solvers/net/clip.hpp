#pragma once

#include "model/model.hpp"

namespace multipen {

// Clips penalized coefficients to ±max_coef, and moves the intercept to keep the mean prediction
// on the training rows. The map is affine near θ.
class Clip {
 public:
  // `theta` and the training `means` are those of the design's columns `cols`.
  Clip(const Model& model, const Indices& cols, const Vector& theta, const Vector& means);
  const Vector& clipped() const { return clipped_; }
  Matrix jacobian_times(Matrix moves) const;
  Vector jacobian_transpose_times(Vector gradient) const;

 private:
  Indices cut_;
  Vector shift_;
  Vector clipped_;
};

}  // namespace multipen
