#include "solvers/net/batch_solver.hpp"
#include "solvers/net/level_solver.hpp"
#include "solvers/net/net_fold.hpp"

namespace multipen {
namespace {

class GramNetFold final : public NetFold {
 public:
  GramNetFold(std::shared_ptr<const Model> model, std::shared_ptr<const GramSplits> splits,
              Index split, Index target)
      : NetFold(std::move(model)),
        splits_(std::move(splits)),
        split_(split),
        target_(target),
        cols_(range(0, model_->penalty.n_coefficients())),
        train_(splits_->train(split)),
        solver_(solver_for(train_->xx)) {
    const Moments& train = *train_;
    solver_.anchor(Vector::Zero(count(cols_)), train.xy.col(target), train.yy[target],
                   std::sqrt(train.yy[target]));
  }

 private:
  NetSolver& solver_for(const Gram& gram) {
    if (gram.n_levels() == 0) {
      dense_solver_.set_gram(gram.dense, 0);
      return dense_solver_;
    }
    level_solver_.set_gram(gram);
    return level_solver_;
  }

  Vector dense(const NetSolution& fit) const {
    Vector theta = Vector::Zero(count(cols_));
    for (Index i = 0; i < fit.values.size(); ++i) theta[fit.support[i]] = fit.values[i];
    return theta;
  }

  Path solve(const Matrix& lambdas, double tol) override {
    Path path;
    // Along one penalty's path, with a ridge part, extrapolation leaves batches nothing to gain.
    const bool batches_pay = train_->xx.n_levels() == 0 && model_->penalty.has_l1() &&
                             (!model_->penalty.has_l2() || lambdas.rows() > 1);
    Index batch_below = batches_pay ? std::numeric_limits<Index>::max() : 0;
    while (count(path) < lambdas.cols()) {
      if (!path.empty() && count(path.back().support) < batch_below) {
        solve_in_batches(lambdas, tol, path);
        batch_below = count(path.back().support) / 2;
        continue;
      }
      Index budget = model_->max_iter;
      const double gap = solver_.minimise(LocalPenalty(model_->penalty, lambdas.col(count(path))),
                                          dense(predict(lambdas, path)), {tol, 0}, budget);
      path.push_back(sparse_solution(*model_, cols_, solver_.theta(), gap));
    }
    return path;
  }

  // Extends the path for as long as batches pay.
  void solve_in_batches(const Matrix& lambdas, double tol, Path& path) {
    BatchSolver batches(*model_, dense_solver_, train_->xy.col(target_), train_->yy[target_]);
    std::vector<BatchSolver::Fit> fits{
        {lambdas.col(count(path) - 1), solver_.theta(), solver_.correlations()}};
    while (!fits.empty()) {
      const Index width = std::min(BatchSolver::kLanes, lambdas.cols() - count(path));
      if (2 * width <= BatchSolver::kLanes) return;
      fits = batches.solve(lambdas.middleCols(count(path), width), fits, tol);
      for (const auto& fit : fits)
        path.push_back(sparse_solution(*model_, cols_, fit.theta, fit.gap));
    }
  }

  Vector correlations() const override { return solver_.correlations(); }

  Vector losses(const Path& path) const override {
    Matrix coefs(count(cols_), count(path));
    for (Index m = 0; m < count(path); ++m) coefs.col(m) = dense(path[m]);
    return splits_->losses(split_, coefs, Indices(path.size(), target_));
  }

  Vector training_means(const Indices& cols) const override {
    return pick_rows(train_->xx.times(Matrix::Identity(count(cols_), 1)), cols);
  }

  Vector loss_gradient(const NetSolution& fit) const override {
    return splits_->loss_gradients(split_, dense(fit), {target_}).col(0)(fit.support);
  }

  std::pair<NetSolver*, Indices> hessian(const Indices& support) override {
    return {&solver_, support};
  }

  Slopes slopes(const Sensitivity& sensitivity, const NetSolution& fit,
                const Vector& /*adjoint*/) const override {
    const Moments& held = splits_->validation(split_);
    const Matrix images = 2 / held.weight * held.xx.among(fit.support).times(sensitivity.moves);
    return loss_slopes(sensitivity, sensitivity.moves, images);
  }

  std::shared_ptr<const GramSplits> splits_;
  Index split_;
  Index target_;
  Indices cols_;
  std::shared_ptr<const Moments> train_;
  GramSolver dense_solver_;
  LevelSolver level_solver_;
  NetSolver& solver_;  // one of those
};

}  // namespace

Problem gram_net_problem(std::shared_ptr<const Model> model,
                         std::shared_ptr<const GramSplits> splits) {
  // The training sums, a copy in single precision, and a factor.
  const double bytes = 20 * static_cast<double>(splits->n_entries());
  return {
      [model = std::move(model), splits = std::move(splits)](Index split, const Indices& targets) {
        return std::make_unique<GramNetFold>(for_target(model, targets[0]), splits, split,
                                             targets[0]);
      },
      false, kNetChunk, bytes};
}

}  // namespace multipen
