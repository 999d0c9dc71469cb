#include "runtime/parallel.hpp"
#include "solvers/quadratic/normal_equations.hpp"
#include "solvers/quadratic/smoother.hpp"

namespace multipen {
namespace {

// The misfit is a difference, and below this share of y'y it is rounding error.
constexpr double kLeastMisfit = 1e-15;
// The points in one task. They share nothing but the fold's sums.
constexpr Index kGramRidgeChunk = 64;

class GramRidgeFold final : public Fold {
 public:
  GramRidgeFold(std::shared_ptr<const Model> model, std::shared_ptr<const GramSplits> splits,
                Index split, Indices targets)
      : model_(std::move(model)),
        splits_(std::move(splits)),
        split_(split),
        targets_(std::move(targets)),
        train_(splits_->train(split)),
        xy_(train_->xy(Eigen::all, targets_)),
        equations_(*model_) {}

  Trace walk(const Matrix& lambdas, Want want, Accuracy /*accuracy*/) override {
    Trace trace{Matrix(want == Want::kLosses ? count(targets_) : xy_.size(), lambdas.cols()),
                Vector::Zero(lambdas.cols())};
    for (Index m = 0; m < lambdas.cols(); ++m) {
      checkpoint();
      solve(lambdas.col(m));
      trace.values.col(m) = want == Want::kLosses ? splits_->losses(split_, theta_, targets_)
                                                  : Vector(theta_.reshaped());
    }
    return trace;
  }

  Derivatives derivatives(const Vector& lambdas, Order order) override {
    solve(lambdas);
    const Matrix adjoint = equations_.solve(splits_->loss_gradients(split_, theta_, targets_));
    const Sensitivity sensitivity = equations_.sensitivity(theta_, adjoint, order);
    Derivatives result{
        splits_->losses(split_, theta_, targets_).transpose(), {sensitivity.gradient, {}}, {}};
    if (order == Order::kHessian) {
      const Moments& held = splits_->validation(split_);
      result.slopes = loss_slopes(sensitivity, sensitivity.moves,
                                  2 / held.weight * held.xx.times(sensitivity.moves));
    }
    return result;
  }

  Evidence evidence(const Vector& lambdas, Order order) override {
    solve(lambdas);
    Evidence result;
    equations_.add_determinant(result, order);
    const Vector yy = train_->yy(targets_);
    result.misfit =
        (yy - xy_.cwiseProduct(theta_).colwise().sum().transpose()).cwiseMax(kLeastMisfit * yy);
    result.penalty = theta_.cwiseAbs2().transpose() * equations_.penalty().l2;
    if (order == Order::kValue) return result;
    result.misfit_slopes = misfit_slopes(equations_.sensitivity(theta_, theta_, order));
    return result;
  }

  Covariance covariance(const Vector& lambdas) override {
    solve(lambdas);
    return equations_.covariance();
  }

 private:
  void solve(const Vector& lambdas) {
    if (theta_.size() != 0 && lambdas == lambdas_) return;
    equations_.factor(train_->xx, lambdas);
    theta_ = equations_.solve(xy_);
    lambdas_ = lambdas;
  }

  std::shared_ptr<const Model> model_;
  std::shared_ptr<const GramSplits> splits_;
  Index split_;
  Indices targets_;
  std::shared_ptr<const Moments> train_;
  Matrix xy_;
  NormalEquations equations_;
  Vector lambdas_;
  Matrix theta_;
};

}  // namespace

Problem gram_ridge_problem(std::shared_ptr<const Model> model,
                           std::shared_ptr<const GramSplits> splits) {
  return {
      [model = std::move(model), splits = std::move(splits)](Index split, const Indices& targets) {
        return std::make_unique<GramRidgeFold>(model, splits, split, targets);
      },
      true, kGramRidgeChunk};
}

}  // namespace multipen
