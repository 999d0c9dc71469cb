// The deviance of each family, and the table of their names.

#include <stdexcept>

#include "model/cox.hpp"
#include "model/multinomial.hpp"
#include "model/row_family.hpp"

namespace multipen {
namespace {

// These keep working weights positive and means finite far out in the tails.
constexpr double kLeastVariance = 1e-12;
constexpr double kLargestLogMean = 300;

class Gaussian final : public RowFamily {
 public:
  using RowFamily::RowFamily;
  bool is_least_squares() const override { return true; }

  Eigen::ArrayXd deviances(const Values& y, const Values& eta) const override {
    return (y - eta).square();
  }

  RowDerivatives derivatives(const Values& y, const Values& eta) const override {
    return {y - eta, Eigen::ArrayXd::Ones(y.size()), Eigen::ArrayXd::Zero(y.size())};
  }
};

// With the logit link.
class Binomial : public RowFamily {
 public:
  using RowFamily::RowFamily;

  Eigen::ArrayXd deviances(const Values& y, const Values& eta) const override {
    return 2 * (eta.max(0.0) - (y * eta) + (1 + (-eta.abs()).exp()).log());
  }

  RowDerivatives derivatives(const Values& y, const Values& eta) const override {
    const Eigen::ArrayXd mean = (1 + (-eta).min(kLargestLogMean).exp()).inverse();
    const Eigen::ArrayXd variance = (mean * (1 - mean)).max(kLeastVariance);
    return {y - mean, variance, variance * (1 - (2 * mean))};
  }
};

// A y between 0 and 1, whose saturated fit has an entropy that classes lack.
class Proportion final : public Binomial {
 public:
  using Binomial::Binomial;

  Eigen::ArrayXd deviances(const Values& y, const Values& eta) const override {
    return Binomial::deviances(y, eta) +
           (2 * ((y * y.max(kTiny).log()) + ((1 - y) * (1 - y).max(kTiny).log())));
  }
};

// This family and those below have the log link.
class Poisson final : public RowFamily {
 public:
  using RowFamily::RowFamily;

  Eigen::ArrayXd deviances(const Values& y, const Values& eta) const override {
    return 2 * ((y * (y.max(kTiny).log() - eta - 1)) + eta.min(kLargestLogMean).exp());
  }

  RowDerivatives derivatives(const Values& y, const Values& eta) const override {
    const Eigen::ArrayXd mean = eta.min(kLargestLogMean).exp();
    return {y - mean, mean.max(kLeastVariance), mean};
  }
};

class Gamma final : public RowFamily {
 public:
  using RowFamily::RowFamily;

  Eigen::ArrayXd deviances(const Values& y, const Values& eta) const override {
    const Eigen::ArrayXd log_ratio = y.log() - eta;
    return 2 * (log_ratio.min(kLargestLogMean).exp() - 1 - log_ratio);
  }

  RowDerivatives derivatives(const Values& y, const Values& eta) const override {
    const Eigen::ArrayXd ratio = (y.log() - eta).min(kLargestLogMean).exp();
    return {ratio - 1, ratio.max(kLeastVariance), -ratio};
  }

  Eigen::ArrayXd magnitudes(const Values& y) const override {
    return Eigen::ArrayXd::Ones(y.size());
  }
};

// The variance is a power of the mean, strictly between 1 and 2.
class Tweedie final : public RowFamily {
 public:
  Tweedie(Matrix y, double power) : RowFamily(std::move(y)), fall_(power - 1), rise_(2 - power) {}

  Eigen::ArrayXd deviances(const Values& y, const Values& eta) const override {
    const Eigen::ArrayXd saturated = magnitudes(y);
    return 2 * ((((y * raised(eta, -fall_)) - saturated) / fall_) +
                ((raised(eta, rise_) - saturated) / rise_));
  }

  RowDerivatives derivatives(const Values& y, const Values& eta) const override {
    const Eigen::ArrayXd falling = y * raised(eta, -fall_);
    const Eigen::ArrayXd rising = raised(eta, rise_);
    return {falling - rising, ((fall_ * falling) + (rise_ * rising)).max(kLeastVariance),
            (rise_ * rise_ * rising) - (fall_ * fall_ * falling)};
  }

  Eigen::ArrayXd magnitudes(const Values& y) const override {
    return (y > 0).cast<double>() * raised(y.max(kTiny).log(), rise_);
  }

 private:
  static Eigen::ArrayXd raised(const Values& log, double power) {
    return (power * log).min(kLargestLogMean).exp();
  }

  double fall_;
  double rise_;
};

// The variance is μ + μ² / shape.
class NegativeBinomial final : public RowFamily {
 public:
  NegativeBinomial(Matrix y, double shape) : RowFamily(std::move(y)), shape_(shape) {}

  Eigen::ArrayXd deviances(const Values& y, const Values& eta) const override {
    const Eigen::ArrayXd mean = eta.min(kLargestLogMean).exp();
    return 2 * ((y * (y.max(kTiny).log() - eta.min(kLargestLogMean))) +
                ((y + shape_) * ((mean / shape_).log1p() - (y / shape_).log1p())));
  }

  RowDerivatives derivatives(const Values& y, const Values& eta) const override {
    const Eigen::ArrayXd mean = eta.min(kLargestLogMean).exp();
    const Eigen::ArrayXd share = shape_ / (mean + shape_);
    const Eigen::ArrayXd curvature = (y + shape_) * share * mean / (mean + shape_);
    return {share * (y - mean), curvature.max(kLeastVariance), curvature * ((2 * share) - 1)};
  }

 private:
  double shape_;
};

}  // namespace

std::shared_ptr<Response> make_response(const std::string& family, double shape, Matrix y) {
  if (family == "gaussian") return std::make_shared<Gaussian>(std::move(y));
  if (family == "binomial") return std::make_shared<Binomial>(std::move(y));
  if (family == "poisson") return std::make_shared<Poisson>(std::move(y));
  if (family == "proportion") return std::make_shared<Proportion>(std::move(y));
  if (family == "gamma") return std::make_shared<Gamma>(std::move(y));
  if (family == "tweedie") return std::make_shared<Tweedie>(std::move(y), shape);
  if (family == "negative_binomial") return std::make_shared<NegativeBinomial>(std::move(y), shape);
  if (family == "multinomial") return multinomial_response(std::move(y), static_cast<Index>(shape));
  if (family == "cox") return cox_response(std::move(y));
  throw std::invalid_argument("the core has no family named " + family);
}

}  // namespace multipen
