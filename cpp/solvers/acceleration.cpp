#include "solvers/acceleration.hpp"

#include "linalg/cholesky.hpp"

namespace multipen {
namespace {

constexpr Index kRememberedSteps = 6;
// Added to the products' diagonal, relatively, so that moves which are alike get moderate shares.
constexpr double kMixtureRidge = 1e-6;

}  // namespace

Estimate Acceleration::mix(Estimate end, Vector move) {
  if (count(steps_) == kRememberedSteps) steps_.pop_front();
  const Index earlier = count(steps_);
  steps_.push_back({std::move(end), std::move(move)});
  const Step& last = steps_.back();
  Matrix products(earlier + 1, earlier + 1);
  products.topLeftCorner(earlier, earlier) = products_.bottomRightCorner(earlier, earlier);
  for (Index k = 0; k <= earlier; ++k) {
    products(k, earlier) = products(earlier, k) = steps_[k].move.dot(last.move);
  }
  products_.swap(products);

  Cholesky factor;
  factor.factor(products_, kMixtureRidge * products_.diagonal());
  Vector shares = factor.solve(Vector::Ones(earlier + 1));
  shares /= shares.sum();
  Estimate mixed = last.end;
  for (Index k = 0; shares.allFinite() && k < earlier; ++k) {
    mixed.state += shares[k] * (steps_[k].end.state - last.end.state);
    mixed.eta += shares[k] * (steps_[k].end.eta - last.end.eta);
  }
  return mixed;
}

}  // namespace multipen
