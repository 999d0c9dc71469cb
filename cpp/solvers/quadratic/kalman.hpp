// One smoothing spline as a state-space model: solves (D + λ S) f = b for weights D on the knots
// and the roughness S, in linear time.
//
// The state z = (f, f') moves over a gap h by T = [1 h; 0 1], plus noise of covariance
// Q = [h³/3 h²/2; h²/2 h] / λ. A backward information filter gives the precision J that the later
// knots lend each state, and with A = (I + Q J)^-1 the smoothed state is
//
//   z' = A (T z + Q v'),   v = T'A'v' + b e_1.
//
// Nothing is divided by h and J is built from positive terms, so near-ties cost no accuracy.
#pragma once

#include "linalg/types.hpp"

namespace multipen {

class KalmanSmoother {
 public:
  explicit KalmanSmoother(const Vector& knots) : knots_(&knots) {}

  void factor(const Vector& weights, double lambda);
  // Writes the values and slopes at the knots.
  void solve(const double* b, double* values, double* slopes) const;

  // The diagonal of (D + λS)^-1 and log|D + λS| - log|λS|, with their derivatives in log λ.
  struct Posterior {
    Vector variances;
    Vector variance_slopes;
    double log_determinant = 0;
    double determinant_slope = 0;
  };
  Posterior posterior(const Vector& weights) const;

 private:
  const Vector* knots_;
  double looseness_ = 0;  // 1 / λ
  // A for each gap, and the covariance of the first state, by rows.
  Eigen::Matrix4Xd gains_;
  Eigen::Vector4d start_;
};

}  // namespace multipen
