// The elastic net on a Gram matrix that ends in a category's levels. Every step is linear in their
// number.
#pragma once

#include "solvers/net/net_solver.hpp"

namespace multipen {

class LevelSolver final : public NetSolver {
 public:
  // Reads `gram` in place.
  void set_gram(const Gram& gram);
  Matrix solve(const Indices& support, const Vector& l2, const Matrix& b) override;
  Vector inverse_diagonal(const Indices& support, const Vector& l2) override;
  bool is_direct() const override { return true; }

 private:
  void restart_sweeps() override { origin_ = theta_; }
  void jump(const Vector& start) override { theta_ = start; }
  double sweep(const LocalPenalty& penalty) override;
  Vector estimate() const override { return c_ - gram_->times(theta_ - origin_); }
  void subtract_image(const Vector& move, Vector& c) const override { c -= gram_->times(move); }
  Gram entries(const Indices& cols) const override { return gram_->among(cols); }
  Vector image(const Indices& rows, const Indices& cols, const Vector& v) const override;
  Iterate newton_direction(const Indices& support, const Vector& l2, const Vector& b,
                           double accuracy) override;
  double patience(Index support) const override;
  void factor(const Indices& support, const Vector& l2);

  const Gram* gram_ = nullptr;
  Vector origin_;  // where the sweeps started
  // The factor, and what it is of.
  GramFactor factor_;
  Gram among_;
  Indices support_;
  Vector l2_;
};

}  // namespace multipen
