// Minimises  ‖y - Xθ‖² / 2 + the elastic-net penalty  until the duality gap meets a target.
//
// Coordinate descent finds the support. Where it is slow, each sweep is followed by Newton steps on
// the support, which drop the coefficients that would change sign. The problem is known only
// through an anchor (θ, X'r, ‖r‖²) and products with G = X'X, so a subclass need not hold rows.
#pragma once

#include "linalg/conjugate_gradient.hpp"
#include "linalg/gram_factor.hpp"
#include "solvers/net/duality_gap.hpp"

namespace multipen {

// Added to the support's diagonal, relatively. If the lasso's support is dependent, the Newton step
// then runs along the null direction until a coefficient reaches zero.
constexpr double kSupportDamping = 1e-12;

// Stop when the gap is at most relative * objective + absolute.
struct GapTarget {
  double relative = 0;
  double absolute = 0;
  // Whether the sweeps' own estimate of the gap will do, since the caller takes the exact one.
  bool is_rough = false;
};

class NetSolver {
 public:
  virtual ~NetSolver() = default;

  void anchor(Vector theta, Vector c, double misfit, double y_norm);
  // Returns the gap reached, relative to the objective, or the target's relative part if it is
  // rough and the estimate meets it. Each sweep spends one of `budget`.
  double minimise(const LocalPenalty& penalty, const Vector& start, GapTarget target,
                  Index& budget);
  // Settles the free coefficients, and returns the exact gap relative to the objective.
  double certify(const LocalPenalty& penalty);
  const Vector& theta() const { return theta_; }
  const Vector& correlations() const { return c_; }

  // (G + diag(l2))^-1 b on the support.
  virtual Matrix solve(const Indices& support, const Vector& l2, const Matrix& b) = 0;
  // The diagonal of that inverse, for a direct solver.
  virtual Vector inverse_diagonal(const Indices& support, const Vector& l2);
  // Whether solve() is cheap for many right-hand sides.
  virtual bool is_direct() const = 0;

 protected:
  // Call when G changes or grows.
  void set_diagonal(const Vector& diagonal);

  // The minimiser over coordinate j at correlation c, over-relaxed while it keeps its sign.
  double coordinate(const LocalPenalty& penalty, Index j, double c) const {
    const double z = c + (diagonal_[j] * theta_[j]);
    const double size = std::abs(z) - penalty.l1[j];
    if (size <= 0) return 0;
    const double best = std::copysign(size, z) * steps_[j];
    const double further = best + (relaxation_ * (best - theta_[j]));
    return further * best > 0 && theta_[j] * best > 0 ? further : best;
  }

  // Sweeps follow θ to lower accuracy. They restart from the anchor, or move to a given point.
  virtual void restart_sweeps() = 0;
  virtual void jump(const Vector& start) = 0;
  // One pass over all coordinates; returns sum_j G_jj δ_j².
  virtual double sweep(const LocalPenalty& penalty) = 0;
  // X'r as the sweeps know it.
  virtual Vector estimate() const = 0;
  // c -= G move
  virtual void subtract_image(const Vector& move, Vector& c) const = 0;
  virtual Gram entries(const Indices& cols) const = 0;
  // G[rows, cols] v
  virtual Vector image(const Indices& rows, const Indices& cols, const Vector& v) const = 0;
  // solve() to a given accuracy.
  virtual Iterate newton_direction(const Indices& support, const Vector& l2, const Vector& b,
                                   double accuracy) = 0;
  // The number of sweeps past which Newton steps are cheaper.
  virtual double patience(Index support) const = 0;

  Vector theta_;
  Vector c_;  // at the anchor
  Vector diagonal_;
  Vector norms_;
  double y_norm_ = 0;
  Vector steps_;  // 1 / (G_jj + l2_j)
  double relaxation_ = 0;

 private:
  void move_anchor();
  void settle_free(const LocalPenalty& penalty);
  // Returns whether the sweeps' estimate of the gap meets the target.
  bool descend(const LocalPenalty& penalty, GapTarget target, Index& budget);
  void newton(const LocalPenalty& penalty, double accuracy);
  double gap(const LocalPenalty& penalty, const Vector& c) const;
  double objective(const LocalPenalty& penalty, const Vector& c) const;
  double misfit(const Vector& c) const;
  Index support_size() const { return (theta_.array() != 0).count(); }

  Vector anchored_;
  double misfit_ = 0;
  // Newton steps are used while the support is at least this large.
  Index newton_from_ = std::numeric_limits<Index>::max();
  Indices free_;
  Gram free_gram_;
  GramFactor free_factor_;
};

}  // namespace multipen
