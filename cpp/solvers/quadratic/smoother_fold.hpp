// A fold with quadratic penalties, on its rows. Least squares takes one solve, for any number of
// targets; any other loss has one target, and is fitted by reweighting.
#pragma once

#include "solvers/quadratic/reweighting.hpp"

namespace multipen {

struct SmootherData {
  std::shared_ptr<const Model> model;
  std::shared_ptr<const Rows> rows;
  MakeSmoother smoother;
  // The η that new folds start from. It moves to where the evidence of all rows was last taken,
  // which never happens while other folds run.
  std::shared_ptr<std::shared_ptr<const Vector>> start =
      std::make_shared<std::shared_ptr<const Vector>>();
};

class SmootherFold : public Fold {
 public:
  SmootherFold(SmootherData data, Indices targets, Weights train, Weights held);
  Trace walk(const Matrix& lambdas, Want want, Accuracy accuracy) override;
  Derivatives derivatives(const Vector& lambdas, Order order) override;
  Evidence evidence(const Vector& lambdas, Order order) override;
  Covariance covariance(const Vector& lambdas) override;
  Matrix signals(const Vector& lambdas) override;
  Vector edf(const Vector& lambdas) override;

 protected:
  // Leaves the smoother factored at the solution's own curvature, as derivatives of this order
  // need. Returns false if there is no solution.
  bool solve_and_factor(const Vector& lambdas, Order order);
  // A column per target; NaN where the last solve failed.
  virtual Matrix losses();
  virtual Matrix coefficients() { return smoother_->coefficients(state_); }
  double gap() const { return std::max(gap_, smoother_->gap()); }
  const Vector& train() const { return *train_.shares; }
  const Vector& held() const { return *held_.shares; }

  SmootherData data_;
  Indices targets_;
  Matrix y_;  // for least squares
  Weights train_;
  Weights held_;
  std::unique_ptr<Smoother> smoother_;
  Vector lambdas_;
  Matrix state_;
  bool solved_ = false;

 private:
  bool solve(const Vector& lambdas, double tol);
  const Matrix& eta();
  const Loss& scoring_loss(Index target);
  bool needs_correction() const;
  double single_fit_tol() const;
  // These two are the smoother's, but with the loss's true Hessian.
  Matrix solve_hessian(const Matrix& b);
  Sensitivity sensitivity(const Matrix& adjoint, Order order);

  std::unique_ptr<Loss> training_loss_;
  std::vector<std::unique_ptr<Loss>> scoring_losses_;
  std::optional<Reweighting> reweighting_;
  Matrix eta_;
  bool factored_ = false;
  double tol_ = 0;
  double hessian_accuracy_ = 0;
  double gap_ = 0;
};

// Leaves out each validation row of `split` from its training rows in turn, in closed form, for
// least squares. A row with a portion stands for that many equal rows, and one of them is left out.
// The losses are one for each validation row, scaled so that their mean is the weighted mean. The
// coefficients are the mean of the refits.
std::unique_ptr<Fold> leave_one_out_fold(const SmootherData& data, const Indices& targets,
                                         const Split& split);

}  // namespace multipen
