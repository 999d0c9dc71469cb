#include "model/row_family.hpp"

namespace multipen {
namespace {

// Rows are taken this many at a time, so that a family's temporaries stay in the cache.
constexpr Index kRowsAtOnce = 2048;

class DiagonalExpansion final : public Expansion {
 public:
  explicit DiagonalExpansion(Index rows) : third(rows) {
    residual.resize(rows);
    curvature.resize(rows);
  }

  Matrix hessian_times(const Matrix& moves) const override {
    return curvature.asDiagonal() * moves;
  }
  Matrix third_times(const Vector& direction, const Matrix& moves) const override {
    return curvature_gradient(direction).asDiagonal() * moves;
  }
  Vector curvature_gradient(const Vector& u) const override { return third.cwiseProduct(u); }
  bool is_diagonal() const override { return true; }

  Vector third;
};

class RowLoss final : public Loss {
 public:
  RowLoss(const RowFamily& family, Index target, const Weights& weights)
      : family_(family), y_(family.y().col(target)), shares_(weights.shares) {}

  double deviance(const Eigen::Ref<const Vector>& eta) const override {
    double sum = 0;
    for (Index top = 0; top < eta.size(); top += kRowsAtOnce) {
      const Index size = std::min(kRowsAtOnce, eta.size() - top);
      const auto deviances = family_.deviances(y_.segment(top, size), eta.segment(top, size));
      sum += shares_->segment(top, size).dot(deviances.matrix());
    }
    return sum;
  }

  std::shared_ptr<const Expansion> expand(const Eigen::Ref<const Vector>& eta) const override {
    auto local = std::make_shared<DiagonalExpansion>(eta.size());
    for (Index top = 0; top < eta.size(); top += kRowsAtOnce) {
      const Index size = std::min(kRowsAtOnce, eta.size() - top);
      const auto rows = family_.derivatives(y_.segment(top, size), eta.segment(top, size));
      const auto shares = shares_->segment(top, size).array();
      local->residual.segment(top, size) = shares * rows.residual;
      local->curvature.segment(top, size) = shares * rows.curvature;
      local->third.segment(top, size) = shares * rows.third;
    }
    return local;
  }

  double magnitude() const override {
    return std::sqrt(shares_->dot(family_.magnitudes(y_).square().matrix()));
  }

 private:
  const RowFamily& family_;
  Eigen::Ref<const Vector> y_;
  std::shared_ptr<const Vector> shares_;
};

}  // namespace

std::unique_ptr<Loss> RowFamily::training_loss(Index target, const Weights& train) const {
  return std::make_unique<RowLoss>(*this, target, train);
}

std::unique_ptr<Loss> RowFamily::scoring_loss(Index target, const Weights& /*train*/,
                                              const Weights& held) const {
  return std::make_unique<RowLoss>(*this, target, held);
}

}  // namespace multipen
