// Each refit divides by W (n - 1) / n, so all share one Hessian but for the row left out, and the
// held-out error is e_i = r_i / (1 - h_i), with h_i the row's leverage. That fails for a row that
// alone determines some coefficient, such as the only member of an unpenalized category: those
// rows are refitted.

#include <map>

#include "solvers/quadratic/smoother_fold.hpp"

namespace multipen {
namespace {

// Below this share of the largest, 1 - h_i has too few digits to divide by.
constexpr double kLeastComplement = 1e-9;
// Each unpenalized coefficient can take one row to itself. Where this many more rows do that, the
// fit interpolates, and counts as not determined. As many refits are kept for warm starts.
constexpr Index kSpareRefits = 32;

// The share of each row's weight that is left out at a time.
Vector left_out_portions(const RowSet& validation, Index n_rows) {
  Vector portions = Vector::Ones(n_rows);
  if (validation.portions.size() != 0) portions(validation.rows) = validation.portions;
  return portions;
}

double count_rows(const Split& split, Index n_rows) {
  return left_out_portions(split.validation, n_rows)(split.train.rows).cwiseInverse().sum();
}

// Weights whose shares are `shares`, even though those do not sum to one.
Weights unnormalised(Vector shares) {
  Weights weights;
  weights.total = 1;
  weights.shares = std::make_shared<const Vector>(std::move(shares));
  return weights;
}

Weights refit_weights(const Rows& rows, const Split& split) {
  const double n = count_rows(split, rows.weights.size());
  const Vector weights = rows.weights_in(split.train);
  return unnormalised(weights / weights.sum() * (n / (n - 1)));
}

class LeaveOneOutFold final : public SmootherFold {
 public:
  LeaveOneOutFold(const SmootherData& data, const Indices& targets, const Split& split)
      : SmootherFold(data, targets, refit_weights(*data.rows, split),
                     Weights(data.rows->weights_in({split.validation.rows, {}}))),
        rows_(split.validation.rows),
        portions_(left_out_portions(split.validation, y_.rows())),
        n_refits_(portions_(rows_).cwiseInverse().sum()) {}

  // The Hessian leaves out products of first derivatives of the leverages, which are small unless
  // the leverages are large.
  Derivatives derivatives(const Vector& lambdas, Order order) override {
    solve_and_factor(lambdas, order);
    Derivatives result{losses(), {}, {}};
    if (result.losses.hasNaN()) return result;
    // Minus the gradient of the loss in η.
    const Matrix downhill = 2 * held().cwiseProduct(inflation_).asDiagonal() * errors_;
    const Sensitivity found = smoother_->sensitivity(state_, smoother_->solve(-downhill), order);
    const Matrix& moves = found.moves;
    const Vector curvature = 2 * held().cwiseProduct(inflation_.cwiseAbs2());
    Slopes& slopes = result.slopes;
    slopes = loss_slopes(found, moves, moves.size() == 0 ? moves : curvature.asDiagonal() * moves);
    const Index size = lambdas.size();
    for (Index t = 0; t < y_.cols(); ++t) {
      const Slopes part = smoother_->complement_slopes(
          -downhill.col(t).cwiseProduct(errors_.col(t)).cwiseProduct(portions_), order);
      slopes.gradient.col(t) += part.gradient;
      if (part.hessian.size() == 0) slopes.hessian.resize(0, 0);
      if (slopes.hessian.size() != 0) slopes.hessian.middleCols(t * size, size) += part.hessian;
    }
    for (const Index i : pinned_) {
      slopes.gradient +=
          held()[i] * refit(i)->derivatives(lambdas, Order::kGradient).slopes.gradient;
    }
    return result;
  }

 private:
  // Sets the errors and their inflation, both zero on pinned rows. Returns false on failure.
  bool hold_out() {
    if (!solved_) return false;
    const Vector complements =
        (1 - portions_.array()) + (portions_.array() * smoother_->leverage_complements().array());
    // The kernel form knows 1 - h to full relative precision, however small all of it is.
    const double floor = kLeastComplement * std::max(complements(rows_).maxCoeff(), 1e-12);
    pinned_ = where(complements.size(),
                    [&](Index i) { return held()[i] > 0 && !(complements[i] > floor); });
    inflation_ =
        (complements.array() > floor && held().array() > 0).select(complements.cwiseInverse(), 0);
    errors_ = inflation_.asDiagonal() * smoother_->residuals(state_, y_);
    const Indices& owners = data_.model->penalty.owners();
    return count(pinned_) <= kSpareRefits + std::count(owners.begin(), owners.end(), kUnpenalized);
  }

  std::shared_ptr<Fold> refit(Index row) {
    if (const auto kept = refits_.find(row); kept != refits_.end()) return kept->second;
    Vector others = train();
    others[row] = 0;
    auto fold = std::make_shared<SmootherFold>(data_, targets_, unnormalised(others),
                                               Weights(Vector::Unit(others.size(), row)));
    if (count(refits_) < kSpareRefits) refits_[row] = fold;
    return fold;
  }

  Matrix losses() override {
    if (!hold_out()) return Matrix::Constant(count(rows_), y_.cols(), kNaN);
    Matrix squares = errors_.cwiseAbs2();
    for (const Index i : pinned_) {
      squares.row(i) = refit(i)->walk(lambdas_, Want::kLosses, Accuracy::kFull).values.col(0);
    }
    return (static_cast<double>(rows_.size()) * held().asDiagonal() * squares)(rows_, Eigen::all);
  }

  // Leaving out row i is the same as replacing y_i by its held-out prediction.
  Matrix coefficients() override {
    const bool exists = hold_out();
    Matrix mean = smoother_->coefficients(
        smoother_->solve(train().asDiagonal() * (y_ - errors_ / n_refits_)));
    if (!exists) return mean * kNaN;
    for (const Index i : pinned_) {
      const Matrix own = refit(i)->walk(lambdas_, Want::kCoefficients, Accuracy::kFull).values;
      mean +=
          (own.reshaped(mean.rows(), mean.cols()) - smoother_->coefficients(state_)) / n_refits_;
    }
    return mean;
  }

  Indices rows_;
  Vector portions_;
  double n_refits_;
  Vector inflation_;
  Matrix errors_;
  Indices pinned_;
  std::map<Index, std::shared_ptr<Fold>> refits_;
};

}  // namespace

std::unique_ptr<Fold> leave_one_out_fold(const SmootherData& data, const Indices& targets,
                                         const Split& split) {
  return std::make_unique<LeaveOneOutFold>(data, targets, split);
}

}  // namespace multipen
