#include "model/loss.hpp"

namespace multipen {
namespace {

class ExpansionDifference final : public Expansion {
 public:
  ExpansionDifference(std::shared_ptr<const Expansion> a, std::shared_ptr<const Expansion> b)
      : a_(std::move(a)), b_(std::move(b)) {
    residual = a_->residual - b_->residual;
    curvature = a_->curvature - b_->curvature;
  }

  Matrix hessian_times(const Matrix& moves) const override {
    return a_->hessian_times(moves) - b_->hessian_times(moves);
  }
  Matrix third_times(const Vector& direction, const Matrix& moves) const override {
    return a_->third_times(direction, moves) - b_->third_times(direction, moves);
  }
  Vector curvature_gradient(const Vector& u) const override {
    return a_->curvature_gradient(u) - b_->curvature_gradient(u);
  }
  bool is_diagonal() const override { return a_->is_diagonal() && b_->is_diagonal(); }

 private:
  std::shared_ptr<const Expansion> a_;
  std::shared_ptr<const Expansion> b_;
};

class LossDifference final : public Loss {
 public:
  LossDifference(std::unique_ptr<Loss> a, std::unique_ptr<Loss> b)
      : a_(std::move(a)), b_(std::move(b)) {}

  double deviance(const Eigen::Ref<const Vector>& eta) const override {
    return a_->deviance(eta) - b_->deviance(eta);
  }
  std::shared_ptr<const Expansion> expand(const Eigen::Ref<const Vector>& eta) const override {
    return std::make_shared<ExpansionDifference>(a_->expand(eta), b_->expand(eta));
  }
  double magnitude() const override { return a_->magnitude() + b_->magnitude(); }

 private:
  std::unique_ptr<Loss> a_;
  std::unique_ptr<Loss> b_;
};

}  // namespace

Weights::Weights(Vector weights) : total(weights.sum()) {
  if (total > 0) weights /= total;
  shares = std::make_shared<const Vector>(std::move(weights));
}

std::unique_ptr<Loss> difference(std::unique_ptr<Loss> a, std::unique_ptr<Loss> b) {
  return std::make_unique<LossDifference>(std::move(a), std::move(b));
}

}  // namespace multipen
