#include "model/penalty.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace multipen {
namespace {

// Free coefficients are solved for together, by a dense factorisation.
constexpr Index kMostFree = 10000;

double sign(double x) { return x > 0 ? 1 : x < 0 ? -1 : 0; }

}  // namespace

Penalty::Penalty(Index n_coefficients, Index n_parameters, const Indices& coefficients,
                 std::vector<Entry> entries, Vector fixed)
    : n_parameters_(n_parameters),
      starts_(n_coefficients + 1, 0),
      entries_(std::move(entries)),
      fixed_(std::move(fixed)),
      owners_(n_coefficients, kUnpenalized),
      l1_factors_(Vector::Zero(n_coefficients)) {
  for (Index e = 0; e < count(entries_); ++e) {
    const Index i = coefficients[e];
    if (++starts_[i + 1] == 1) {
      owners_[i] = entries_[e].parameter;
      l1_factors_[i] = entries_[e].l1;
    }
    has_l1_ = has_l1_ || entries_[e].l1 > 0;
    has_l2_ = has_l2_ || entries_[e].l2 > 0;
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
}

Penalty Penalty::repeated(Index copies) const {
  Indices coefficients;
  std::vector<Entry> entries;
  Vector weights(fixed_.size() * copies);
  for (Index i = 0; i < n_coefficients() * copies; ++i) {
    if (weights.size() != 0) weights[i] = fixed_[i / copies];
    for_each_entry(i / copies, [&](const Entry& entry) {
      coefficients.push_back(i);
      entries.push_back(entry);
    });
  }
  return {n_coefficients() * copies, n_parameters_, coefficients, std::move(entries), weights};
}

Penalty Penalty::with_l1_ratio(double ratio) const {
  Indices coefficients;
  std::vector<Entry> entries;
  for (Index i = 0; i < n_coefficients(); ++i) {
    for_each_entry(i, [&](const Entry& entry) {
      const double factor = entry.l1 + entry.l2;
      coefficients.push_back(i);
      entries.push_back({entry.parameter, ratio * factor, (1 - ratio) * factor});
    });
  }
  return {n_coefficients(), n_parameters_, coefficients, std::move(entries), fixed_};
}

bool Penalty::is_group_ridge() const {
  const auto penalized =
      n_coefficients() - std::count(owners_.begin(), owners_.end(), kUnpenalized);
  return penalized == count(entries_) && fixed_.size() == 0 &&
         std::all_of(entries_.begin(), entries_.end(),
                     [](const Entry& entry) { return entry.l1 == 0 && entry.l2 == 1; });
}

Vector Penalty::l1(const Vector& lambdas) const {
  Vector weights(n_coefficients());
  for (Index i = 0; i < weights.size(); ++i) {
    weights[i] = is_unpenalized(i) ? 0 : l1_factors_[i] * lambdas[owners_[i]];
  }
  return weights;
}

template <typename Visit>
void LocalPenalty::for_each_part(Visit visit) const {
  for (Index i = 0; i < count(coefficients_); ++i) {
    penalty_->for_each_entry(coefficients_[i], [&](const Penalty::Entry& entry) {
      const double lambda = lambdas_[entry.parameter];
      visit(i, entry.parameter, entry.l1 * lambda, entry.l2 * lambda);
    });
  }
}

LocalPenalty::LocalPenalty(const Penalty& penalty, Vector lambdas, Indices coefficients)
    : l1(Vector::Zero(count(coefficients))),
      l2(count(coefficients)),
      penalty_(&penalty),
      lambdas_(std::move(lambdas)),
      coefficients_(std::move(coefficients)) {
  for (Index i = 0; i < l2.size(); ++i) l2[i] = penalty.fixed(coefficients_[i]);
  for_each_part([&](Index i, Index /*k*/, double lasso, double ridge) {
    l1[i] += lasso;
    l2[i] += ridge;
  });
}

LocalPenalty::LocalPenalty(const Penalty& penalty, const Vector& lambdas)
    : LocalPenalty(penalty, lambdas, range(0, penalty.n_coefficients())) {}

double LocalPenalty::value(const Vector& theta) const {
  return l1.dot(theta.cwiseAbs()) + (l2.dot(theta.cwiseAbs2()) / 2);
}

Vector LocalPenalty::slope(const Vector& theta) const {
  return l1.cwiseProduct(theta.cwiseSign()) + l2.cwiseProduct(theta);
}

Indices LocalPenalty::free() const {
  Indices positions = where(l1.size(), [&](Index i) { return l1[i] + l2[i] == 0; });
  if (count(positions) > kMostFree) {
    throw std::length_error("more than 10000 columns have no penalty; give them a positive one");
  }
  return positions;
}

Matrix LocalPenalty::slope_parts(const Eigen::Ref<const Vector>& theta) const {
  Matrix parts = Matrix::Zero(theta.size(), n_parameters());
  for_each_part([&](Index i, Index k, double lasso, double ridge) {
    parts(i, k) += (lasso * sign(theta[i])) + (ridge * theta[i]);
  });
  return parts;
}

Vector LocalPenalty::slope_products(const Eigen::Ref<const Vector>& theta,
                                    const Eigen::Ref<const Vector>& v) const {
  Vector sums = Vector::Zero(n_parameters());
  for_each_part([&](Index i, Index k, double lasso, double ridge) {
    sums[k] += v[i] * ((lasso * sign(theta[i])) + (ridge * theta[i]));
  });
  return sums;
}

Matrix LocalPenalty::times_l2_parts(const Matrix& m) const {
  Matrix sums = Matrix::Zero(m.rows(), n_parameters());
  for_each_part(
      [&](Index i, Index k, double /*lasso*/, double ridge) { sums.col(k) += ridge * m.col(i); });
  return sums;
}

Vector LocalPenalty::l2_products(const Vector& v) const {
  Vector sums = Vector::Zero(n_parameters());
  for_each_part([&](Index i, Index k, double /*lasso*/, double ridge) { sums[k] += ridge * v[i]; });
  return sums;
}

Vector LocalPenalty::allot(const Vector& values) const {
  Vector sums = Vector::Zero(n_parameters());
  for_each_part([&](Index i, Index k, double /*lasso*/, double ridge) {
    if (l2[i] > 0) {
      sums[k] += values[i] * ridge / l2[i];
    } else if (k == penalty_->owners()[coefficients_[i]]) {
      sums[k] += values[i];
    }
  });
  return sums;
}

double LocalPenalty::log_determinant(const Vector& counted) const {
  return (l2.array() > 0).select(l2, 1.0).array().log().matrix().dot(counted);
}

Matrix LocalPenalty::log_determinant_hessian(const Vector& counted) const {
  Matrix hessian = Matrix::Zero(n_parameters(), n_parameters());
  for_each_part([&](Index i, Index k, double /*lasso*/, double ridge) {
    if (l2[i] == 0) return;
    const double share = counted[i] * ridge / l2[i];
    hessian(k, k) += share;
    penalty_->for_each_entry(coefficients_[i], [&](const Penalty::Entry& other) {
      hessian(k, other.parameter) -= share * other.l2 * lambdas_[other.parameter] / l2[i];
    });
  });
  return hessian;
}

}  // namespace multipen
