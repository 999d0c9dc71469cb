#include "solvers/net/support_factor.hpp"

#include <cmath>

#include "linalg/cholesky.hpp"
#include "linalg/product.hpp"
#include "runtime/memory.hpp"
#include "solvers/net/net_solver.hpp"

namespace multipen {

Matrix SupportFactor::apply_inverse(Matrix b) const {
  solve_lower(lower_.topLeftCorner(size(), size()), b);
  solve_lower_transposed(lower_.topLeftCorner(size(), size()), b);
  return b;
}

Iterate SupportFactor::iterate(const Gram& gram, const Indices& support, const Vector& l2,
                               const Vector& b, double accuracy) {
  const Indices positions = update(gram, support, l2, false);
  const Index k = size();
  const Vector drift = l2(positions) - Vector::Map(l2_.data(), k);
  Iterate result{Vector(k), Vector::Zero(k), 1, true};
  if (drift.isZero(0)) {
    result.solution(positions) = apply_inverse(b(positions));
    return result;
  }
  // H = M + diag(drift), and M z is carried along with z = M^-1 r, so G is never read.
  const Iterate solved = conjugate_gradient(
      b(positions),
      [&](const Vector& z) -> Vector { return z.tail(k) + drift.cwiseProduct(z.head(k)); },
      [&](const Vector& r) -> Vector { return (Vector(2 * k) << apply_inverse(r), r).finished(); },
      accuracy, 12 + (k / 20));
  wasted_ += solved.iterations + (solved.converged ? 0 : k);
  result.solution(positions) = solved.solution.head(k);
  result.residual(positions) = solved.residual;
  return result;
}

Matrix SupportFactor::solve(const Gram& gram, const Indices& support, const Vector& l2,
                            const Matrix& b) {
  const Indices positions = update(gram, support, l2, true);
  Matrix x(b.rows(), b.cols());
  x(positions, Eigen::all) = apply_inverse(b(positions, Eigen::all));
  return x;
}

Indices SupportFactor::update(const Gram& gram, const Indices& support, const Vector& l2,
                              bool exact) {
  Indices position(gram.cols(), -1);
  for (Index i = 0; i < count(support); ++i) position[support[i]] = i;

  // In units of one solve, a removal costs about 1 and a new factor about 8 + size / 32.
  const Indices leaving = where(size(), [&](Index i) { return position[order_[i]] < 0; });
  const Indices drifted = where(size(), [&](Index i) {
    return position[order_[i]] >= 0 && l2[position[order_[i]]] != l2_[i];
  });
  const Index price = 8 + (size() / 32);
  if (count(leaving) > price || (!drifted.empty() && (exact || wasted_ > price))) clear();
  if (size() == 0) {
    l2_.clear();
    wasted_ = 0;
  } else {
    for (auto i = leaving.rbegin(); i != leaving.rend(); ++i) remove(*i);
  }

  std::vector<char> present(support.size(), 0);
  for (const Index j : order_) present[position[j]] = 1;
  const Indices entering = where(count(support), [&](Index i) { return present[i] == 0; });
  if (!entering.empty()) append(gram, pick(support, entering), l2(entering));
  return pick(position, order_);
}

// Givens rotations fold the removed column into those after it, as they move up and left.
void SupportFactor::remove(Index position) {
  const Index k = size();
  Vector spare = lower_.col(position).head(k);
  for (Index j = 0; j < position; ++j) {
    double* column = lower_.col(j).data();
    std::copy(column + position + 1, column + k, column + position);
  }
  for (Index j = position + 1; j < k; ++j) {
    const double* from = lower_.col(j).data();
    double* to = lower_.col(j - 1).data();
    double* v = spare.data();
    const double scale = 1 / std::sqrt((from[j] * from[j]) + (v[j] * v[j]));
    const double cosine = from[j] * scale;
    const double sine = v[j] * scale;
#pragma omp simd
    for (Index i = j; i < k; ++i) {
      const double entry = from[i];
      to[i - 1] = (cosine * entry) + (sine * v[i]);
      v[i] = (cosine * v[i]) - (sine * entry);
    }
  }
  order_.erase(order_.begin() + position);
  l2_.erase(l2_.begin() + position);
}

void SupportFactor::append(const Gram& gram, const Indices& cols, const Vector& l2) {
  const Index old = size();
  const Index added = count(cols);
  if (old + added > lower_.rows()) {
    // An odd multiple of a cache line keeps the columns in different cache sets.
    const Index capacity = ((old + added) * 5 / 4 / 16 * 16) + 24;
    enlarge(lower_, capacity);
  }
  auto corner = lower_.block(old, old, added, added);
  for (Index j = 0; j < added; ++j) {
    const double* column = gram.col(cols[j]).data();
    for (Index i = j; i < added; ++i) corner(i, j) = column[cols[i]];
  }
  const Vector damping = kSupportDamping * corner.diagonal().array() + kTiny;
  corner.diagonal() += l2 + damping;
  if (old > 0) {
    Matrix border = gram(order_, cols);
    solve_lower(lower_.topLeftCorner(old, old), border);
    lower_.block(old, 0, added, old) = border.transpose();
    border = -border;
    add_product(corner, view(lower_.block(old, 0, added, old)), view(border), Part::kLower);
  }
  factor_in_place(corner, damping / 2, false);
  order_.insert(order_.end(), cols.begin(), cols.end());
  l2_.insert(l2_.end(), l2.begin(), l2.end());
}

}  // namespace multipen
