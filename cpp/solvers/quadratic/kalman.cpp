#include "solvers/quadratic/kalman.hpp"

#include <array>
#include <cmath>

#include "runtime/memory.hpp"

namespace multipen {
namespace {

// A zero penalty is this one, which interpolates.
constexpr double kLeastLambda = 1e-40;

// A value and its derivative.
struct Dual {
  double value = 0;
  double slope = 0;
};

Dual operator+(Dual a, Dual b) { return {a.value + b.value, a.slope + b.slope}; }
Dual operator*(Dual a, Dual b) {
  return {a.value * b.value, (a.slope * b.value) + (a.value * b.slope)};
}
Dual operator*(double a, Dual b) { return {a * b.value, a * b.slope}; }
Dual operator+(double a, Dual b) { return {a + b.value, b.slope}; }
double value_of(Dual a) { return a.value; }
double value_of(double a) { return a; }
double reciprocal(double a) { return 1 / a; }
Dual reciprocal(Dual a) {
  const double r = 1 / a.value;
  return {r, -a.slope * r * r};
}

template <typename T>
struct Noise {
  Noise(double h, T looseness)
      : q11(h * h * h * (1.0 / 3) * looseness), q12(h * h * 0.5 * looseness), q22(h * looseness) {}
  T q11, q12, q22;
};

// Runs the backward filter. Calls visit(gap, A, det(I + QJ)) and returns the first state's
// covariance, with the determinant of its precision in `last`.
template <typename T, typename Visit>
std::array<T, 4> filter(const Vector& knots, const Vector& weights, T looseness, T& last,
                        Visit visit) {
  const Index size = knots.size();
  T j11 = weights[size - 1] + T{};
  T j12{};
  T j22{};
  T det{};
  for (Index i = size - 2; i >= 0; --i) {
    const double h = knots[i + 1] - knots[i];
    const Noise<T> q(h, looseness);
    const T growth =
        (1.0 + q.q11 * j11) + (2.0 * q.q12 * j12) + (q.q22 * j22 + 0.25 * q.q11 * q.q22 * det);
    const T r = reciprocal(growth);
    visit(i,
          std::array<T, 4>{
              (1.0 + q.q12 * j12 + q.q22 * j22) * r, -1.0 * (q.q11 * j12 + q.q12 * j22) * r,
              -1.0 * (q.q12 * j11 + q.q22 * j12) * r, (1.0 + q.q11 * j11 + q.q12 * j12) * r},
          growth);
    j22 = (j22 + h * (2.0 * j12 + h * j11) + q.q11 * det) * r;
    j12 = (j12 + h * j11 + q.q12 * det) * r;
    j11 = weights[i] + (j11 + q.q22 * det) * r;
    det = det * r + weights[i] * j22;
  }
  if (value_of(det) > 0) {
    last = det;
    const T r = reciprocal(det);
    return {j22 * r, -1.0 * j12 * r, -1.0 * j12 * r, j11 * r};
  }
  // All the weight is on one knot, which leaves the slope open: take it as zero.
  last = j11;
  return {reciprocal(j11), T{}, T{}, T{}};
}

}  // namespace

void KalmanSmoother::factor(const Vector& weights, double lambda) {
  looseness_ = 1 / std::max(lambda, kLeastLambda);
  gains_.resize(4, knots_->size() - 1);
  double last = 0;
  const auto start = filter(*knots_, weights, looseness_, last,
                            [&](Index i, const std::array<double, 4>& gain, double /*growth*/) {
                              gains_.col(i) << gain[0], gain[1], gain[2], gain[3];
                            });
  start_ = Eigen::Vector4d::Map(start.data());
}

void KalmanSmoother::solve(const double* b, double* values, double* slopes) const {
  const Vector& knots = *knots_;
  const Index last = knots.size() - 1;
  double v1 = b[last];
  double v2 = 0;
  // The backward pass leaves A Q v in the outputs. A Q is symmetric, so that is Q A'v.
  for (Index i = last - 1; i >= 0; --i) {
    const double h = knots[i + 1] - knots[i];
    const Noise<double> q(h, looseness_);
    const double* a = gains_.col(i).data();
    const double s1 = (a[0] * v1) + (a[2] * v2);
    const double s2 = (a[1] * v1) + (a[3] * v2);
    values[i + 1] = (q.q11 * s1) + (q.q12 * s2);
    slopes[i + 1] = (q.q12 * s1) + (q.q22 * s2);
    v1 = s1 + b[i];
    v2 = (h * s1) + s2;
  }
  double f = values[0] = (start_[0] * v1) + (start_[1] * v2);
  double g = slopes[0] = (start_[2] * v1) + (start_[3] * v2);
  for (Index i = 0; i < last; ++i) {
    const double* a = gains_.col(i).data();
    const double ahead = f + ((knots[i + 1] - knots[i]) * g);
    f = values[i + 1] += (a[0] * ahead) + (a[1] * g);
    g = slopes[i + 1] += (a[2] * ahead) + (a[3] * g);
  }
}

KalmanSmoother::Posterior KalmanSmoother::posterior(const Vector& weights) const {
  const Vector& knots = *knots_;
  const Dual looseness{looseness_, -looseness_};
  Posterior result{Vector(knots.size()), Vector(knots.size())};
  Matrix gain_slopes = large_matrix(4, gains_.cols());
  double product = 1;
  Dual last;
  const auto start = filter(
      knots, weights, looseness, last, [&](Index i, const std::array<Dual, 4>& gain, Dual growth) {
        gain_slopes.block<4, 1>(0, i) << gain[0].slope, gain[1].slope, gain[2].slope, gain[3].slope;
        result.determinant_slope += growth.slope / growth.value;
        product *= growth.value;
        if (product < 1e100) return;
        result.log_determinant += std::log(product);
        product = 1;
      });
  result.log_determinant += std::log(product) + std::log(last.value);
  result.determinant_slope += last.slope / last.value;

  // Forward: P' = A (T P T'A' + Q).
  Dual p11 = start[0];
  Dual p12 = start[1];
  Dual p22 = start[3];
  for (Index i = 0;; ++i) {
    result.variances[i] = p11.value;
    result.variance_slopes[i] = p11.slope;
    if (i == gains_.cols()) return result;
    const double h = knots[i + 1] - knots[i];
    const Noise<Dual> q(h, looseness);
    const auto a = [&](Index k) { return Dual{gains_(k, i), gain_slopes(k, i)}; };
    const Dual t12 = p12 + h * p22;
    const Dual t11 = p11 + h * (p12 + t12);
    const Dual m11 = t11 * a(0) + t12 * a(1) + q.q11;
    const Dual m12 = t11 * a(2) + t12 * a(3) + q.q12;
    const Dual m21 = t12 * a(0) + p22 * a(1) + q.q12;
    const Dual m22 = t12 * a(2) + p22 * a(3) + q.q22;
    p11 = a(0) * m11 + a(1) * m21;
    p12 = a(0) * m12 + a(1) * m22;
    p22 = a(2) * m12 + a(3) * m22;
  }
}

}  // namespace multipen
