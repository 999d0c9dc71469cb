// The predictors are right-hand sides of one smoother, so they share its factorisation. A state is
// theirs, end to end.
//
// A loss that ignores what the predictors have in common leaves that part to the penalty, which
// takes it to zero. So every right-hand side is centred over the predictors, and the determinant
// and the degrees of freedom count one predictor fewer than there are.

#include "solvers/quadratic/smoother.hpp"

namespace multipen {
namespace {

class StackedSmoother final : public Smoother {
 public:
  StackedSmoother(std::unique_ptr<Smoother> each, Index copies)
      : each_(std::move(each)), copies_(copies) {}

  void set_weights(const Vector& weights) override {
    each_->set_weights(weights.head(weights.size() / copies_));
  }
  bool factor(const Vector& lambdas) override { return each_->factor(lambdas); }
  double renewal_cost() const override { return each_->renewal_cost(); }
  double gap() const override { return each_->gap(); }
  std::unique_ptr<PredictorBlocks> blocks(Index copies) const override {
    return each_->blocks(copies);
  }

  Matrix solve(const Matrix& b) override {
    Matrix sides = apart(b);
    for (Index m = 0; m < b.cols(); ++m) {
      const Vector mean = sum(sides.middleCols(m * copies_, copies_), 1) / copies_;
      for (Index k = 0; k < copies_; ++k) sides.col((m * copies_) + k) -= mean;
    }
    return together(each_->solve(sides));
  }

  Matrix predict(const Matrix& state) const override {
    return together(each_->predict(apart(state)));
  }

  Matrix coefficients(const Matrix& state) const override {
    const Matrix coefs = each_->coefficients(apart(state)).transpose();
    return Matrix::Map(coefs.data(), coefs.size(), 1);
  }

  Vector penalty(const Matrix& state) const override {
    return sum(each_->penalty(apart(state)).transpose(), 1).transpose();
  }

  Sensitivity sensitivity(const Matrix& state, const Matrix& adjoint, Order order) override {
    const Sensitivity parts = each_->sensitivity(apart(state), apart(adjoint), order);
    Sensitivity result{sum(parts.gradient, 1), {}, {}};
    if (parts.moves.size() == 0) return result;
    // Second derivatives are asked for one target, so the moves are by predictor and parameter.
    const Index size = parts.gradient.rows();
    const Index n = parts.moves.rows();
    result.cross = sum(parts.cross, size);
    result.moves.resize(n * copies_, size);
    for (Index k = 0; k < copies_; ++k) {
      result.moves.middleRows(k * n, n) = parts.moves.middleCols(k * size, size);
    }
    return result;
  }

  Vector leverage_complements() override {
    const Vector complements = 1 - (contrasts() / static_cast<double>(copies_) *
                                    (1 - each_->leverage_complements().array()));
    return complements.replicate(copies_, 1);
  }

  Slopes complement_slopes(const Vector& /*u*/, Order /*order*/) override {
    throw std::logic_error("several predictors have no closed form for leave-one-out");
  }

  void add_determinant(Evidence& evidence, Order order) override {
    each_->add_determinant(evidence, order);
    evidence.log_determinant *= contrasts();
    evidence.determinant_slopes.gradient *= contrasts();
    evidence.determinant_slopes.hessian *= contrasts();
    evidence.edf *= contrasts();
  }

  // That of one predictor.
  Covariance covariance() override { return each_->covariance(); }

 private:
  double contrasts() const { return static_cast<double>(copies_ - 1); }
  Matrix apart(const Matrix& m) const {
    return Matrix::Map(m.data(), m.rows() / copies_, m.cols() * copies_);
  }
  Matrix together(const Matrix& m) const {
    return Matrix::Map(m.data(), m.rows() * copies_, m.cols() / copies_);
  }
  // Sums over the predictors, whose blocks of this width lie side by side.
  Matrix sum(const Matrix& m, Index width) const {
    Matrix sums = Matrix::Zero(m.rows(), m.cols() / copies_);
    for (Index b = 0; b < m.cols() / width; ++b) {
      sums.middleCols(b / copies_ * width, width) += m.middleCols(b * width, width);
    }
    return sums;
  }

  std::unique_ptr<Smoother> each_;
  Index copies_;
};

}  // namespace

MakeSmoother stacked_smoother(MakeSmoother each, Index copies) {
  return [each = std::move(each), copies] {
    return std::make_unique<StackedSmoother>(each(), copies);
  };
}

}  // namespace multipen
