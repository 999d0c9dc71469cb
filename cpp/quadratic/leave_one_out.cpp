// Each refit divides by W (n - 1) / n, so all share one Hessian but for the row left out, and the
// held-out error is e_i = r_i / (1 - h_i). That fails for a row that alone determines some
// coefficient, such as the only member of an unpenalized category: those few are refitted.

#include <map>

#include "quadratic/smoother_fold.hpp"

namespace multipen {
namespace {

constexpr double kLeastSlack = 1e-9;
constexpr Index kMostRefits = 32;

Vector refit_weights(const Rows& rows, const Indices& some) {
  const auto n = static_cast<double>(some.size());
  return rows.shares(some) * (n / (n - 1));
}

class LeaveOneOutFold final : public SmootherFold {
 public:
  LeaveOneOutFold(const SmootherData& data, Indices targets, Indices rows)
      : SmootherFold(data, targets, refit_weights(*data.rows, rows), data.rows->shares(rows)),
        targets_(std::move(targets)),
        rows_(std::move(rows)) {}

  // The Hessian leaves out products of first derivatives of the leverages, which are small unless
  // the leverages are large.
  Derivatives derivatives(const Vector& lambdas, bool second) override {
    solve(lambdas, true);
    Derivatives result{losses(), {}, {}};
    if (result.losses.hasNaN()) return result;
    const Matrix pull = 2 * held_.cwiseProduct(inflation_).asDiagonal() * errors_;
    const Sensitivity sensitivity = smoother_->sensitivity(state_, smoother_->solve(-pull), second);
    const Matrix& moves = sensitivity.moves;
    const Vector bend = 2 * held_.cwiseProduct(inflation_.cwiseAbs2());
    Slopes& slopes = result.slopes;
    slopes = loss_slopes(sensitivity, moves, moves.size() == 0 ? moves : bend.asDiagonal() * moves);
    const Index size = lambdas.size();
    for (Index t = 0; t < y_.cols(); ++t) {
      const Slopes part =
          smoother_->slack_slopes(-pull.col(t).cwiseProduct(errors_.col(t)), second);
      slopes.gradient.col(t) += part.gradient;
      if (part.hessian.size() == 0) slopes.hessian.resize(0, 0);
      if (slopes.hessian.size() != 0) slopes.hessian.middleCols(t * size, size) += part.hessian;
    }
    for (const Index i : pinned_) {
      slopes.gradient += held_[i] * refit(i).derivatives(lambdas, false).slopes.gradient;
    }
    return result;
  }

 private:
  // Sets the errors and their inflation, both zero on pinned rows. Returns false on failure.
  bool hold_out() {
    if (!solved_) return false;
    const Vector slack = smoother_->slack();
    // The kernel form knows the slack to full relative precision, however small all of it is.
    const double floor = kLeastSlack * std::max(slack(rows_).maxCoeff(), 1e-12);
    pinned_ = where(slack.size(), [&](Index i) { return held_[i] > 0 && !(slack[i] > floor); });
    inflation_ = (slack.array() > floor && held_.array() > 0).select(slack.cwiseInverse(), 0);
    errors_ = inflation_.asDiagonal() * smoother_->residuals(state_, y_);
    return count(pinned_) <= kMostRefits;
  }

  Fold& refit(Index row) {
    std::unique_ptr<Fold>& fold = refits_[row];
    if (!fold) {
      Vector train = train_;
      train[row] = 0;
      fold =
          std::make_unique<SmootherFold>(data_, targets_, train, Vector::Unit(train.size(), row));
    }
    return *fold;
  }

  Matrix losses() override {
    if (!hold_out()) return Matrix::Constant(count(rows_), y_.cols(), kNaN);
    Matrix squares = errors_.cwiseAbs2();
    for (const Index i : pinned_)
      squares.row(i) = refit(i).walk(lambdas_, Want::kLosses).values.col(0);
    return (static_cast<double>(rows_.size()) * held_.asDiagonal() * squares)(rows_, Eigen::all);
  }

  // Leaving out row i is the same as replacing y_i by its held-out prediction.
  Matrix coefficients() override {
    const bool exists = hold_out();
    const auto n = static_cast<double>(rows_.size());
    Matrix mean =
        smoother_->coefficients(smoother_->solve(train_.asDiagonal() * (y_ - errors_ / n)));
    if (!exists) return mean * kNaN;
    for (const Index i : pinned_) {
      const Matrix own = refit(i).walk(lambdas_, Want::kCoefficients).values;
      mean += (own.reshaped(mean.rows(), mean.cols()) - smoother_->coefficients(state_)) / n;
    }
    return mean;
  }

  Indices targets_;
  Indices rows_;
  Vector inflation_;
  Matrix errors_;
  Indices pinned_;
  std::map<Index, std::unique_ptr<Fold>> refits_;
};

}  // namespace

std::unique_ptr<Fold> leave_one_out_fold(const SmootherData& data, const Indices& targets,
                                         const Indices& rows) {
  return std::make_unique<LeaveOneOutFold>(data, targets, rows);
}

}  // namespace multipen
