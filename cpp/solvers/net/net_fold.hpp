// What elastic-net folds share: warm starts, clipping and derivatives on the support.
#pragma once

#include "solvers/gram_splits.hpp"
#include "solvers/net/clip.hpp"
#include "solvers/net/net_solver.hpp"
#include "solvers/sensitivity.hpp"

namespace multipen {

// The points in one task. A cold start costs some tens of warm ones, so walks are long.
constexpr Index kNetChunk = 320;

// A sparse fit. The support is sorted, and includes the intercept.
struct NetSolution {
  Indices support;
  Vector values;
  double gap = 0;
};

// Gathers the non-zero entries of `theta`, whose design columns are `cols`.
NetSolution sparse_solution(const Model& model, const Indices& cols, const Vector& theta,
                            double gap);

class NetFold : public Fold {
 public:
  explicit NetFold(std::shared_ptr<const Model> model) : model_(std::move(model)) {}
  Trace walk(const Matrix& lambdas, Want want, Accuracy accuracy) override;
  Derivatives derivatives(const Vector& lambdas, Order order) override;
  WarmStart warm_start() const override { return {last_lambdas_, last_.support, last_.values}; }
  void resume(const WarmStart& start) override;
  Vector entry(const Vector& lambdas) override;
  Vector edf(const Vector& lambdas) override;

 protected:
  using Path = std::vector<NetSolution>;

  // The start for the next point after `path`, extrapolated from its neighbours.
  NetSolution predict(const Matrix& lambdas, const Path& path) const;

  virtual Path solve(const Matrix& lambdas, double tol) = 0;
  // X'r at the last solution.
  virtual Vector correlations() const = 0;
  virtual Vector losses(const Path& path) const = 0;
  virtual Vector training_means(const Indices& cols) const = 0;
  virtual Vector loss_gradient(const NetSolution& fit) const = 0;
  // The solver whose G is the training Hessian at the last solution, and the support within it.
  virtual std::pair<NetSolver*, Indices> hessian(const Indices& support) = 0;
  virtual Slopes slopes(const Sensitivity& sensitivity, const NetSolution& fit,
                        const Vector& adjoint) const = 0;

  std::shared_ptr<const Model> model_;

 private:
  Path follow(const Matrix& lambdas, double tol);
  Path advance(const Matrix& lambdas, double tol);
  Vector entry_levels() const;
  Clip clip(const NetSolution& fit) const;

  NetSolution last_;
  Vector last_lambdas_;
  // Whether the solver is at that fit, and it is not only a warm start.
  bool is_solved_ = false;
};

// Least-squares folds on their Gram matrices.
Problem gram_net_problem(std::shared_ptr<const Model> model,
                         std::shared_ptr<const GramSplits> splits);

// Folds of any loss on working sets of columns.
Problem row_net_problem(std::shared_ptr<const Model> model, std::shared_ptr<const Rows> rows,
                        std::vector<Split> splits);

}  // namespace multipen
