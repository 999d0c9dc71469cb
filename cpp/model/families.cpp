// The deviance of each family, and the table of their names.

#include <stdexcept>

#include "model/cox.hpp"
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
class Binomial final : public RowFamily {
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

// With the log link.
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

}  // namespace

std::shared_ptr<Response> make_response(const std::string& family, double /*shape*/, Matrix y) {
  if (family == "gaussian") return std::make_shared<Gaussian>(std::move(y));
  if (family == "binomial") return std::make_shared<Binomial>(std::move(y));
  if (family == "poisson") return std::make_shared<Poisson>(std::move(y));
  if (family == "cox") return cox_response(std::move(y));
  throw std::invalid_argument("the core has no family named " + family);
}

}  // namespace multipen
