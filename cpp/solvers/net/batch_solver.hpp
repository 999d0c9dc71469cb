// The elastic net at several penalties on one Gram matrix, one to each SIMD lane. A lone sweep is
// bound by memory; here each entry of G that is read serves every lane. The sweeps are in single
// precision, from an exact anchor, and GramSolver certifies or finishes what they find.
#pragma once

#include "model/model.hpp"
#include "solvers/net/gram_solver.hpp"

namespace multipen {

class BatchSolver {
 public:
  static constexpr Index kLanes = Eigen::internal::packet_traits<float>::size;

  struct Fit {
    Vector lambdas;
    Vector theta;
    Vector c;
    double gap = kInfinity;
    // The squared step, over ‖y‖², at which the sweeps should meet the tolerance.
    double goal = 0;
  };

  BatchSolver(const Model& model, GramSolver& solver, Vector xy, double yy)
      : model_(model), solver_(solver), xy_(std::move(xy)), yy_(yy) {}

  // Solves at up to kLanes points, each from the nearest of `known`, and leaves the solver at the
  // last. Returns nothing if sweeps are too slow for these points.
  std::vector<Fit> solve(const Matrix& lambdas, const std::vector<Fit>& known, double tol);

 private:
  void anchor(const Fit& fit);

  const Model& model_;
  GramSolver& solver_;
  Vector xy_;
  double yy_;
};

}  // namespace multipen
