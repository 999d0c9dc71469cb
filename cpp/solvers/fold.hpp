// A model on one training set, scored on one validation set. Every model minimises
//
//   half the mean deviance of the training rows + the penalty at λ
//
// and is scored by the mean deviance of the validation rows. Derivatives are in log λ.
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>

#include "model/model.hpp"
#include "solvers/rows.hpp"

namespace multipen {

enum class Want : char { kLosses, kCoefficients };
// Whether a reweighted fit is to be as exact as rounding allows, or only as a search needs it.
enum class Accuracy : char { kFull, kSearch };
// The highest derivative that is wanted.
enum class Order : char { kValue, kGradient, kHessian };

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
  // θ'Sθ, for each target.
  Vector penalty;
  // log|H| - log|S|, up to a constant.
  double log_determinant = 0;
  Slopes determinant_slopes;
  // The effective degrees of freedom of the coefficients that each parameter acts on.
  Vector edf;
  double gap = 0;
};

// H^-1, for the Hessian H of the objective. A level's error is its loadings times the error of the
// dense coefficients, plus an independent one with its own variance.
struct Covariance {
  Matrix dense;
  Matrix loadings;  // a column for each level
  Vector variances;
};

// A fit in little memory, from which a new fold of the same rows can go on.
struct WarmStart {
  Vector lambdas;
  Indices support;
  Vector values;
};

class Fold {
 public:
  virtual ~Fold() = default;
  // Solves at each column of `lambdas` in turn, each from the ones before.
  virtual Trace walk(const Matrix& lambdas, Want want, Accuracy accuracy) = 0;
  virtual Derivatives derivatives(const Vector& lambdas, Order order) = 0;
  // It is empty where there is nothing to gain.
  virtual WarmStart warm_start() const { return {}; }
  virtual void resume(const WarmStart& /*start*/) {}
  // With an L1 part: the penalty below which a group that is all zero would not be.
  virtual Vector entry(const Vector& /*lambdas*/) {
    throw std::logic_error("this model has no L1 part");
  }
  // Each group's effective degrees of freedom.
  virtual Vector edf(const Vector& lambdas) { return evidence(lambdas, Order::kGradient).edf; }
  // It is empty where there is no fit.
  virtual Evidence evidence(const Vector& /*lambdas*/, Order /*order*/) {
    throw std::logic_error("this model has no marginal likelihood");
  }
  // By target, the covariance of the fit with its unpenalized part, and then with each group's.
  virtual Matrix signals(const Vector& /*lambdas*/) {
    throw std::logic_error("this model does not keep the groups apart");
  }
  virtual Covariance covariance(const Vector& /*lambdas*/) {
    throw std::logic_error("this model has no covariance");
  }
};

// Makes the folds of one model on one data set.
struct Problem {
  std::function<std::unique_ptr<Fold>(Index split, const Indices& targets)> fold;
  // Whether a fold can take several targets, which then share its factorisations.
  bool joint = false;
  // How many neighbouring points one task solves in a row.
  Index chunk = 1;
  // About the memory that a fold holds, where that is known in advance.
  double fold_bytes = kInfinity;
};

}  // namespace multipen
