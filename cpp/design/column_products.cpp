// Products with lists of columns. Dense ones are taken four at a time.

#include <algorithm>

#include "design/columns.hpp"
#include "linalg/lines.hpp"
#include "linalg/product.hpp"
#include "runtime/parallel.hpp"

namespace multipen {
namespace {

// Several vectors are met in strips of this many rows, which stay in the second-level cache.
constexpr Index kStripRows = 2048;
// A column that several predictors use is multiplied by all at once, unless under this share of
// those products are wanted.
constexpr double kLeastWantedShare = 0.25;
// Products are packed if they have more columns than this, or than one for every so many rows.
constexpr Index kFewColumnsToPack = 64;
constexpr Index kRowsAColumn = 64;
// The rows that are weighted at a time, for products that are not packed and for those that are.
constexpr Index kThinRows = 512;
constexpr Index kPackedRows = 256;

bool are_dense(const std::vector<Column>& x) { return !x.empty() && x[0].rows == nullptr; }

std::vector<const double*> starts_of(const std::vector<Column>& x) {
  std::vector<const double*> starts(x.size());
  for (Index j = 0; j < count(x); ++j) starts[j] = x[j].values;
  return starts;
}

// Calls visit(lines_of, first row, rows) for each strip of the columns that begin at `starts`.
template <typename Visit>
void for_each_strip(const std::vector<const double*>& starts, Index rows, Index n_vectors,
                    Visit visit) {
  const Index step = n_vectors > 1 ? kStripRows : rows;
  for (Index top = 0; top < rows; top += step) {
    if (n_vectors > 1) checkpoint();
    const auto lines_of = [&](const LineSet& set) {
      return PlainLines<double>(set, [&](Index j) { return starts[j] + top; });
    };
    visit(lines_of, top, std::min(step, rows - top));
  }
}

// X'V
Matrix dots(const std::vector<const double*>& starts, const MatrixIn& v) {
  Matrix sums = Matrix::Zero(count(starts), v.cols());
  for_each_strip(starts, v.rows(), v.cols(), [&](auto lines_of, Index top, Index size) {
    add_line_dots(lines_of, v.middleRows(top, size), sums);
  });
  return sums;
}

// sums += X coefs
void add_combinations(const std::vector<const double*>& starts, const Matrix& coefs,
                      Eigen::Ref<Matrix> sums) {
  for_each_strip(starts, sums.rows(), sums.cols(), [&](auto lines_of, Index top, Index size) {
    add_line_multiples(lines_of, coefs, sums.middleRows(top, size));
  });
}

// Columns as a dense product: distinct lines, each against some consecutive predictors.
struct Bundle {
  std::vector<const double*> starts;
  Index first_predictor = 0;
  Index n_predictors = 1;
  // The columns' positions in their list, and the line of each.
  Indices members;
  Indices lines;
};

// For the `listed` dense columns, where η is `length` long.
std::vector<Bundle> bundles(const std::vector<Column>& x, Indices listed, Index length) {
  const Index n_predictors = length / x[0].size;
  if (n_predictors > 1) {
    std::stable_sort(listed.begin(), listed.end(),
                     [&](Index a, Index b) { return x[a].source < x[b].source; });
  }
  Bundle all{{}, 0, n_predictors, listed, {}};
  for (const Index j : listed) {
    if (all.starts.empty() || all.starts.back() != x[j].values) all.starts.push_back(x[j].values);
    all.lines.push_back(count(all.starts) - 1);
  }
  const auto n_products = static_cast<double>(count(all.starts) * n_predictors);
  if (static_cast<double>(count(listed)) > kLeastWantedShare * n_products) return {std::move(all)};
  std::vector<Bundle> each(n_predictors);
  for (const Index j : listed) {
    Bundle& own = each[x[j].predictor()];
    own.first_predictor = x[j].predictor();
    own.members.push_back(j);
    own.lines.push_back(count(own.starts));
    own.starts.push_back(x[j].values);
  }
  return each;
}

// The rows of diag(weights) X.
SparseLines weighted_rows(const std::vector<Column>& x, const Vector& weights) {
  std::vector<Vector> values(x.size());
  std::vector<SparseLine> columns(x.size());
  for (Index j = 0; j < count(x); ++j) {
    values[j].resize(x[j].size);
    for (Index k = 0; k < x[j].size; ++k) {
      values[j][k] = x[j].values[k] * weights[x[j].top + x[j].rows[k]];
    }
    columns[j] = {values[j].data(), x[j].rows, x[j].size};
  }
  return {columns, weights.size()};
}

// B is laid out by row, so that only entries which meet are visited.
Matrix sparse_cross_products(const std::vector<Column>& a, const std::vector<Column>& b,
                             const Vector& weights, bool symmetric) {
  const SparseLines rows_of_b = weighted_rows(b, weights);
  Matrix transposed = Matrix::Zero(count(b), count(a));
  for (Index i = 0; i < count(a); ++i) {
    checkpoint();
    const Column& x = a[i];
    const Index least = symmetric ? i : 0;
    for (Index k = 0; k < x.size; ++k) {
      const SparseLine row = rows_of_b[x.rows[k]];
      for (Index e = row.size - 1; e >= 0 && row.positions[e] >= least; --e) {
        transposed(row.positions[e], i) += x.values[k] * row.values[e];
      }
    }
  }
  if (!symmetric) return transposed.transpose();
  mirror(transposed);
  return transposed;
}

}  // namespace

Matrix correlate_all(const std::vector<Column>& x, const MatrixIn& v) {
  if (are_dense(x) && x[0].size == v.rows()) return dots(starts_of(x), v);
  Matrix sums(count(x), v.cols());
  for (Index k = 0; k < v.cols(); ++k) {
    if (!are_dense(x)) {
      for (Index j = 0; j < count(x); ++j) sums(j, k) = x[j].dot(v.col(k));
      continue;
    }
    const auto by_predictor = Matrix::Map(v.col(k).data(), x[0].size, v.rows() / x[0].size);
    for (const Bundle& bundle : bundles(x, range(0, count(x)), v.rows())) {
      const Matrix found =
          dots(bundle.starts, by_predictor.middleCols(bundle.first_predictor, bundle.n_predictors));
      for (Index m = 0; m < count(bundle.members); ++m) {
        const Index j = bundle.members[m];
        sums(j, k) = found(bundle.lines[m], x[j].predictor() - bundle.first_predictor);
      }
    }
  }
  return sums;
}

Vector correlate(const std::vector<Column>& x, const Vector& v) { return correlate_all(x, v); }

Matrix combine(const std::vector<Column>& x, const Matrix& coefs, Index rows) {
  Matrix sums = Matrix::Zero(rows, coefs.cols());
  if (coefs.cols() > 2 && are_dense(x) && x[0].size == rows) {
    add_combinations(starts_of(x), coefs, sums);
    return sums;
  }
  for (Index k = 0; k < coefs.cols(); ++k) {
    const Indices active = where(count(x), [&](Index j) { return coefs(j, k) != 0; });
    if (!are_dense(x)) {
      for (const Index j : active) x[j].add_to(sums.col(k), coefs(j, k));
      continue;
    }
    auto by_predictor = Matrix::Map(sums.col(k).data(), x[0].size, rows / x[0].size);
    for (const Bundle& bundle : bundles(x, active, rows)) {
      Matrix own = Matrix::Zero(count(bundle.starts), bundle.n_predictors);
      for (Index m = 0; m < count(bundle.members); ++m) {
        const Index j = bundle.members[m];
        own(bundle.lines[m], x[j].predictor() - bundle.first_predictor) += coefs(j, k);
      }
      add_combinations(bundle.starts, own,
                       by_predictor.middleCols(bundle.first_predictor, bundle.n_predictors));
    }
  }
  return sums;
}

Matrix cross_products(const std::vector<Column>& a, const std::vector<Column>& b,
                      const Vector& weights, bool symmetric) {
  if (a.empty() || b.empty()) return Matrix::Zero(count(a), count(b));
  if (!are_dense(a)) return sparse_cross_products(a, b, weights, symmetric);
  const Index n = a[0].size;
  const bool is_thin = count(b) <= std::min(kFewColumnsToPack, 1 + (n / kRowsAColumn));
  const Index most_rows = is_thin ? kThinRows : kPackedRows;
  const Index parts = (n + most_rows - 1) / most_rows;
  const Index step = (n + parts - 1) / parts;
  Matrix weighted(step, count(b));
  Matrix plain(step, is_thin ? 0 : count(a));
  std::vector<const double*> starts(a.size());
  // The transpose, so that the longer list is read in place.
  Matrix transposed = Matrix::Zero(count(b), count(a));
  for (Index top = 0; top < n; top += step) {
    const Index height = std::min(step, n - top);
    for (Index j = 0; j < count(b); ++j) {
      weighted.col(j).head(height) = Vector::Map(b[j].values + top, height)
                                         .cwiseProduct(weights.segment(b[j].top + top, height));
    }
    for (Index i = 0; i < count(a); ++i) starts[i] = a[i].values + top;
    if (is_thin) {
      transposed += dots(starts, weighted.topRows(height)).transpose();
      continue;
    }
    for (Index i = 0; i < count(a); ++i) plain.col(i).head(height) = Vector::Map(starts[i], height);
    add_product(transposed, view(weighted.topRows(height).transpose()), view(plain.topRows(height)),
                symmetric ? Part::kLower : Part::kFull);
  }
  if (!symmetric) return transposed.transpose();
  mirror(transposed);
  return transposed;
}

}  // namespace multipen
