#include "design/spline_basis.hpp"

#include <Eigen/QR>
#include <algorithm>

#include "linalg/cholesky.hpp"
#include "linalg/product.hpp"
#include "runtime/parallel.hpp"

namespace multipen {
namespace {

// The four cubic B-splines that live on [tau[i + 3], tau[i + 4]], as polynomials in the position
// within that interval: the Cox-de Boor recursion on coefficients.
Eigen::Matrix4d piece_powers(const Vector& tau, Index i) {
  const double start = tau[i + 3];
  const double width = tau[i + 4] - start;
  Eigen::Matrix4d powers = Eigen::Matrix4d::Zero();
  powers(3, 0) = 1;
  for (Index degree = 1; degree <= 3; ++degree) {
    Eigen::Matrix4d next = Eigen::Matrix4d::Zero();
    for (Index r = 4 - degree; r < 4; ++r) {
      const double span = tau[i + r + degree] - tau[i + r];
      Eigen::RowVector4d rising = (start - tau[i + r]) / span * powers.row(r);
      rising.tail<3>() += width / span * powers.row(r).head<3>();
      next.row(r) += rising;
      next.row(r - 1) += powers.row(r) - rising;
    }
    powers = next;
  }
  return powers;
}

// The B-spline coefficients of a derivative, from those of a spline of the given degree.
Matrix differentiate(const Matrix& coefs, const Vector& tau, Index degree) {
  const Index size = coefs.rows() - 1;
  const Vector rate = static_cast<double>(degree) *
                      (tau.segment(4, size) - tau.segment(4 - degree, size)).cwiseInverse();
  return rate.asDiagonal() * (coefs.bottomRows(size) - coefs.topRows(size));
}

// A matrix E such that the roughness of natural * b is ‖E b‖².
Matrix roughness_root(const Matrix& natural, const Vector& tau) {
  const Index inner = natural.cols() - 2;
  const Vector h = tau.segment(4, inner + 1) - tau.segment(3, inner + 1);
  // g'' is piecewise linear and zero at the ends, so its mass matrix is tridiagonal.
  Matrix root = differentiate(differentiate(natural, tau, 3), tau, 2).middleRows(1, inner);
  double below = 0;
  for (Index i = 0; i < inner; ++i) {
    const double pivot = std::sqrt(((h[i] + h[i + 1]) / 3) - (below * below));
    below = h[i + 1] / 6 / pivot;
    root.row(i) *= pivot;
    if (i + 1 < inner) root.row(i) += below * root.row(i + 1);
  }
  return root;
}

}  // namespace

Basis linear_basis(double centre, double factor) {
  Basis basis{Vector::Constant(1, centre),
              Vector::Constant(1, factor),
              Eigen::Matrix4Xd::Zero(4, 4),
              Matrix::Identity(4, 1),
              {},
              {}};
  // As in every basis, the raw functions sum to one: here t and 1 - t.
  basis.powers.topLeftCorner<2, 2>() << 0, 1, 1, -1;
  return basis;
}

Basis category_basis(Index levels) {
  Basis basis{Vector::LinSpaced(levels, 0, static_cast<double>(levels - 1)),
              Vector::Zero(levels),
              Eigen::Matrix4Xd::Zero(4, 4 * levels),
              Matrix::Identity(levels + 3, levels),
              {},
              {}};
  for (Index i = 0; i < levels; ++i) basis.powers(0, 4 * i) = 1;
  return basis;
}

Basis spline_basis(const Vector& knots) {
  const Index k = knots.size();
  const double span = knots[k - 1] - knots[0];
  // Measured from the middle knot, so that an outlier costs the others no digits.
  const Vector u = (knots.array() - knots[k / 2]) / span;
  Vector tau(k + 6);
  tau << Vector::Constant(3, u[0]), u, Vector::Constant(3, u[k - 1]);

  Basis basis;
  basis.origin = knots.head(k - 1);
  basis.rate = (knots.tail(k - 1) - basis.origin).cwiseInverse();
  basis.powers.resize(4, 4 * (k - 1));
  for (Index i = 0; i + 1 < k; ++i) basis.powers.middleCols<4>(4 * i) = piece_powers(tau, i);

  // No curvature at an end makes the second coefficient a mean of its neighbours.
  Matrix natural = Matrix::Zero(k + 2, k);
  natural(0, 0) = natural(k + 1, k - 1) = 1;
  natural.block(2, 1, k - 2, k - 2).setIdentity();
  const double left = (u[1] - u[0]) / (u[1] + u[2] - (2 * u[0]));
  const double right = (u[k - 1] - u[k - 2]) / ((2 * u[k - 1]) - u[k - 2] - u[k - 3]);
  natural.row(1).head<2>() << 1 - left, left;
  natural.row(k).tail<2>() << right, 1 - right;

  // Uneven knots give rows of very different size. With those sorted and the columns pivoted, QR
  // is accurate row by row, and R^-1 is well conditioned apart from the scales of its columns.
  const Matrix root = roughness_root(natural, tau);
  const Vector sizes = root.rowwise().norm();
  Indices order = range(0, k - 2);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return sizes[a] > sizes[b]; });
  const Eigen::ColPivHouseholderQR<Matrix> qr(root(order, Eigen::all));
  Matrix curved = Matrix::Identity(k, k - 2);
  solve_lower_transposed(qr.matrixQR().leftCols(k - 2).transpose(), curved.topRows(k - 2));

  basis.transform.resize(k + 2, k - 1);
  basis.transform.col(0) =
      (tau.segment(1, k + 2) + tau.segment(2, k + 2) + tau.segment(3, k + 2)) / 3;
  basis.transform.rightCols(k - 2) = product(natural, Matrix(qr.colsPermutation() * curved));

  basis.values.resize(k, k - 1);
  basis.slopes.resize(k, k - 1);
  const Matrix derivative = differentiate(basis.transform, tau, 3) / span;
  for (Index i = 0; i + 1 < k; ++i) {
    basis.values.row(i) = basis.powers.col(4 * i).transpose() * basis.transform.middleRows<4>(i);
    const double share = (tau[i + 3] - tau[i + 2]) / (tau[i + 4] - tau[i + 2]);
    basis.slopes.row(i) = (1 - share) * derivative.row(i) + share * derivative.row(i + 1);
  }
  basis.values.row(k - 1) = basis.transform.row(k + 1);
  basis.slopes.row(k - 1) = derivative.row(k);

  // Taking a line off the curved columns leaves their roughness as it was. With none left over the
  // knots, the first coefficient is the curve's overall slope.
  const Vector line = basis.values.col(0).array() - basis.values.col(0).mean();
  const Vector trends = product(basis.values.transpose(), line) / line.squaredNorm();
  for (Matrix* m : {&basis.transform, &basis.values, &basis.slopes}) {
    for (Index j = 1; j < m->cols(); ++j) m->col(j) -= trends[j] * m->col(0);
  }
  return basis;
}

Matrix evaluate_curves(const Eigen::Ref<const Vector>& knots, const View<double>& values,
                       const View<double>& slopes, const View<double>& x) {
  constexpr Index kBlock = 32768;
  const Index last = knots.size() - 1;
  Matrix out(x.rows(), values.cols());
  parallel_for((x.rows() + kBlock - 1) / kBlock, [&](Index b) {
    for (Index row = b * kBlock; row < std::min(x.rows(), (b + 1) * kBlock); ++row) {
      const double inside = std::clamp(x(row, 0), knots[0], knots[last]);
      const double beyond = x(row, 0) - inside;
      const Index i = locate(knots.data(), last, inside);
      const Index next = std::min(i + 1, last);
      const double h = knots[next] - knots[i];
      const double t = h > 0 ? (inside - knots[i]) / h : 0;
      const double rise = t * t * (3 - (2 * t));
      const double first = (h * t * (1 - t) * (1 - t)) + std::min(beyond, 0.0);
      const double second = (h * t * t * (t - 1)) + std::max(beyond, 0.0);
      for (Index c = 0; c < values.cols(); ++c) {
        out(row, c) = ((1 - rise) * values(i, c)) + (rise * values(next, c)) +
                      (first * slopes(i, c)) + (second * slopes(next, c));
      }
    }
  });
  return out;
}

}  // namespace multipen
