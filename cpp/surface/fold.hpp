// A model on one training set, scored on one validation set. Every model minimises
//
//   half the mean deviance of the training rows + sum_j lambda_j P_j
//
// and is scored by the mean deviance of the validation rows. Derivatives are in log lambda.
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>

#include "base/family.hpp"
#include "design/design.hpp"

namespace multipen {

enum class Want : char { kLosses, kCoefficients };

// A column per point: each target's losses or coefficients, end to end; NaN if it has no solution.
// A gap is relative to the objective, and zero for a direct solve.
struct Trace {
  Matrix values;
  Vector gaps;
};

// First and second derivatives. Targets lie side by side; `hessian` is empty if not available.
struct Slopes {
  Matrix gradient;
  Matrix hessian;
};

struct Derivatives {
  Matrix losses;
  Slopes slopes;
  Vector entry;  // see Fold::entry
  double gap = 0;
};

// The parts of the restricted marginal likelihood, for quadratic penalties S.
struct Evidence {
  // The mean deviance plus θ'Sθ, for each target.
  Vector misfit;
  Slopes misfit_slopes;
  // θ'Sθ and the mean squared Pearson residual, for each target.
  Vector penalty;
  Vector pearson;
  // log|H| - log|S|, up to a constant.
  double log_determinant = 0;
  Slopes determinant_slopes;
  // The effective degrees of freedom of each group's penalized part.
  Vector freedom;
};

class Fold {
 public:
  virtual ~Fold() = default;
  // Solves at each column of `lambdas` in turn, each from the ones before.
  virtual Trace walk(const Matrix& lambdas, Want want) = 0;
  virtual Derivatives derivatives(const Vector& lambdas, bool second) = 0;
  // With an L1 part: the penalty below which a group that is all zero would not be.
  virtual Vector entry(const Vector& /*lambdas*/) {
    throw std::logic_error("this model has no L1 part");
  }
  // Each group's effective degrees of freedom.
  virtual Vector freedom(const Vector& lambdas) { return evidence(lambdas, 1).freedom; }
  // With derivatives up to `order`. At 0 only the misfit and the determinant are given.
  virtual Evidence evidence(const Vector& /*lambdas*/, int /*order*/) {
    throw std::logic_error("this model has no marginal likelihood");
  }
  // H^-1, for the Hessian H of the objective.
  virtual Matrix covariance(const Vector& /*lambdas*/) {
    throw std::logic_error("this model has no covariance");
  }
};

struct Model {
  Indices groups;  // one for each design column
  Index n_groups = 0;
  Family family = Family::kGaussian;
  bool intercept = true;
  double l1_ratio = 0;
  double max_coef = kInfinity;
  double tol = 1e-6;
  Index max_iter = 1000;
  // The rounding error in the Gram matrix of unpenalized columns, relative to the intercept's.
  double gram_noise = 0;
};

// Row numbers, or numbers of blocks of rows. Repeats count each time.
struct Split {
  Indices train;
  Indices validation;
};

struct Rows {
  std::shared_ptr<const Design> design;
  Matrix y;
  Vector weights;
  Vector offset;  // zero for the Gaussian family, whose offset is taken off y

  // Weights for all rows that are zero outside `some` and sum to one, unless it is empty.
  Vector shares(const Indices& some) const {
    Vector share = Vector::Zero(weights.size());
    for (const Index i : some) share[i] += weights[i];
    return some.empty() ? share : Vector(share / share.sum());
  }
};

// Makes the folds of one model on one data set.
struct Problem {
  std::function<std::unique_ptr<Fold>(Index split, const Indices& targets)> fold;
  // Whether a fold can take several targets, which then share its factorisations.
  bool joint = false;
  // How many neighbouring points one task solves in a row.
  Index chunk = 1;
};

}  // namespace multipen
