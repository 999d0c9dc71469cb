#include "solvers/quadratic/normal_equations.hpp"
#include "solvers/quadratic/smoother.hpp"

namespace multipen {
namespace {

// Its state is θ.
class PrimalSmoother final : public Smoother {
 public:
  PrimalSmoother(std::shared_ptr<const Model> model, std::shared_ptr<const Design> design)
      : model_(std::move(model)), design_(std::move(design)), equations_(*model_) {}

  void set_weights(const Vector& weights) override {
    weights_ = weights;
    gram_ = design_->gram(weights);
  }

  bool factor(const Vector& lambdas) override {
    equations_.factor(gram_, lambdas);
    return true;
  }

  double renewal_cost() const override { return design_->gram_cost(); }
  std::unique_ptr<PredictorBlocks> blocks(Index copies) const override {
    return PredictorBlocks::make(*model_, *design_, copies);
  }

  Matrix solve(const Matrix& b) override { return equations_.solve(design_->transpose_times(b)); }
  Matrix predict(const Matrix& state) const override { return design_->times(state); }
  Matrix coefficients(const Matrix& state) const override { return state; }

  Vector penalty(const Matrix& state) const override {
    return (equations_.penalty().l2.asDiagonal() * state.cwiseAbs2()).colwise().sum();
  }

  Sensitivity sensitivity(const Matrix& state, const Matrix& adjoint, Order order) override {
    Sensitivity result = equations_.sensitivity(state, adjoint, order);
    if (order == Order::kHessian) result.moves = predict(result.moves);
    return result;
  }

  Slopes misfit_slopes(const Matrix& state, Order order) override {
    return multipen::misfit_slopes(equations_.sensitivity(state, state, order));
  }

  Vector leverage_complements() override {
    return 1 - weights_.array() * design_->row_forms(equations_.inverse()).array();
  }

  Slopes complement_slopes(const Vector& u, Order order) override {
    return equations_.trace_slopes(design_->gram(-u.cwiseProduct(weights_)), order);
  }

  void add_determinant(Evidence& evidence, Order order) override {
    equations_.add_determinant(evidence, order);
  }

  Covariance covariance() override { return equations_.covariance(); }

 private:
  std::shared_ptr<const Model> model_;
  std::shared_ptr<const Design> design_;
  Vector weights_;
  Gram gram_;
  NormalEquations equations_;
};

}  // namespace

MakeSmoother primal_smoother(std::shared_ptr<const Model> model,
                             std::shared_ptr<const Design> design) {
  return [model = std::move(model), design = std::move(design)] {
    return std::make_unique<PrimalSmoother>(model, design);
  };
}

}  // namespace multipen
