// The elastic net on the columns themselves, where their Gram matrix would be larger than they are:
// sparse data, or far more non-zero coefficients than rows.
#pragma once

#include "design/columns.hpp"
#include "net/net_solver.hpp"

namespace multipen {

class ColumnSolver final : public NetSolver {
 public:
  void set_columns(std::vector<Column> columns, Vector weights);
  Matrix solve(const Indices& support, const Vector& l2, const Matrix& b) override;
  bool is_direct() const override { return false; }

 private:
  void restart_sweeps() override { drift_.setZero(weights_.size()); }
  void jump(const Vector& start) override;
  double sweep(const NetPenalty& penalty) override;
  Vector estimate() const override;
  void subtract_image(const Vector& move, Vector& c) const override;
  Matrix entries(const Indices& cols) const override;
  Vector image(const Indices& rows, const Indices& cols, const Vector& v) const override;
  Iterate newton_direction(const Indices& support, const Vector& l2, const Vector& b,
                           double accuracy) override;
  double patience(Index /*support*/) const override { return 24; }
  Iterate iterate(const Indices& support, const Vector& l2, const Vector& b, double accuracy,
                  Index max_iterations) const;

  std::vector<Column> columns_;
  Vector weights_;
  // W X times the move from the anchor.
  Vector drift_;
};

}  // namespace multipen
