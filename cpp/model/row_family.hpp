// Families whose deviance is a weighted sum over the rows, so that the Hessian is diagonal.
#pragma once

#include "model/loss.hpp"

namespace multipen {

using Values = Eigen::Ref<const Eigen::ArrayXd>;

// The derivatives in η of half a row's deviance.
struct RowDerivatives {
  Eigen::ArrayXd residual;   // minus the first
  Eigen::ArrayXd curvature;  // the second, which must be positive
  Eigen::ArrayXd third;
};

// A family gives these two functions of each row. Both must be finite at any finite η, since rows
// of zero weight are included.
class RowFamily : public Response {
 public:
  using Response::Response;
  virtual Eigen::ArrayXd deviances(const Values& y, const Values& eta) const = 0;
  virtual RowDerivatives derivatives(const Values& y, const Values& eta) const = 0;
  // The size of the terms in each row's deviance, near a fit.
  virtual Eigen::ArrayXd magnitudes(const Values& y) const { return y; }

  std::unique_ptr<Loss> training_loss(Index target, const Weights& train) const final;
  std::unique_ptr<Loss> scoring_loss(Index target, const Weights& train,
                                     const Weights& held) const final;
};

}  // namespace multipen
