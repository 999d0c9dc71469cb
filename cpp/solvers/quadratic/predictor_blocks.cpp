#include "solvers/quadratic/predictor_blocks.hpp"

#include "linalg/conjugate_gradient.hpp"

namespace multipen {
namespace {

// The blocks of one fold may have this many entries, and their factors as many again.
constexpr Index kMostBlockEntries = 4000000;
// They are stale once the weights have changed by this share.
constexpr double kStaleBlocks = 0.2;
// A block's weights are at least this share of those that the predictors have in common. Where a
// class is separated they vanish, and the block would magnify rounding error without limit.
constexpr double kLeastCurvatureShare = 1e-3;
// A pass over the rows costs this many times less for each of several predictors than for one.
constexpr double kSharedPassGain = 2;

Vector end_to_end(const Matrix& m) { return Vector::Map(m.data(), m.size()); }

void centre_rows(Matrix& m) {
  Vector mean = Vector::Zero(m.rows());
  for (Index k = 0; k < m.cols(); ++k) mean += m.col(k) / static_cast<double>(m.cols());
  for (Index k = 0; k < m.cols(); ++k) m.col(k) -= mean;
}

}  // namespace

std::unique_ptr<PredictorBlocks> PredictorBlocks::make(const Model& model, const Design& design,
                                                       Index copies) {
  const Index entries = copies * (design.cols() - design.n_levels()) * design.cols();
  if (entries > kMostBlockEntries) return nullptr;
  return std::make_unique<PredictorBlocks>(model, design, copies);
}

PredictorBlocks::PredictorBlocks(const Model& model, const Design& design, Index copies)
    : design_(design), grams_(copies), equations_(copies, NormalEquations(model)) {}

void PredictorBlocks::form(const Expansion& local) {
  const Matrix weights = apart(local.diagonal().cwiseMax(kLeastCurvatureShare * local.curvature));
  for (Index k = 0; k < count(grams_); ++k) grams_[k] = design_.gram(weights.col(k));
  formed_at_ = local.bound();
  iterations_ = 0;
}

bool PredictorBlocks::prepare(const Expansion& local, const Vector& lambdas) {
  const bool are_due = static_cast<double>(iterations_) > kSharedPassGain * design_.gram_cost();
  const bool renews = are_due && (formed_at_.size() == 0 || local.drift(formed_at_) > kStaleBlocks);
  if (renews) form(local);
  if (formed_at_.size() == 0) return false;
  if (renews || lambdas != lambdas_) {
    lambdas_ = lambdas;
    for (Index k = 0; k < count(grams_); ++k) equations_[k].factor(grams_[k], lambdas);
  }
  return true;
}

Matrix PredictorBlocks::apart(const Vector& stacked) const {
  return Matrix::Map(stacked.data(), stacked.size() / count(grams_), count(grams_));
}

Vector PredictorBlocks::precondition(const Vector& residual) const {
  Matrix sides = apart(residual);
  centre_rows(sides);
  for (Index k = 0; k < sides.cols(); ++k) sides.col(k) = equations_[k].solve(sides.col(k));
  centre_rows(sides);
  return end_to_end(sides);
}

Vector PredictorBlocks::solve(const Expansion& local, const Vector& u, double accuracy,
                              Index max_iterations) {
  const Vector ridge = equations_[0].penalty().l2.replicate(count(grams_), 1);
  const auto gather = [&](const Vector& v) {
    return end_to_end(design_.transpose_times(apart(v)));
  };
  const auto apply = [&](const Vector& theta) -> Vector {
    return gather(local.hessian_times(end_to_end(design_.times(apart(theta))))) +
           ridge.cwiseProduct(theta);
  };
  Iterate found = conjugate_gradient(
      gather(u), apply, [&](const Vector& r) { return precondition(r); }, accuracy, max_iterations);
  charge(found.iterations);
  return std::move(found.solution);
}

}  // namespace multipen
