#include "surface/descent_step.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

namespace multipen {

Vector descent_step(const Vector& gradient, const Matrix& hessian, double radius, double discount) {
  const Eigen::ArrayXd slope = gradient.array().abs();
  const Vector scale = (hessian.diagonal().array().abs() + slope + 1e-100).sqrt().inverse();
  Matrix convex = hessian;
  convex.diagonal().array() -= discount * slope;
  convex = scale.asDiagonal() * convex * scale.asDiagonal();
  if (convex.llt().info() != Eigen::Success) {
    const Eigen::SelfAdjointEigenSolver<Matrix> parts(convex);
    const Vector values = parts.eigenvalues().cwiseMax(-0.3 * parts.eigenvalues());
    convex = parts.eigenvectors() * values.asDiagonal() * parts.eigenvectors().transpose();
  }
  convex.diagonal().array() += (slope * scale.array().square() / (1.5 * radius)) + 1e-8;
  const Vector step = -scale.cwiseProduct(convex.llt().solve(scale.cwiseProduct(gradient)));
  const double longest = step.lpNorm<Eigen::Infinity>();
  Vector clipped = step.cwiseMax(-radius).cwiseMin(radius);
  if (longest > radius && clipped.dot(gradient + (hessian * clipped / 2)) >= 0) {
    return step * (radius / longest);
  }
  return clipped;
}

}  // namespace multipen
