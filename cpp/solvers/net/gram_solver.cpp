#include "solvers/net/gram_solver.hpp"

#include <array>

#include "runtime/memory.hpp"

namespace multipen {
namespace {

// The floats in a cache line.
constexpr Index kLine = 16;
// A relaxed sweep skips coordinates that would gain less than this share of the mean.
constexpr double kWorthwhile = 0.2;

// Adds multiples of columns to a vector four at a time, which saves most of the stores.
template <typename T>
class Accumulator {
 public:
  Accumulator(T* sum, Index size) : sum_(sum), size_(size) { columns_.fill(sum); }

  void add(const T* column, T scale) {
    columns_[pending_] = column;
    scales_[pending_] = scale;
    if (++pending_ == 4) flush();
  }

  void add(const std::array<const T*, 4>& columns, const std::array<T, 4>& scales) {
    using Column = Eigen::Map<const Eigen::VectorX<T>>;
    Eigen::Map<Eigen::VectorX<T>> sum(sum_, size_);
    sum = sum + scales[0] * Column(columns[0], size_) + scales[1] * Column(columns[1], size_) +
          scales[2] * Column(columns[2], size_) + scales[3] * Column(columns[3], size_);
  }

  void flush() {
    if (pending_ != 0) add(columns_, scales_);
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
    enlarge(unit_gram_, capacity);
  }
  const Vector scale = norms_.cwiseMax(kTinyRoot).cwiseInverse();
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

// Coordinates go four at a time. Within those, each step waits on the last for only two
// multiplications, unless a coefficient changes sign.
double GramSolver::sweep(const LocalPenalty& penalty) {
  const Index size = theta_.size();
  const double* norms = norms_.data();
  const double* anchor = c_.data();
  const double* l1 = penalty.l1.data();
  const double* l2 = penalty.l2.data();
  const double* steps = steps_.data();
  const float* drifted = drift_.data();
  double* theta = theta_.data();
  const double y_norm = y_norm_;
  const double per_y = 1 / y_norm;
  const double stretch = 1 + relaxation_;

  // Reading columns is the cost, so those that would gain little are passed over.
  gains_.resize(size);
  double* gains = gains_.data();
  double total = 0;
  double movers = 0;
#pragma omp simd reduction(+ : total, movers)
  for (Index j = 0; j < size; ++j) {
    const double v = anchor[j] - (norms[j] * y_norm * drifted[j]) - (l2[j] * theta[j]);
    const double over = std::abs(v) - l1[j];
    const double excess = theta[j] != 0 ? v - std::copysign(l1[j], theta[j]) : over > 0 ? over : 0;
    gains[j] = excess * excess * steps[j];
    total += gains[j];
    movers += gains[j] > 0 ? 1 : 0;
  }
  const double threshold = relaxation_ > 0 ? kWorthwhile * total / std::max(movers, 1.0) : 0;
  moving_.resize(size + 4);
  Index* moving = moving_.data();
  Index listed = 0;
  for (Index j = 0; j < size; ++j) {
    moving[listed] = j;
    listed += static_cast<Index>(gains[j] > threshold);
  }

  std::fill_n(moving + listed, 4, listed > 0 ? moving[listed - 1] : 0);

  Accumulator<float> drift(drift_.data(), drift_.size());
  double moved = 0;
  for (Index first = 0; first < listed; first += 4) {
    std::array<double, 4> shifts{};
    std::array<const float*, 4> columns{};
    for (Index k = 0; k < 4; ++k) columns[k] = unit_gram_.col(moving[first + k]).data();
#pragma GCC unroll 4
    for (Index k = 0; k < 4; ++k) {
      if (first + k >= listed) continue;
      const Index j = moving[first + k];
      const double slope = std::copysign(l1[j], theta[j]) + (l2[j] * theta[j]);
      double excess = anchor[j] - slope - (norms[j] * y_norm * drifted[j]);
      for (Index i = 0; i < k; ++i) excess -= shifts[i] * (norms[j] * columns[i][j]);
      double step = excess * (stretch * steps[j]);
      if (!((theta[j] + step) * theta[j] > 0))
        step = coordinate(penalty, j, excess + slope) - theta[j];
      theta[j] += step;
      shifts[k] = step * norms[j];
      moved += shifts[k] * shifts[k];
    }
    const Eigen::Array4f scales = (Eigen::Array4d::Map(shifts.data()) * per_y).cast<float>();
    drift.add(columns, {scales[0], scales[1], scales[2], scales[3]});
  }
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
  const auto k = static_cast<double>(support);
  return (60 + (k / 20)) * std::max(0.2, k / static_cast<double>(diagonal_.size()));
}

}  // namespace multipen
