// The elastic net on a Gram matrix. Sweeps are bound by memory, so they read a single-precision
// copy; the anchor, and with it every gap, is exact.
#pragma once

#include "solvers/net/net_solver.hpp"
#include "solvers/net/support_factor.hpp"

namespace multipen {

class GramSolver final : public NetSolver {
 public:
  // Reads `gram` in place. Its leading `kept` rows and columns are as at the last call.
  void set_gram(const Eigen::Ref<const Matrix>& gram, Index kept);
  Matrix solve(const Indices& support, const Vector& l2, const Matrix& b) override;
  bool is_direct() const override { return true; }
  Eigen::Map<const Matrix, 0, Eigen::OuterStride<>> gram() const {
    return {data_, diagonal_.size(), diagonal_.size(), stride_};
  }
  const Eigen::MatrixXf& unit_gram() const { return unit_gram_; }
  const Vector& norms() const { return norms_; }

 private:
  void restart_sweeps() override;
  void jump(const Vector& start) override;
  double sweep(const LocalPenalty& penalty) override;
  Vector estimate() const override;
  void subtract_image(const Vector& move, Vector& c) const override;
  Gram entries(const Indices& cols) const override { return without_levels(gram()(cols, cols)); }
  Vector image(const Indices& rows, const Indices& cols, const Vector& v) const override;
  Iterate newton_direction(const Indices& support, const Vector& l2, const Vector& b,
                           double accuracy) override;
  double patience(Index support) const override;

  const double* data_ = nullptr;
  Index stride_ = 0;
  // G scaled to a unit diagonal, and its product with the move from the anchor over ‖y‖, so that
  // no choice of units overflows single precision.
  Eigen::MatrixXf unit_gram_;
  Eigen::VectorXf drift_;
  Vector gains_;
  Indices moving_;
  SupportFactor factor_;
};

}  // namespace multipen
