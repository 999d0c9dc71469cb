#include "base/family.hpp"

#include <cmath>

namespace multipen {
namespace {

// Keeps working weights positive and means finite far out in the tails.
constexpr double kLeastVariance = 1e-12;
constexpr double kLargestLogMean = 300;

}  // namespace

Response::Response(Family family, const Vector& eta) {
  switch (family) {
    case Family::kGaussian:
      mean = eta;
      variance.setOnes(eta.size());
      skew.setZero(eta.size());
      return;
    case Family::kBinomial:
      mean = (1 + (-eta.array()).min(kLargestLogMean).exp()).inverse();
      variance = (mean.array() * (1 - mean.array())).max(kLeastVariance);
      skew = variance.array() * (1 - 2 * mean.array());
      return;
    case Family::kPoisson:
      mean = eta.array().min(kLargestLogMean).exp();
      variance = mean.cwiseMax(kLeastVariance);
      skew = mean;
      return;
  }
}

double deviance(Family family, const Eigen::Ref<const Vector>& y, const Vector& eta,
                const Vector& weights) {
  const auto e = eta.array();
  switch (family) {
    case Family::kGaussian:
      return (weights.array() * (y.array() - e).square()).sum();
    case Family::kBinomial:
      return 2 *
             (weights.array() * (e.max(0.0) - y.array() * e + (1 + (-e.abs()).exp()).log())).sum();
    case Family::kPoisson:
      return 2 * (weights.array() * (y.array() * (y.array().max(1e-300).log() - e - 1) +
                                     e.min(kLargestLogMean).exp()))
                     .sum();
  }
  return kNaN;
}

}  // namespace multipen
