// Response families with canonical links.
#pragma once

#include "base/types.hpp"

namespace multipen {

enum class Family : char { kGaussian, kBinomial, kPoisson };

// The mean at a linear predictor, and its first two derivatives.
struct Response {
  Response(Family family, const Vector& eta);
  Vector mean;
  Vector variance;
  Vector skew;
};

// The weighted sum of unit deviances. Rows of zero weight count for nothing, even if they overflow.
double deviance(Family family, const Eigen::Ref<const Vector>& y, const Vector& eta,
                const Vector& weights);

}  // namespace multipen
