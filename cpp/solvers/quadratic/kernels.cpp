#include "solvers/quadratic/kernels.hpp"

#include <algorithm>

#include "linalg/product.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

namespace multipen {
namespace {

// Products with up to this many columns cost less than reading their kernel from memory.
constexpr Index kNarrowColumns = 24;
// Once the kernels have this many entries, which is 1 GB, any group with fewer columns than rows
// counts as narrow.
constexpr Index kMostKernelEntries = 125000000;
// Narrow columns are multiplied this many at a time.
constexpr Index kNarrowAtOnce = 256;

}  // namespace

std::vector<char> Kernels::choose_whole() const {
  const Index n = design->rows();
  Indices order = range(0, count(members));
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return members[a].size() > members[b].size(); });
  std::vector<char> whole(members.size());
  for (Index k = 0; k < count(order); ++k) {
    const Index width = count(members[order[k]]);
    whole[order[k]] =
        static_cast<char>(width >= n || (width > kNarrowColumns && k * n * n < kMostKernelEntries));
  }
  return whole;
}

Kernels::Kernels(std::shared_ptr<const Model> model, std::shared_ptr<const Design> design,
                 std::vector<ExactTerm> terms)
    : model(std::move(model)), design(std::move(design)), terms(std::move(terms)) {
  const Index n = this->design->rows();
  const Penalty& penalty = this->model->penalty;
  if (!penalty.is_group_ridge()) throw std::logic_error("the kernel form needs a group ridge");
  const Indices& groups = penalty.owners();
  members.resize(penalty.n_parameters());
  for (Index j = 0; j < count(groups); ++j) {
    (groups[j] == kUnpenalized ? unpenalized : members[groups[j]]).push_back(j);
  }
  // Long groups are summed in parts, so that one group can use every thread.
  const auto part = std::max<Index>({1024, count(groups) / 12, 30000000 / (n * n)});
  const std::vector<char> whole = choose_whole();
  std::vector<std::pair<Index, Indices>> tasks;
  Indices narrow;
  for (Index g = 0; g < count(members); ++g) {
    const Index parts = whole[g] != 0 ? (count(members[g]) + part - 1) / part : 0;
    for (Index k = 0; k < parts; ++k) {
      const Index size = (count(members[g]) + parts - 1) / parts;
      tasks.emplace_back(g, slice(members[g], k * size, size));
    }
    if (parts == 0) narrow.insert(narrow.end(), members[g].begin(), members[g].end());
    first_.push_back(count(narrow));
  }
  narrow_ = this->design->dense_columns(narrow);
  each_.resize(members.size());
  parallel_merge(
      count(tasks), [&](Index t) { return this->design->kernel(tasks[t].second); },
      [&](Index t, Matrix& sum) {
        Matrix& kernel = each_[tasks[t].first];
        if (kernel.size() != 0) sum += kernel;
        kernel.swap(sum);
      });
  for (const ExactTerm& term : this->terms) each_[term.group] = term.kernel();
}

std::shared_ptr<const Matrix> Kernels::sum(const Vector& scales) const {
  const std::scoped_lock lock(mutex_);
  if (sum_ && scales == scales_) return sum_;
  const Index n = design->rows();
  auto total = std::make_shared<Matrix>(large_zeros(n, n));
  const Indices whole = where(scales.size(), [&](Index g) { return each_[g].size() != 0; });
  for (Index i = 0; i < n; ++i) {
    for (const Index g : whole)
      total->col(i).tail(n - i) += scales[g] * each_[g].col(i).tail(n - i);
  }
  Vector factors(narrow_.cols());
  for (Index g = 0; g < scales.size(); ++g)
    factors.segment(first_[g], columns_of(g).cols()).setConstant(scales[g]);
  for (Index first = 0; first < factors.size(); first += kNarrowAtOnce) {
    const auto some = narrow_.middleCols(first, std::min(kNarrowAtOnce, factors.size() - first));
    add_product(*total, view(some), factors.segment(first, some.cols()), view(some.transpose()),
                Part::kLower);
  }
  scales_ = scales;
  return sum_ = total;
}

Matrix Kernels::times(Index group, const Matrix& v) const {
  if (each_[group].size() != 0) return product(v.transpose(), each_[group]).transpose();
  return product(columns_of(group), product(columns_of(group).transpose(), v));
}

double Kernels::trace(Index group) const {
  return each_[group].size() != 0 ? each_[group].trace() : columns_of(group).squaredNorm();
}

Vector Kernels::traces(const Matrix& m) const {
  const Index n = m.rows();
  Vector forms(narrow_.cols());
  for (Index first = 0; first < forms.size(); first += kNarrowAtOnce) {
    const auto some = narrow_.middleCols(first, std::min(kNarrowAtOnce, forms.size() - first));
    forms.segment(first, some.cols()) = product(m, some).cwiseProduct(some).colwise().sum();
  }
  Vector sums(count(members));
  for (Index g = 0; g < sums.size(); ++g)
    sums[g] = forms.segment(first_[g], columns_of(g).cols()).sum();
  const Indices whole = where(sums.size(), [&](Index g) { return each_[g].size() != 0; });
  for (Index i = 0; i < n; ++i) {
    for (const Index g : whole) {
      const Matrix& kernel = each_[g];
      sums[g] +=
          (2 * m.col(i).tail(n - i).dot(kernel.col(i).tail(n - i))) - (m(i, i) * kernel(i, i));
    }
  }
  return sums;
}

}  // namespace multipen
