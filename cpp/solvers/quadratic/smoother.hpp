// Weighted least squares with quadratic penalties: minimises
//
//   sum_i w_i (z_i - η_i)² / 2 + θ'Sθ / 2,   η = Xθ,   S = sum_j λ_j S_j
//
// in one of several forms. A state is the form's own record of θ, a column per right-hand side.
// It is linear in the right-hand side, and means something only at the λ that it was solved at.
#pragma once

#include "solvers/gram_splits.hpp"
#include "solvers/quadratic/predictor_blocks.hpp"
#include "solvers/sensitivity.hpp"

namespace multipen {

class Smoother {
 public:
  virtual ~Smoother() = default;

  virtual void set_weights(const Vector& weights) = 0;
  // Returns false if the fit is not determined to working precision.
  virtual bool factor(const Vector& lambdas) = 0;
  // H^-1 X'b, for b on all rows; the fit is at b = w z.
  virtual Matrix solve(const Matrix& b) = 0;
  // solve(b) for the b of a fit. An iterative form goes on from its last fit, until the error has
  // shrunk by `gain`, or until its square is within `enough`, in the units of the deviance.
  virtual Matrix fit(const Matrix& b, double /*gain*/, const Vector& /*enough*/) {
    return solve(b);
  }
  // Whether it has no factor, so that new weights cost nothing, and there are no determinants.
  virtual bool is_iterative() const { return false; }
  // Roughly how many fits cost as much as new weights and their factor.
  virtual double renewal_cost() const { return 1; }
  // The relative accuracy that is asked of an iterative form's solves.
  virtual void set_accuracy(double /*accuracy*/) {}
  // The relative error that the solves since factor() have left, if they stopped short.
  virtual double gap() const { return 0; }
  // A solver for so many predictors whose solutions are this form's states, if there is one.
  virtual std::unique_ptr<PredictorBlocks> blocks(Index /*copies*/) const { return nullptr; }

  virtual Matrix predict(const Matrix& state) const = 0;
  virtual Matrix coefficients(const Matrix& state) const = 0;
  // θ'Sθ
  virtual Vector penalty(const Matrix& state) const = 0;
  // Its moves are those of η.
  virtual Sensitivity sensitivity(const Matrix& state, const Matrix& adjoint, Order order) = 0;
  virtual Slopes misfit_slopes(const Matrix& state, Order order) {
    return multipen::misfit_slopes(sensitivity(state, state, order));
  }
  // z - η on the weighted rows, without cancellation where the form can avoid it.
  virtual Matrix residuals(const Matrix& state, const Matrix& z) const {
    return z - predict(state);
  }

  // By group and column, the product of the group's part of η with `values`.
  virtual Matrix group_products(const Matrix& /*state*/, const Matrix& /*values*/) const {
    throw std::logic_error("this form does not keep the groups apart");
  }

  // One minus each row's leverage.
  virtual Vector leverage_complements() = 0;
  // The slopes of u'leverage_complements().
  virtual Slopes complement_slopes(const Vector& u, Order order) = 0;
  // Fills the determinant and, with derivatives, its slopes at fixed weights and the degrees of
  // freedom.
  virtual void add_determinant(Evidence& evidence, Order order) = 0;
  virtual Covariance covariance() { throw std::logic_error("this form has no covariance"); }
};

using MakeSmoother = std::function<std::unique_ptr<Smoother>()>;

// The primal form: a p x p factorisation.
MakeSmoother primal_smoother(std::shared_ptr<const Model> model,
                             std::shared_ptr<const Design> design);

// The same without a factorisation, by conjugate gradients. It gives no second derivatives and no
// leverages, and only an estimate of the degrees of freedom.
MakeSmoother iterative_smoother(std::shared_ptr<const Model> model,
                                std::shared_ptr<const Design> design);

// One smoother for each of several linear predictors that sum to zero in every row, and that have
// the same weights. Coefficient j of predictor k is number j * copies + k.
MakeSmoother stacked_smoother(MakeSmoother each, Index copies);

// Whether split 0 stands for leaving out each of its validation rows in turn, for least squares.
enum class FirstSplit : char { kPlain, kLeaveOneOut };

// Folds of any loss.
Problem smoother_problem(std::shared_ptr<const Model> model, std::shared_ptr<const Rows> rows,
                         std::vector<Split> splits, MakeSmoother smoother, FirstSplit first);

// Least-squares folds in primal form, on their Gram matrices.
Problem gram_ridge_problem(std::shared_ptr<const Model> model,
                           std::shared_ptr<const GramSplits> splits);

}  // namespace multipen
