#include "solvers/quadratic/smoother_fold.hpp"

#include <cmath>

#include "runtime/parallel.hpp"

namespace multipen {
namespace {

// The squared step in η at which reweighting stops, relative to the objective. The first is as
// exact as rounding allows. A search, which asks for second derivatives, can bear the second.
constexpr double kStepTol = 1e-17;
constexpr double kSearchStepTol = 1e-8;
// The relative accuracy of an iterative form's solves for a gradient, and for a search's.
constexpr double kGradientAccuracy = 1e-9;
constexpr double kSearchAccuracy = 1e-2;
// The same for the degrees of freedom, whose error is the square of this.
constexpr double kEdfAccuracy = 1e-3;
// The relative accuracy of solves with a Hessian that is not diagonal, and of a search's.
constexpr double kHessianAccuracy = 1e-8;
constexpr double kSearchHessianAccuracy = 1e-5;
// The points in one task. Each is a factorisation, so a short walk already pays for its thread.
constexpr Index kSmootherChunk = 32;

}  // namespace

SmootherFold::SmootherFold(SmootherData data, Indices targets, Weights train, Weights held)
    : data_(std::move(data)),
      targets_(std::move(targets)),
      train_(std::move(train)),
      held_(std::move(held)),
      smoother_(data_.smoother()),
      training_loss_(data_.rows->response->training_loss(targets_[0], train_)),
      scoring_losses_(targets_.size()) {
  if (data_.rows->response->is_least_squares()) {
    y_ = data_.rows->response->y()(Eigen::all, targets_);
    smoother_->set_weights(this->train());
  } else {
    reweighting_.emplace(*smoother_, *training_loss_, data_.rows->offset, **data_.start);
  }
}

const Matrix& SmootherFold::eta() {
  if (eta_.size() == 0) eta_ = smoother_->predict(state_);
  return eta_;
}

const Loss& SmootherFold::scoring_loss(Index target) {
  std::unique_ptr<Loss>& loss = scoring_losses_[target];
  if (!loss) loss = data_.rows->response->scoring_loss(targets_[target], train_, held_);
  return *loss;
}

bool SmootherFold::solve(const Vector& lambdas, double tol) {
  checkpoint();
  const bool is_exact = !reweighting_ && !smoother_->is_iterative();
  if (solved_ && lambdas == lambdas_ && (is_exact || tol_ <= tol)) return true;
  solved_ = false;
  lambdas_ = lambdas;
  tol_ = tol;
  factored_ = !reweighting_;
  if (reweighting_) {
    std::optional<NewtonStep> last = reweighting_->solve(lambdas, tol);
    if (!last) return false;
    state_ = last->fit.state;
    eta_ = last->fit.eta;
    gap_ = last->gap;
  } else {
    if (!smoother_->factor(lambdas)) return false;
    const Matrix weighted = train().asDiagonal() * y_;
    state_ = smoother_->fit(weighted, 0, tol * weighted.cwiseProduct(y_).colwise().sum());
    eta_.resize(0, 0);
  }
  return solved_ = true;
}

bool SmootherFold::solve_and_factor(const Vector& lambdas, Order order) {
  const bool searches = order == Order::kHessian;
  smoother_->set_accuracy(searches ? kSearchAccuracy : kGradientAccuracy);
  hessian_accuracy_ = searches ? kSearchHessianAccuracy : kHessianAccuracy;
  solve(lambdas, searches ? kSearchStepTol : kStepTol);
  if (solved_ && !factored_ && reweighting_) solved_ = factored_ = reweighting_->refactor_at(eta_);
  return solved_;
}

bool SmootherFold::needs_correction() const {
  return reweighting_ && !reweighting_->expansion().is_diagonal();
}

Matrix SmootherFold::solve_hessian(const Matrix& b) {
  Matrix state = smoother_->solve(b);
  if (reweighting_ && needs_correction()) {
    state += reweighting_->correction(smoother_->predict(state), hessian_accuracy_);
  }
  return state;
}

Sensitivity SmootherFold::sensitivity(const Matrix& adjoint, Order order) {
  Sensitivity result = smoother_->sensitivity(state_, adjoint, order);
  if (!reweighting_ || !needs_correction() || result.moves.size() == 0) return result;
  const Matrix further = reweighting_->correction(result.moves, hessian_accuracy_);
  result.moves += smoother_->predict(further);
  // a'S_j V is symmetric in a and V, so it is minus the gradient of a fit V with the adjoint a.
  const Matrix adjoints = adjoint.replicate(1, further.cols());
  result.cross -= smoother_->sensitivity(further, adjoints, Order::kGradient).gradient;
  return result;
}

Matrix SmootherFold::losses() {
  Matrix values = Matrix::Constant(1, count(targets_), kNaN);
  for (Index t = 0; solved_ && t < values.cols(); ++t) {
    values(0, t) = scoring_loss(t).deviance(eta().col(t));
  }
  return values;
}

// Each digit costs as much as the one before. A single fit, which the user reads, gets twice as
// many as the model asks for.
double SmootherFold::single_fit_tol() const {
  // Steps with a Hessian that is not diagonal are rough, so the error can exceed the last of them.
  if (needs_correction()) return kStepTol;
  return std::max(kStepTol, std::pow(std::min(data_.model->tol, 1.0), 2));
}

Trace SmootherFold::walk(const Matrix& lambdas, Want want, Accuracy accuracy) {
  Trace trace{{}, Vector::Zero(lambdas.cols())};
  double tol = accuracy == Accuracy::kSearch ? kSearchStepTol : kStepTol;
  if (want == Want::kCoefficients && lambdas.cols() == 1) {
    tol = std::max(tol, single_fit_tol());
  } else if (smoother_->is_iterative()) {
    tol = std::max(tol, std::min(data_.model->tol, 1.0));
  }
  for (Index m = 0; m < lambdas.cols(); ++m) {
    if (!solve(lambdas.col(m), tol) && want == Want::kCoefficients) continue;
    const Matrix values = want == Want::kLosses ? losses() : coefficients();
    if (trace.values.size() == 0) trace.values.setConstant(values.size(), lambdas.cols(), kNaN);
    trace.values.col(m) = values.reshaped();
    trace.gaps[m] = gap();
  }
  return trace;
}

Derivatives SmootherFold::derivatives(const Vector& lambdas, Order order) {
  if (!solve_and_factor(lambdas, order)) return {losses(), {}, {}};
  Matrix gradients(eta().rows(), eta().cols());
  std::shared_ptr<const Expansion> scored;
  for (Index t = 0; t < gradients.cols(); ++t) {
    scored = scoring_loss(t).expand(eta_.col(t));
    gradients.col(t) = -2 * scored->residual;
  }
  const Matrix adjoint = solve_hessian(gradients);
  const Sensitivity found = sensitivity(adjoint, order);
  Derivatives result{losses(), {found.gradient, {}}, {}, gap()};
  if (found.moves.size() == 0) return result;
  // Targets share a fold only under least squares, whose curvature is the same for all of them.
  const Matrix images = held_out_curvature(*scored, *training_loss_->expand(eta_.col(0)),
                                           smoother_->predict(adjoint.col(0)), found.moves);
  result.slopes = loss_slopes(found, found.moves, images);
  return result;
}

Evidence SmootherFold::evidence(const Vector& lambdas, Order order) {
  Evidence result;
  if (!solve_and_factor(lambdas, order)) return result;
  result.gap = gap();
  smoother_->add_determinant(result, order);
  if (order != Order::kValue) {
    result.misfit_slopes = needs_correction() ? misfit_slopes(sensitivity(state_, order))
                                              : smoother_->misfit_slopes(state_, order);
  }
  result.penalty = smoother_->penalty(state_);
  if (!reweighting_) {
    result.misfit = smoother_->residuals(state_, y_).cwiseAbs2().transpose() * train();
    result.misfit += result.penalty;
    return result;
  }
  if (held_.total == 0) *data_.start = std::make_shared<const Vector>(eta_);
  result.misfit = result.penalty.array() + training_loss_->deviance(eta_.col(0));
  if (order == Order::kValue) return result;
  // The weights move with η, and each moves log|H| by its leverage over itself. The Hessian leaves
  // this out.
  const Expansion& local = reweighting_->expansion();
  const Vector variances =
      (local.curvature.array() > 0)
          .select((1 - smoother_->leverage_complements().array()) / local.curvature.array(), 0);
  result.determinant_slopes.gradient +=
      sensitivity(solve_hessian(local.curvature_gradient(variances)), Order::kGradient).gradient;
  return result;
}

Vector SmootherFold::edf(const Vector& lambdas) {
  Evidence result;
  if (!solve_and_factor(lambdas, smoother_->is_iterative() ? Order::kHessian : Order::kGradient))
    return {};
  smoother_->set_accuracy(kEdfAccuracy);
  smoother_->add_determinant(result, Order::kGradient);
  return result.edf;
}

Matrix SmootherFold::signals(const Vector& lambdas) {
  solve(lambdas, single_fit_tol());
  Matrix fit = smoother_->predict(state_);
  if (data_.model->intercept) fit.rowwise() -= (train().transpose() * fit).eval();
  const Matrix weighted = train().asDiagonal() * fit;
  const Matrix parts = smoother_->group_products(state_, weighted);
  Matrix sums(1 + parts.rows(), fit.cols());
  sums.row(0) = weighted.cwiseProduct(fit).colwise().sum() - parts.colwise().sum();
  sums.bottomRows(parts.rows()) = parts;
  return sums;
}

Covariance SmootherFold::covariance(const Vector& lambdas) {
  solve_and_factor(lambdas, Order::kValue);
  return smoother_->covariance();
}

Problem smoother_problem(std::shared_ptr<const Model> model, std::shared_ptr<const Rows> rows,
                         std::vector<Split> splits, MakeSmoother smoother, FirstSplit first) {
  const bool joint = rows->response->is_least_squares();
  SmootherData shared{std::move(model), std::move(rows), std::move(smoother)};
  // It keeps the rows alive, and points into them.
  *shared.start = {shared.rows, &shared.rows->start};
  return {[data = std::move(shared), splits = std::move(splits), first](
              Index k, const Indices& targets) -> std::unique_ptr<Fold> {
            if (first == FirstSplit::kLeaveOneOut && k == 0) {
              return leave_one_out_fold(data, targets, splits[0]);
            }
            return std::make_unique<SmootherFold>(
                data, targets, Weights(data.rows->weights_in(splits[k].train)),
                Weights(data.rows->weights_in(splits[k].validation)));
          },
          joint, kSmootherChunk};
}

}  // namespace multipen
