#include "net/gram_solver.hpp"

#include <array>
#include <cstdlib>

namespace multipen {
namespace {

constexpr Index kLine = 16;

// Adds multiples of columns to a vector four at a time, which saves most of the stores.
template <typename T>
class Accumulator {
 public:
  Accumulator(T* sum, Index size) : sum_(sum), size_(size) { columns_.fill(sum); }

  // Entry i of the sum, with what is pending.
  T operator[](Index i) const {
    return sum_[i] + (scales_[0] * columns_[0][i]) + (scales_[1] * columns_[1][i]) +
           (scales_[2] * columns_[2][i]);
  }

  void add(const T* column, T scale) {
    columns_[pending_] = column;
    scales_[pending_] = scale;
    if (++pending_ == 4) flush();
  }

  void flush() {
    if (pending_ == 0) return;
    const auto [a, b, c, d] = columns_;
    const auto [sa, sb, sc, sd] = scales_;
    const T *pa = a, *pb = b, *pc = c, *pd = d;
    const T ta = sa, tb = sb, tc = sc, td = sd;
    T* sum = sum_;
    const Index size = size_;
#pragma omp simd
    for (Index i = 0; i < size; ++i)
      sum[i] = sum[i] + (ta * pa[i]) + (tb * pb[i]) + (tc * pc[i]) + (td * pd[i]);
    scales_.fill(0);
    pending_ = 0;
  }

 private:
  T* sum_;
  Index size_;
  std::array<const T*, 4> columns_{};
  std::array<T, 4> scales_{};
  int pending_ = 0;
};

}  // namespace

void GramSolver::set_gram(const Eigen::Ref<const Matrix>& gram, Index kept) {
  const Index size = gram.rows();
  data_ = gram.data();
  stride_ = gram.outerStride();
  set_diagonal(gram.diagonal());
  if (kept == 0) factor_.clear();
  if (size > unit_gram_.rows()) {
    const Index capacity = ((kept == 0 ? size : size * 5 / 4) + kLine - 1) / kLine * kLine;
    unit_gram_.conservativeResizeLike(Eigen::MatrixXf::Zero(capacity, capacity));
  }
  const Vector scale = norms_.cwiseMax(1e-150).cwiseInverse();
  for (Index j = 0; j < size; ++j) {
    const Index rows = j < kept ? size - kept : size;
    unit_gram_.col(j).segment(size - rows, rows) =
        (gram.col(j).tail(rows).cwiseProduct(scale.tail(rows)) * scale[j]).cast<float>();
  }
}

void GramSolver::restart_sweeps() {
  drift_.setZero((diagonal_.size() + kLine - 1) / kLine * kLine);
}

void GramSolver::jump(const Vector& start) {
  Accumulator<float> drift(drift_.data(), drift_.size());
  const double per_y = 1 / y_norm_;
  for (Index j = 0; j < start.size(); ++j) {
    if (start[j] == theta_[j]) continue;
    drift.add(unit_gram_.col(j).data(),
              static_cast<float>((start[j] - theta_[j]) * norms_[j] * per_y));
  }
  drift.flush();
  theta_ = start;
}

double GramSolver::sweep(const NetPenalty& penalty) {
  Accumulator<float> drift(drift_.data(), drift_.size());
  const double per_y = 1 / y_norm_;
  double moved = 0;
  for (Index j = 0, size = theta_.size(); j < size; ++j) {
    const double next = coordinate(penalty, j, c_[j] - (norms_[j] * y_norm_ * drift[j]));
    if (next == theta_[j]) continue;
    const double step = next - theta_[j];
    theta_[j] = next;
    moved += step * step * diagonal_[j];
    drift.add(unit_gram_.col(j).data(), static_cast<float>(step * (norms_[j] * per_y)));
  }
  drift.flush();
  return moved;
}

Vector GramSolver::estimate() const {
  return c_ - y_norm_ * norms_.cwiseProduct(drift_.head(c_.size()).cast<double>());
}

void GramSolver::subtract_image(const Vector& move, Vector& c) const {
  Accumulator<double> sum(c.data(), c.size());
  for (Index j = 0; j < move.size(); ++j) {
    if (move[j] != 0) sum.add(data_ + (j * stride_), -move[j]);
  }
  sum.flush();
}

Vector GramSolver::image(const Indices& rows, const Indices& cols, const Vector& v) const {
  Vector sum = Vector::Zero(count(rows));
  for (Index k = 0; k < count(cols); ++k) {
    const double* column = data_ + (cols[k] * stride_);
    for (Index i = 0; i < count(rows); ++i) sum[i] += v[k] * column[rows[i]];
  }
  return sum;
}

Iterate GramSolver::newton_direction(const Indices& support, const Vector& l2, const Vector& b,
                                     double accuracy) {
  return factor_.iterate(gram(), support, l2, b, accuracy);
}

Matrix GramSolver::solve(const Indices& support, const Vector& l2, const Matrix& b) {
  return factor_.solve(gram(), support, l2, b);
}

double GramSolver::patience(Index support) const {
  static const double base = std::getenv("PAT") ? std::atof(std::getenv("PAT")) : 30;
  const auto k = static_cast<double>(support);
  return (base + (k / 20)) * std::max(0.2, k / static_cast<double>(diagonal_.size()));
}

}  // namespace multipen
