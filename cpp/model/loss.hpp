// What a model is fitted by and scored by: a deviance D(η), as a function of the linear predictor
// of all rows. A loss never sees X. The solvers minimise D / 2 plus a penalty, so every derivative
// below is one of D / 2.
#pragma once

#include <memory>
#include <string>

#include "linalg/types.hpp"

namespace multipen {

// The derivatives of a loss at one η.
class Expansion {
 public:
  virtual ~Expansion() = default;

  // The Hessian times each column of `moves`.
  virtual Matrix hessian_times(const Matrix& moves) const = 0;
  // The rate at which hessian_times(moves) changes as η moves along `direction`.
  virtual Matrix third_times(const Vector& direction, const Matrix& moves) const = 0;
  // The gradient in η of u'curvature.
  virtual Vector curvature_gradient(const Vector& u) const = 0;
  // Whether the Hessian is diag(curvature).
  virtual bool is_diagonal() const = 0;
  // How many linear predictors a row has. Where there are several, no two rows share a curvature.
  virtual Index n_predictors() const { return 1; }
  // Where there are several, the Hessian's own diagonal.
  virtual Vector diagonal() const { return curvature; }
  // A diagonal that is at least the Hessian, so that a step taken by it always descends.
  virtual const Vector& bound() const { return curvature; }
  // The relative change from an earlier bound.
  double drift(const Vector& earlier) const {
    return (bound() - earlier).lpNorm<1>() / bound().sum();
  }

  // Minus the gradient: the weighted y - μ, for a canonical link.
  Vector residual;
  // The Hessian's diagonal if that is all of it. Otherwise it is a non-negative diagonal close to
  // the Hessian, which serves as a preconditioner and for the marginal likelihood, but would give
  // wrong derivatives in the penalties.
  Vector curvature;
};

class Loss {
 public:
  virtual ~Loss() = default;
  virtual double deviance(const Eigen::Ref<const Vector>& eta) const = 0;
  virtual std::shared_ptr<const Expansion> expand(const Eigen::Ref<const Vector>& eta) const = 0;
  // The size of the terms that the deviance is a sum of, which sets its rounding error.
  virtual double magnitude() const = 0;
};

// The loss a - b.
std::unique_ptr<Loss> difference(std::unique_ptr<Loss> a, std::unique_ptr<Loss> b);

// A weight for each row, which is zero outside a training or a validation set.
struct Weights {
  Weights() = default;
  explicit Weights(Vector weights);

  double total = 0;
  // The weights over their total. The losses of many targets hold the same vector.
  std::shared_ptr<const Vector> shares;
};

// The outcomes of all rows under one family. It must outlive the losses that it makes.
class Response {
 public:
  explicit Response(Matrix y) : y_(std::move(y)) {}
  virtual ~Response() = default;

  // A column for each target, unless the family says otherwise.
  const Matrix& y() const { return y_; }
  // Whether the deviance is the weighted sum of (y - η)², so that one Newton step is exact.
  virtual bool is_least_squares() const { return false; }
  // How many linear predictors a row has. η holds them one after another, each for all rows.
  virtual Index n_predictors() const { return 1; }
  virtual std::unique_ptr<Loss> training_loss(Index target, const Weights& train) const = 0;
  // What a fit to the rows `train` is scored by on the rows `held`.
  virtual std::unique_ptr<Loss> scoring_loss(Index target, const Weights& train,
                                             const Weights& held) const = 0;

 private:
  Matrix y_;
};

// `shape` is the family's fixed parameter, if it has one.
std::shared_ptr<Response> make_response(const std::string& family, double shape, Matrix y);

}  // namespace multipen
