#include "solvers/net/duality_gap.hpp"

#include <cmath>

namespace multipen {

double duality_gap(const Vector& theta, const Vector& c, const LocalPenalty& penalty, double misfit,
                   const Vector& norms, double rounding) {
  const double* t = theta.data();
  const double* correlation = c.data();
  const double* l1 = penalty.l1.data();
  const double* l2 = penalty.l2.data();
  const double* norm = norms.data();
  const Index size = theta.size();
  double plain = 0;
  double excess = 0;
  double lasso = 0;
  double ridge = 0;
  double violation = 0;
#pragma omp simd reduction(+ : plain, lasso, ridge, violation) reduction(max : excess)
  for (Index j = 0; j < size; ++j) {
    // The optimality condition is that v = c - l2 θ equals a subgradient of the L1 part.
    const double v = correlation[j] - (l2[j] * t[j]);
    const double bounded = v > l1[j] ? l1[j] : v < -l1[j] ? -l1[j] : v;
    const double subgradient = t[j] == 0 ? bounded : std::copysign(l1[j], t[j]);
    const double raw = v - subgradient;
    const double error = std::abs(raw) > rounding * norm[j] && l1[j] + l2[j] > 0 ? raw : 0.0;
    const double over = std::abs(subgradient + error) - l1[j];
    const double ratio = over / (l1[j] + 1e-200);
    excess = ratio > excess ? ratio : excess;
    lasso += l1[j] * std::abs(t[j]);
    ridge += l2[j] * t[j] * t[j];
    violation -= error * t[j];
    // Strong convexity bounds the Fenchel gap of this coordinate by error² / (2 l2).
    plain += error * error / ((2 * l2[j]) + 1e-200);
  }
  const double s = 1 / (1 + excess);
  const double scaled =
      ((1 - s) * (1 - s) * (misfit + ridge) / 2) + ((1 - s) * lasso) + (s * violation);
  return std::max(0.0, std::min(plain, scaled));
}

}  // namespace multipen
