#include "quadratic/smoother_fold.hpp"

#include "base/parallel.hpp"

namespace multipen {
namespace {

constexpr Index kRounds = 200;
constexpr Index kHalvings = 60;
// The squared step in η at which reweighting stops, relative to the objective.
constexpr double kStepTol = 1e-17;
constexpr double kRoughStepTol = 1e-8;

}  // namespace

SmootherFold::SmootherFold(const SmootherData& data, const Indices& targets, Vector train,
                           Vector held)
    : data_(data),
      y_(data.rows->y(Eigen::all, targets)),
      train_(std::move(train)),
      held_(std::move(held)),
      smoother_(data.smoother()),
      family_(data.model->family) {
  if (family_ == Family::kGaussian) smoother_->set_weights(train_);
}

const Matrix& SmootherFold::eta() {
  if (eta_.size() == 0) eta_ = smoother_->predict(state_);
  return eta_;
}

bool SmootherFold::solve(const Vector& lambdas, bool exact, bool rough) {
  checkpoint();
  if (!solved_ || lambdas != lambdas_ || (rough_ && !rough)) {
    rough_ = rough && family_ != Family::kGaussian;
    solved_ = false;
    lambdas_ = lambdas;
    exact_ = family_ == Family::kGaussian;
    if (family_ != Family::kGaussian) {
      solved_ = reweight(lambdas);
      if (!solved_) weights_.resize(0);
    } else if (smoother_->factor(lambdas)) {
      state_ = smoother_->solve(train_.asDiagonal() * y_);
      eta_.resize(0, 0);
      solved_ = true;
    }
  }
  if (solved_ && exact && !exact_) solved_ = exact_ = renew(lambdas);
  return solved_;
}

bool SmootherFold::renew(const Vector& lambdas) {
  weights_ = train_.cwiseProduct(Response(family_, eta_).variance);
  smoother_->set_weights(weights_);
  return smoother_->factor(lambdas);
}

double SmootherFold::objective(const Matrix& state, const Vector& eta) const {
  return deviance(family_, y_.col(0), eta, train_) + smoother_->penalty(state)[0];
}

bool SmootherFold::reweight(const Vector& lambdas) {
  const Vector& offset = data_.rows->offset;
  const double null_deviance = deviance(family_, y_.col(0), offset, train_);
  const double noise = 1e-12 * (null_deviance + train_.dot(y_.col(0)));
  // A warm start is an η with no state at this λ: its first step must beat the null model.
  bool warm = weights_.size() != 0;
  if (!warm) eta_ = offset;
  if (!(warm ? smoother_->factor(lambdas) : renew(lambdas))) return false;
  double least = null_deviance;
  double last_step = kInfinity;
  for (Index round = 0; round < kRounds; ++round) {
    checkpoint();
    const Vector mean = Response(family_, eta_).mean;
    Matrix state = smoother_->solve(weights_.cwiseProduct(eta_ - offset) +
                                    train_.cwiseProduct(y_.col(0) - mean));
    Vector eta = offset + smoother_->predict(state);
    if (round == 0) state_.setZero(state.rows(), 1);
    const double step = weights_.dot((eta - eta_).cwiseAbs2());
    double value = objective(state, eta);
    if (warm && !(value <= least + noise)) {
      weights_.resize(0);
      return reweight(lambdas);
    }
    warm = false;
    Index halvings = 0;
    for (; !(value <= least + noise) && halvings < kHalvings; ++halvings) {
      state = (state + state_) / 2;
      eta = (eta + eta_) / 2;
      value = objective(state, eta);
    }
    state_ = std::move(state);
    eta_ = eta;
    least = value;
    // Separated classes drive the objective to zero.
    gap_ = step / (value + (1e-3 * null_deviance) + 1e-300);
    const bool slow = halvings > 0 || step > 0.03 * last_step;
    if (gap_ <= (rough_ ? kRoughStepTol : kStepTol) || (slow && gap_ < 1e-13 && round > 2)) {
      gap_ = 0;
      break;
    }
    last_step = slow ? kInfinity : step;
    if ((slow || gap_ > 0.03) && !renew(lambdas)) return false;
  }
  return true;
}

Matrix SmootherFold::losses() {
  Matrix values = Matrix::Constant(1, y_.cols(), kNaN);
  for (Index t = 0; solved_ && t < y_.cols(); ++t) {
    values(0, t) = deviance(family_, y_.col(t), eta().col(t), held_);
  }
  return values;
}

Trace SmootherFold::walk(const Matrix& lambdas, Want want) {
  Trace trace{{}, Vector::Zero(lambdas.cols())};
  for (Index m = 0; m < lambdas.cols(); ++m) {
    if (!solve(lambdas.col(m), false) && want == Want::kCoefficients) continue;
    const Matrix values = want == Want::kLosses ? losses() : coefficients();
    if (trace.values.size() == 0) trace.values.setConstant(values.size(), lambdas.cols(), kNaN);
    trace.values.col(m) = values.reshaped();
    trace.gaps[m] = gap();
  }
  return trace;
}

Derivatives SmootherFold::derivatives(const Vector& lambdas, bool second) {
  if (!solve(lambdas, true, second)) return {losses(), {}, {}};
  const bool gaussian = family_ == Family::kGaussian;
  const Response response(family_, eta().col(0));
  const Matrix errors = gaussian ? Matrix(eta() - y_) : Matrix(response.mean - y_);
  const Matrix adjoint = smoother_->solve(2 * held_.asDiagonal() * errors);
  const Sensitivity sensitivity = smoother_->sensitivity(state_, adjoint, second);
  Vector bend = 2 * held_.cwiseProduct(response.variance);
  if (!gaussian && second) {
    bend -= train_.cwiseProduct(response.skew).cwiseProduct(smoother_->predict(adjoint));
  }
  const Matrix& moves = sensitivity.moves;
  return {losses(),
          loss_slopes(sensitivity, moves, moves.size() == 0 ? moves : bend.asDiagonal() * moves),
          {},
          gap()};
}

Evidence SmootherFold::evidence(const Vector& lambdas, int order) {
  Evidence result;
  if (!solve(lambdas, true, order == 2)) return result;
  smoother_->add_determinant(result, order);
  if (order > 0)
    result.misfit_slopes = misfit_slopes(smoother_->sensitivity(state_, state_, order == 2));
  result.penalty = smoother_->penalty(state_);
  if (family_ == Family::kGaussian) {
    result.pearson =
        (train_.asDiagonal() * smoother_->residuals(state_, y_).cwiseAbs2()).colwise().sum();
    result.misfit = result.pearson + result.penalty;
    return result;
  }
  const Response response(family_, eta_);
  result.misfit.setConstant(1, objective(state_, eta_));
  if (order == 0) return result;
  result.pearson.setConstant(
      1, train_.dot((y_.col(0) - response.mean).cwiseAbs2().cwiseQuotient(response.variance)));
  // The weights move with η, and each moves log|H| by its leverage. The Hessian leaves this out.
  const Vector pull =
      (1 - smoother_->slack().array()) * response.skew.array() / response.variance.array();
  result.determinant_slopes.gradient +=
      smoother_->sensitivity(state_, smoother_->solve(pull), false).gradient;
  return result;
}

Matrix SmootherFold::covariance(const Vector& lambdas) {
  solve(lambdas, true);
  return smoother_->covariance();
}

Problem smoother_problem(std::shared_ptr<const Model> model, std::shared_ptr<const Rows> rows,
                         std::vector<Split> splits, MakeSmoother smoother, bool leave_one_out) {
  return {[data = SmootherData{std::move(model), std::move(rows), std::move(smoother)},
           splits = std::move(splits),
           leave_one_out](Index split, const Indices& targets) -> std::unique_ptr<Fold> {
            if (leave_one_out && split == 0)
              return leave_one_out_fold(data, targets, splits[0].train);
            return std::make_unique<SmootherFold>(data, targets,
                                                  data.rows->shares(splits[split].train),
                                                  data.rows->shares(splits[split].validation));
          },
          true, 32};
}

}  // namespace multipen
