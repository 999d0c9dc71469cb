// A fold with quadratic penalties, on its rows. Families other than the Gaussian reweight the
// smoother until the step in η is negligible. The weights are renewed only when progress slows, and
// steps that raise the objective are halved.
#pragma once

#include "quadratic/smoother.hpp"

namespace multipen {

struct SmootherData {
  std::shared_ptr<const Model> model;
  std::shared_ptr<const Rows> rows;
  MakeSmoother smoother;
};

class SmootherFold : public Fold {
 public:
  // The objective weighs the rows by `train` and the loss by `held`.
  SmootherFold(const SmootherData& data, const Indices& targets, Vector train, Vector held);
  Trace walk(const Matrix& lambdas, Want want) override;
  Derivatives derivatives(const Vector& lambdas, bool second) override;
  Evidence evidence(const Vector& lambdas, int order) override;
  Matrix covariance(const Vector& lambdas) override;

 protected:
  // With `exact`, leaves the smoother factored at the solution's own weights. A search can bear a
  // `rough` solution.
  bool solve(const Vector& lambdas, bool exact, bool rough = false);
  // A column per target; NaN where the last solve failed.
  virtual Matrix losses();
  virtual Matrix coefficients() { return smoother_->coefficients(state_); }
  double gap() const { return std::max(gap_, smoother_->gap()); }

  SmootherData data_;
  Matrix y_;
  Vector train_;
  Vector held_;
  std::unique_ptr<Smoother> smoother_;
  Vector lambdas_;
  Matrix state_;
  bool solved_ = false;

 private:
  bool reweight(const Vector& lambdas);
  bool renew(const Vector& lambdas);
  double objective(const Matrix& state, const Vector& eta) const;
  const Matrix& eta();

  Family family_;
  Matrix eta_;
  Vector weights_;
  bool exact_ = false;
  bool rough_ = false;
  double gap_ = 0;
};

// Leaves out each row of positive weight in turn, in closed form. Its losses are a row each, scaled
// so that their mean is the weighted mean; its coefficients are the mean of the refits.
std::unique_ptr<Fold> leave_one_out_fold(const SmootherData& data, const Indices& targets,
                                         const Indices& rows);

}  // namespace multipen
