// Its state is θ. With r the residual of the normal equations, r'S^-1 r bounds the squared error of
// a fit, and is twice its duality gap. A column with no penalty counts by its own square.

#include "linalg/conjugate_gradient.hpp"
#include "solvers/quadratic/smoother.hpp"

namespace multipen {
namespace {

// The preconditioner is formed again once the weights have changed by this share.
constexpr double kStaleWeights = 0.3;
// Rounding allows no finer solve.
constexpr double kFinestAccuracy = 1e-13;
// A penalty counts in the bound as at least this share of its column's square.
constexpr double kLeastRidge = 1e-10;

class IterativeSmoother final : public Smoother {
 public:
  IterativeSmoother(std::shared_ptr<const Model> model, std::shared_ptr<const Design> design)
      : model_(std::move(model)), design_(std::move(design)) {}

  bool is_iterative() const override { return true; }
  void set_accuracy(double accuracy) override { accuracy_ = accuracy; }
  double gap() const override { return gap_; }

  void set_weights(const Vector& weights) override {
    weights_ = weights;
    if (squares_.size() != 0 && (weights - squared_at_).lpNorm<1>() < kStaleWeights * weights.sum())
      return;
    squared_at_ = weights;
    squares_ = design_->squares(weights);
  }

  bool factor(const Vector& lambdas) override {
    if (lambdas.size() != lambdas_.size() || lambdas != lambdas_) {
      lambdas_ = lambdas;
      penalty_ = LocalPenalty(model_->penalty, lambdas);
    }
    const Eigen::ArrayXd l2 = penalty_.l2;
    // With more columns than rows, a preconditioner proportional to S keeps the iterates in the
    // span of the rows. So no pivot is below what the mean eigenvalue there would be.
    const auto n_rows = static_cast<double>((weights_.array() > 0).count());
    const double trace = (l2 > 0).select(squares_.array() / l2, 0).sum();
    const bool is_wide = static_cast<double>(l2.size()) > n_rows;
    const Eigen::ArrayXd pivots = l2 + squares_.array().max(l2 * (is_wide ? trace / n_rows : 0));
    preconditioner_ = (pivots > 0).select(pivots.inverse(), 0);
    gap_factors_ =
        (l2 > 0).select((l2 + kLeastRidge * squares_.array()).inverse(), preconditioner_);
    gap_ = 0;
    return true;
  }

  Matrix solve(const Matrix& b) override { return solve_normal(design_->transpose_times(b)); }

  Matrix fit(const Matrix& b, double gain, const Vector& enough) override {
    if (fit_.cols() != b.cols()) {
      fit_.setZero(design_->cols(), b.cols());
      eta_.setZero(b.rows(), b.cols());
    }
    const Matrix residuals = design_->transpose_times(b - weights_.asDiagonal() * eta_) -
                             penalty_.l2.asDiagonal() * fit_;
    bool moved = false;
    for (Index t = 0; t < b.cols(); ++t) {
      Vector residual = residuals.col(t);
      double error = residual.cwiseAbs2().dot(gap_factors_);
      const double aim = std::max(enough[t], gain * gain * error);
      // The iteration measures its residual in another norm, so it may need a second run.
      for (Index budget = model_->max_iter; error > aim && budget > 0;) {
        const Iterate step =
            iterate(residual, std::max(std::sqrt(aim / error), kFinestAccuracy), budget);
        fit_.col(t) += step.solution;
        residual = step.residual;
        error = residual.cwiseAbs2().dot(gap_factors_);
        moved = true;
        budget -= step.iterations;
        if (!step.converged)
          gap_ = std::max(gap_, error / std::max(b.col(t).dot(target(b.col(t))), kTiny));
        if (!step.converged || gain > 0 || step.iterations == 0) break;
      }
    }
    if (moved) eta_ = design_->times(fit_);
    return fit_;
  }

  Matrix predict(const Matrix& state) const override {
    return state.cols() == fit_.cols() && state == fit_ ? eta_ : design_->times(state);
  }

  Matrix coefficients(const Matrix& state) const override { return state; }

  Vector penalty(const Matrix& state) const override {
    return (penalty_.l2.asDiagonal() * state.cwiseAbs2()).colwise().sum();
  }

  Sensitivity sensitivity(const Matrix& state, const Matrix& adjoint, Order /*order*/) override {
    return coefficient_sensitivity(penalty_, state, adjoint, {}, Order::kGradient);
  }

  void add_determinant(Evidence& evidence, Order /*order*/) override {
    evidence.edf = estimated_edf(penalty_, [&](const Matrix& b) { return solve_normal(b); });
  }

  Vector leverage_complements() override { throw std::logic_error("this form has no leverages"); }
  Slopes complement_slopes(const Vector& /*u*/, Order /*order*/) override {
    return {leverage_complements(), {}};
  }

 private:
  // z, from b = w z.
  Vector target(const Vector& b) const {
    return (weights_.array() > 0).select(b.cwiseQuotient(weights_), 0);
  }

  Iterate iterate(const Vector& b, double accuracy, Index max_iterations) const {
    return conjugate_gradient(
        b,
        [&](const Vector& v) -> Vector {
          return design_->gram_times(weights_, v) + penalty_.l2.cwiseProduct(v);
        },
        [&](const Vector& r) -> Vector { return preconditioner_.cwiseProduct(r); }, accuracy,
        max_iterations);
  }

  Matrix solve_normal(Matrix b) const {
    for (Index t = 0; t < b.cols(); ++t)
      b.col(t) = iterate(b.col(t), accuracy_, model_->max_iter).solution;
    return b;
  }

  std::shared_ptr<const Model> model_;
  std::shared_ptr<const Design> design_;
  Vector weights_;
  // The diagonal of X'WX, and the weights that it is for.
  Vector squares_;
  Vector squared_at_;
  Vector lambdas_;
  LocalPenalty penalty_;
  Vector preconditioner_;
  Vector gap_factors_;
  double accuracy_ = kFinestAccuracy;
  double gap_ = 0;
  // The last fit, and X times it.
  Matrix fit_;
  Matrix eta_;
};

}  // namespace

MakeSmoother iterative_smoother(std::shared_ptr<const Model> model,
                                std::shared_ptr<const Design> design) {
  return [model = std::move(model), design = std::move(design)] {
    return std::make_unique<IterativeSmoother>(model, design);
  };
}

}  // namespace multipen
