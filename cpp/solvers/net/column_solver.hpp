// The elastic net on the columns themselves, where their Gram matrix would be larger than they are:
// sparse data, or far more non-zero coefficients than rows.
#pragma once

#include "design/columns.hpp"
#include "model/loss.hpp"
#include "solvers/net/net_solver.hpp"

namespace multipen {

class ColumnSolver final : public NetSolver {
 public:
  // A sweep bounds the loss's Hessian by a diagonal, and everything else uses the Hessian itself.
  void set_columns(std::vector<Column> columns, std::shared_ptr<const Expansion> expansion);
  Matrix solve(const Indices& support, const Vector& l2, const Matrix& b) override;
  bool is_direct() const override { return false; }

 private:
  void restart_sweeps() override;
  void jump(const Vector& start) override;
  double sweep(const LocalPenalty& penalty) override;
  Vector estimate() const override;
  void subtract_image(const Vector& move, Vector& c) const override;
  Gram entries(const Indices& cols) const override;
  Vector image(const Indices& rows, const Indices& cols, const Vector& v) const override;
  Iterate newton_direction(const Indices& support, const Vector& l2, const Vector& b,
                           double accuracy) override;
  double patience(Index /*support*/) const override { return 24; }
  // Conjugate gradients on X'HX + diag(l2).
  Iterate iterate(const Indices& support, const Vector& l2, const Vector& b, double accuracy,
                  Index max_iterations) const;
  // H X coefs
  Vector weighted_fit(const std::vector<Column>& x, const Vector& coefs) const;

  std::vector<Column> columns_;
  std::shared_ptr<const Expansion> expansion_;
  Vector weights_;
  Vector origin_;
  // H X times the move from the origin, which is the anchor.
  Vector drift_;
};

}  // namespace multipen
