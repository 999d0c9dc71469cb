#include "solvers/sensitivity.hpp"

#include <random>

#include "linalg/product.hpp"

namespace multipen {

Sensitivity coefficient_sensitivity(const LocalPenalty& penalty, const Matrix& theta,
                                    const Matrix& adjoint, const Solve& solve, Order order) {
  const Index size = penalty.n_parameters();
  Sensitivity result{Matrix(size, theta.cols()), {}, {}};
  for (Index t = 0; t < theta.cols(); ++t) {
    result.gradient.col(t) = -penalty.slope_products(theta.col(t), adjoint.col(t));
  }
  if (order != Order::kHessian) return result;
  Matrix parts(theta.rows(), size * theta.cols());
  for (Index t = 0; t < theta.cols(); ++t) {
    parts.middleCols(t * size, size) = -penalty.slope_parts(theta.col(t));
  }
  result.moves = solve(parts);
  result.cross.resize(size, parts.cols());
  for (Index t = 0; t < theta.cols(); ++t) {
    const Matrix products =
        result.moves.middleCols(t * size, size).transpose() * adjoint.col(t).asDiagonal();
    result.cross.middleCols(t * size, size) = penalty.times_l2_parts(products).transpose();
  }
  return result;
}

// The degrees of freedom are the diagonal of M = I - S^½ H^-1 S^½, whose eigenvalues lie in [0, 1].
// For random signs z, the sum of z∘Mz over some entries has at most twice its mean for a variance.
Vector estimated_edf(const LocalPenalty& penalty, const Solve& solve) {
  constexpr Index kMostProbes = 16;
  constexpr double kRelativeVariance = 1e-4;
  const Vector roots = penalty.l2.cwiseSqrt();
  std::mt19937_64 random;  // NOLINT(*-random-generator-seed): fits must be repeatable
  Vector sums = Vector::Zero(penalty.n_parameters());
  double probes = 0;
  while (probes < kMostProbes && (probes == 0 || kRelativeVariance * sums.minCoeff() < 2)) {
    Vector z(roots.size());
    for (Index i = 0; i < z.size(); ++i) z[i] = random() % 2 == 0 ? roots[i] : -roots[i];
    sums += penalty.allot(1 - z.cwiseProduct(solve(z)).array());
    ++probes;
  }
  return (sums / probes).cwiseMax(0.0);
}

Matrix held_out_curvature(const Expansion& scoring, const Expansion& training,
                          const Vector& adjoint_eta, const Matrix& moves) {
  return (2 * scoring.hessian_times(moves)) - training.third_times(adjoint_eta, moves);
}

Slopes loss_slopes(const Sensitivity& sensitivity, const Matrix& moves, const Matrix& images) {
  Slopes slopes{sensitivity.gradient, sensitivity.cross};
  const Index size = slopes.gradient.rows();
  for (Index first = 0; first < slopes.hessian.cols(); first += size) {
    const auto cross = sensitivity.cross.middleCols(first, size);
    auto hessian = slopes.hessian.middleCols(first, size);
    hessian = -cross - cross.transpose();
    add_product(hessian, view(moves.middleCols(first, size).transpose()),
                view(images.middleCols(first, size)), Part::kLower);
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

}  // namespace multipen
