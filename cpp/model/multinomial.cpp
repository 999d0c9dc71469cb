// With p = softmax(η) and weight w, half a row's deviance is -w log p_y, and its Hessian is
// w (diag(p) - p p'). Every array here has a row for each row and a column for each class.

#include "model/multinomial.hpp"

namespace multipen {
namespace {

using ByClass = Eigen::ArrayXXd;

// Second derivatives are taken at no less than this probability. Where a class is separated, they
// would otherwise vanish, and turn rounding error into an enormous step.
constexpr double kLeastProbability = 1e-15;
// Keeps working weights positive where one class is all but certain.
constexpr double kLeastClassVariance = 1e-12;
// Keeps the products of probabilities from underflow, which is slow.
constexpr double kLeastLogOdds = -200;

Eigen::Map<const ByClass> by_class(const double* stacked, Index size, Index rows) {
  return {stacked, rows, size / rows};
}

Eigen::ArrayXd class_sums(const Eigen::Ref<const ByClass>& values) {
  Eigen::ArrayXd sums = values.col(0);
  for (Index k = 1; k < values.cols(); ++k) sums += values.col(k);
  return sums;
}

struct Softmax {
  Softmax(const Eigen::Ref<const Vector>& eta, Index rows)
      : odds(by_class(eta.data(), eta.size(), rows)), top(odds.col(0)) {
    for (Index k = 1; k < odds.cols(); ++k) top = top.max(odds.col(k));
    for (Index k = 0; k < odds.cols(); ++k) {
      odds.col(k) = (odds.col(k) - top).max(kLeastLogOdds).exp();
    }
    total = class_sums(odds);
  }

  ByClass odds;  // against the most probable class
  Eigen::ArrayXd top;
  Eigen::ArrayXd total;
};

class MultinomialExpansion final : public Expansion {
 public:
  MultinomialExpansion(const Softmax& at, const Indices& observed, const Vector& shares)
      : p_(at.odds.rows(), at.odds.cols()), weighted_(p_.rows(), p_.cols()) {
    const Index n = shares.size();
    const Eigen::ArrayXd scale = at.total.inverse();
    const double rest = 1 - (kLeastProbability * static_cast<double>(p_.cols()));
    residual.resize(p_.size());
    for (Index k = 0; k < p_.cols(); ++k) {
      residual.segment(k * n, n) = -at.odds.col(k) * scale * shares.array();
      p_.col(k) = kLeastProbability + (rest * at.odds.col(k) * scale);
      weighted_.col(k) = p_.col(k) * shares.array();
    }
    // A row's own class takes what the others leave, since 1 - p would lose its digits near 1.
    for (Index i = 0; i < n; ++i) residual[observed[i]] = 0;
    const Eigen::ArrayXd others = class_sums(by_class(residual.data(), residual.size(), n));
    for (Index i = 0; i < n; ++i) residual[observed[i]] = -others[i];
    const ByClass variances = (p_ * (1 - p_)).max(kLeastClassVariance).colwise() * shares.array();
    bound_ = 2 * Vector::Map(variances.data(), p_.size());
    curvature = (class_sums(variances) / contrasts()).matrix().replicate(p_.cols(), 1);
  }

  Matrix hessian_times(const Matrix& moves) const override {
    Matrix images(moves.rows(), moves.cols());
    for (Index m = 0; m < moves.cols(); ++m) {
      const auto v = by_class(moves.col(m).data(), moves.rows(), p_.rows());
      const Eigen::ArrayXd centres = means(v);
      for (Index k = 0; k < v.cols(); ++k)
        column(images, m).col(k) = weighted_.col(k) * (v.col(k) - centres);
    }
    return images;
  }

  Matrix third_times(const Vector& direction, const Matrix& moves) const override {
    const ByClass a = centred(unstacked(direction));
    Matrix images(moves.rows(), moves.cols());
    for (Index m = 0; m < moves.cols(); ++m) {
      column(images, m) = weighted_ * centred(a * centred(unstacked(moves.col(m))));
    }
    return images;
  }

  // A row's curvature is w (1 - p'p) / (K - 1).
  Vector curvature_gradient(const Vector& u) const override {
    const ByClass slopes =
        (weighted_ * centred(p_)).colwise() * (-2 / contrasts() * class_sums(unstacked(u)));
    return Vector::Map(slopes.data(), slopes.size());
  }

  bool is_diagonal() const override { return false; }
  Index n_predictors() const override { return p_.cols(); }
  Vector diagonal() const override { return bound_ / 2; }
  // Twice the diagonal, by Gershgorin's theorem.
  const Vector& bound() const override { return bound_; }

 private:
  double contrasts() const { return static_cast<double>(p_.cols() - 1); }
  ByClass unstacked(const Eigen::Ref<const Vector>& v) const {
    return by_class(v.data(), v.size(), p_.rows());
  }
  Eigen::Map<ByClass> column(Matrix& stacked, Index m) const {
    return {stacked.col(m).data(), p_.rows(), p_.cols()};
  }
  // Each row's mean under p.
  Eigen::ArrayXd means(const Eigen::Ref<const ByClass>& v) const {
    Eigen::ArrayXd sums = p_.col(0) * v.col(0);
    for (Index k = 1; k < v.cols(); ++k) sums += p_.col(k) * v.col(k);
    return sums;
  }
  ByClass centred(const ByClass& v) const { return v.colwise() - means(v); }

  ByClass p_;
  ByClass weighted_;
  Vector bound_;
};

class MultinomialLoss final : public Loss {
 public:
  MultinomialLoss(const Indices& observed, const Weights& weights)
      : observed_(observed), shares_(weights.shares) {}

  double deviance(const Eigen::Ref<const Vector>& eta) const override {
    const Softmax at(eta, shares_->size());
    Eigen::ArrayXd losses = at.total.log();
    for (Index i = 0; i < losses.size(); ++i) losses[i] += at.top[i] - eta[observed_[i]];
    return 2 * shares_->dot(losses.matrix());
  }

  std::shared_ptr<const Expansion> expand(const Eigen::Ref<const Vector>& eta) const override {
    return std::make_shared<MultinomialExpansion>(Softmax(eta, shares_->size()), observed_,
                                                  *shares_);
  }

  double magnitude() const override { return 1; }

 private:
  const Indices& observed_;
  std::shared_ptr<const Vector> shares_;
};

class Multinomial final : public Response {
 public:
  Multinomial(Matrix y, Index n_classes)
      : Response(std::move(y)), n_classes_(n_classes), observed_(this->y().rows()) {
    for (Index i = 0; i < count(observed_); ++i) {
      observed_[i] = i + (count(observed_) * static_cast<Index>(this->y()(i, 0)));
    }
  }

  Index n_predictors() const override { return n_classes_; }

  std::unique_ptr<Loss> training_loss(Index /*target*/, const Weights& train) const override {
    return std::make_unique<MultinomialLoss>(observed_, train);
  }

  std::unique_ptr<Loss> scoring_loss(Index /*target*/, const Weights& /*train*/,
                                     const Weights& held) const override {
    return std::make_unique<MultinomialLoss>(observed_, held);
  }

 private:
  Index n_classes_;
  Indices observed_;  // the position in η of each row's own class
};

}  // namespace

std::shared_ptr<Response> multinomial_response(Matrix y, Index n_classes) {
  return std::make_shared<Multinomial>(std::move(y), n_classes);
}

}  // namespace multipen
