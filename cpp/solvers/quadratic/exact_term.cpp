#include "solvers/quadratic/exact_term.hpp"

namespace multipen {

// R(s, t) = m² (3 M - m) / 6, with m the smaller of s and t and M the larger.
Matrix ExactTerm::kernel() const {
  const Eigen::ArrayXd u = knots(knot_of);
  Matrix values(u.size(), u.size());
  for (Index j = 0; j < u.size(); ++j) {
    values.col(j) = u.min(u[j]).square() * (3 * u.max(u[j]) - u.min(u[j])) / 6;
  }
  return values;
}

// The curve starts with the given slope at zero, and its second derivative is
// sum_i alpha_i (u_i - u)+, which is linear between knots.
Vector ExactTerm::curve(const Vector& alpha, double slope) const {
  const Index size = knots.size();
  const Vector mass = gather(alpha);
  Vector second = Vector::Zero(size);
  double beyond = 0;
  for (Index i = size - 1; i > 0; --i) {
    beyond += mass[i];
    second[i - 1] = second[i] + (beyond * (knots[i] - knots[i - 1]));
  }
  Matrix out(size, 2);
  out.row(0) << 0, slope;
  for (Index i = 1; i < size; ++i) {
    const double h = knots[i] - knots[i - 1];
    out(i, 0) = out(i - 1, 0) + (h * (out(i - 1, 1) + (h * ((2 * second[i - 1]) + second[i]) / 6)));
    out(i, 1) = out(i - 1, 1) + (h * (second[i - 1] + second[i]) / 2);
  }
  return out.reshaped();
}

Vector ExactTerm::gather(const Eigen::Ref<const Vector>& values) const {
  Vector sums = Vector::Zero(knots.size());
  for (Index i = 0; i < values.size(); ++i) sums[knot_of[i]] += values[i];
  return sums;
}

}  // namespace multipen
