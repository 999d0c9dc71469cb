// The penalty  sum_i l1_i |θ_i| + l2_i θ_i² / 2.  Each coefficient's weights l1_i and l2_i are
// linear in the parameters λ, with non-negative factors, but for any fixed L2 weight. A group of
// features is a parameter that acts on its own coefficients alone; a tensor term has several that
// act on the same ones.
#pragma once

#include "linalg/types.hpp"

namespace multipen {

// The owner of a coefficient that no parameter acts on.
constexpr Index kUnpenalized = -1;

class Penalty {
 public:
  // Parameter k adds l1 λ_k and l2 λ_k to a coefficient's weights.
  struct Entry {
    Index parameter;
    double l1;
    double l2;
  };

  // Entry e belongs to `coefficients[e]`, and those must not decrease. Only a coefficient's first
  // entry may have an L1 part. `fixed` has an L2 weight for each coefficient, or is empty.
  Penalty(Index n_coefficients, Index n_parameters, const Indices& coefficients,
          std::vector<Entry> entries, Vector fixed);
  // The same, with each entry's factors shared out anew between L1 and L2.
  Penalty with_l1_ratio(double ratio) const;

  // With each coefficient in turn replaced by this many.
  Penalty repeated(Index copies) const;

  Index n_coefficients() const { return count(owners_); }
  Index n_parameters() const { return n_parameters_; }
  bool has_l1() const { return has_l1_; }
  bool has_l2() const { return has_l2_; }
  // Whether each coefficient has at most one parameter, which is its L2 weight as it stands.
  bool is_group_ridge() const;

  // Each coefficient's first parameter, or kUnpenalized.
  const Indices& owners() const { return owners_; }
  bool is_unpenalized(Index i) const { return owners_[i] == kUnpenalized; }
  // Coefficient i's L1 weight for each unit of its owner.
  double l1_factor(Index i) const { return l1_factors_[i]; }
  // Every coefficient's L1 weight.
  Vector l1(const Vector& lambdas) const;

  double fixed(Index i) const { return fixed_.size() == 0 ? 0 : fixed_[i]; }

  template <typename Visit>
  void for_each_entry(Index i, Visit visit) const {
    for (Index e = starts_[i]; e < starts_[i + 1]; ++e) visit(entries_[e]);
  }

 private:
  Index n_parameters_;
  Indices starts_;
  std::vector<Entry> entries_;
  Vector fixed_;
  Indices owners_;
  Vector l1_factors_;
  bool has_l1_ = false;
  bool has_l2_ = false;
};

// The penalty at one λ, on some of the coefficients. Derivatives in λ are in its logarithm, and
// S_k is the diagonal matrix of what parameter k adds to the L2 weights.
class LocalPenalty {
 public:
  LocalPenalty() = default;
  LocalPenalty(const Penalty& penalty, Vector lambdas, Indices coefficients);
  // On all coefficients.
  LocalPenalty(const Penalty& penalty, const Vector& lambdas);

  double value(const Vector& theta) const;
  // The gradient in θ, away from zero.
  Vector slope(const Vector& theta) const;
  // The positions of the coefficients whose weights are both zero.
  Indices free() const;

  Index n_parameters() const { return lambdas_.size(); }
  // Column k is the derivative of slope(theta) in parameter k.
  Matrix slope_parts(const Eigen::Ref<const Vector>& theta) const;
  // slope_parts(theta)' v, without forming the matrix.
  Vector slope_products(const Eigen::Ref<const Vector>& theta,
                        const Eigen::Ref<const Vector>& v) const;
  // Column k is m times the diagonal of S_k.
  Matrix times_l2_parts(const Matrix& m) const;
  // Entry k is v' times the diagonal of S_k.
  Vector l2_products(const Vector& v) const;
  // Shares out each coefficient's value among its parameters, as they share its L2 weight, and
  // sums by parameter. Without an L2 weight it goes to the owner.
  Vector allot(const Vector& values) const;

  // log|S| over the coefficients that have an L2 weight and a non-zero `counted`. Its gradient is
  // allot(counted).
  double log_determinant(const Vector& counted) const;
  Matrix log_determinant_hessian(const Vector& counted) const;

  Vector l1;
  Vector l2;

 private:
  // Calls visit(position, parameter, l1, l2) with what each parameter adds to each coefficient.
  template <typename Visit>
  void for_each_part(Visit visit) const;

  const Penalty* penalty_ = nullptr;
  Vector lambdas_;
  Indices coefficients_;
};

}  // namespace multipen
