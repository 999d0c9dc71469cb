#include "design/design.hpp"

#include <cmath>

#include "design/columns.hpp"
#include "linalg/product.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

namespace multipen {
namespace {

// The side of a block of entries that fits in the second-level cache.
constexpr Index kBlock = 256;
// A threaded task takes at least this many operations, and one pass has about kTasks of them.
constexpr double kTaskCost = 3e7;
constexpr double kTasks = 16;
// Its rows cost at least this many times what it takes to set up.
constexpr double kRowsOverSetup = 8;

Index task_size(Index items, double item_cost, double setup_cost) {
  const double least = std::max(kTaskCost, kRowsOverSetup * setup_cost) / item_cost;
  return static_cast<Index>(
      std::ceil(std::max({static_cast<double>(items) / kTasks, least, 1000.0})));
}

}  // namespace

Moments& Moments::operator+=(const Moments& other) {
  if (xx.size() == 0) return *this = other;
  xx.add(1, other.xx);
  xy += other.xy;
  yy += other.yy;
  weight += other.weight;
  return *this;
}

void Moments::clear(Index n_dense, Index n_levels, Index n_targets) {
  xx.clear(n_dense, n_levels);
  xy.setZero(n_dense + n_levels, n_targets);
  yy.setZero(n_targets);
  weight = 0;
}

void Design::sum_pieces(const std::vector<Indices>& pieces, const Vector& weights, const Matrix& y,
                        std::vector<Moments>& sums) const {
  sums.resize(pieces.size());
  Index longest = 0;
  for (Index b = 0; b < count(pieces); ++b) {
    sums[b].clear(cols_ - n_levels_, n_levels_, y.cols());
    longest = std::max(longest, count(pieces[b]));
    const Vector w = weights(pieces[b]);
    sums[b].weight = w.sum();
    for (Index t = 0; t < y.cols(); ++t) sums[b].yy[t] = w.dot(y.col(t)(pieces[b]).cwiseAbs2());
  }
  // Pieces take turns, so that rows which share cache lines are read close together.
  const Index step = pieces.size() > 1 ? kBlock : longest;
  Matrix buffer;
  for (Index first = 0; first < longest; first += step) {
    for (Index b = 0; b < count(pieces); ++b) {
      if (first >= count(pieces[b])) continue;
      sum_products(slice(pieces[b], first, step), weights, y, sums[b], buffer);
    }
  }
}

std::vector<Moments> Design::moments(const std::vector<Indices>& blocks, const Vector& weights,
                                     const Matrix& y) const {
  // A task takes the same share of each of `width` blocks.
  const bool together = rows_share_lines() && count(blocks) <= 10 && rows_ >= 4000 * count(blocks);
  const Index width = together ? count(blocks) : 1;
  struct Task {
    Index block, part, parts;
  };
  std::vector<Task> tasks;
  for (Index b = 0; b < count(blocks); b += width) {
    const Index size = together ? rows_ / width : count(blocks[b]);
    const Index parts =
        std::max<Index>(1, size / task_size(rows_ / width, row_cost(), call_cost()));
    for (Index part = 0; part < parts; ++part) tasks.push_back({b, part, parts});
  }
  std::vector<Moments> sums(blocks.size());
  parallel_merge_in_place<std::vector<Moments>>(
      count(tasks),
      [&](Index t, std::vector<Moments>& own) {
        const auto [block, part, parts] = tasks[t];
        std::vector<Indices> pieces;
        for (Index b = block; b < block + width; ++b) {
          const Index step = (count(blocks[b]) + parts - 1) / parts;
          pieces.push_back(slice(blocks[b], std::min(count(blocks[b]), part * step), step));
        }
        sum_pieces(pieces, weights, y, own);
      },
      [&](Index t, std::vector<Moments>& parts) {
        for (Index b = 0; b < width; ++b) {
          Moments& sum = sums[tasks[t].block + b];
          if (sum.xx.size() == 0) {
            std::swap(sum, parts[b]);
          } else {
            sum += parts[b];
          }
        }
      });
  for (Moments& sum : sums) mirror(sum.xx.dense);
  return sums;
}

Gram Design::gram(const Vector& weights) const {
  const Indices rows = where(rows_, [&](Index i) { return weights[i] != 0; });
  return std::move(moments({rows}, weights, Matrix(rows_, 0))[0].xx);
}

void Design::sum_products(const Indices& rows, const Vector& weights, const Matrix& y,
                          Moments& sums, Matrix& buffer) const {
  const Indices cols = range(0, cols_);
  Matrix weighted;
  for (Index first = 0; first < count(rows); first += kBlock) {
    const Indices some = slice(rows, first, kBlock);
    const View<double> x = block(some, cols, buffer);
    const Vector w = weights(some);
    const bool plain = (w.array() == 1).all();
    if (!plain) weighted = x.transpose() * w.asDiagonal();
    const View<double> left = plain ? view(x.transpose()) : view(weighted);
    add_product(sums.xx.dense, left, x, Part::kLower);
    add_product(sums.xy, left, view(Matrix(y(some, Eigen::all))));
  }
}

// Visits blocks that fit in cache. Threads own whole strips of rows, or of columns.
template <typename Visit>
void Design::for_each_block(bool by_rows, Visit visit) const {
  const Index height = std::min(rows_, kBlock);
  const Index width = kBlock * kBlock / height;
  const Index down = (rows_ + height - 1) / height;
  const Index across = (cols_ + width - 1) / width;
  const Index strips = by_rows ? down : across;
  const Index per_task = std::max<Index>(1, 16 / (by_rows ? across : down));
  parallel_for((strips + per_task - 1) / per_task, [&](Index task) {
    Matrix buffer;
    for (Index strip = task * per_task; strip < std::min(strips, (task + 1) * per_task); ++strip) {
      for (Index other = 0; other < (by_rows ? across : down); ++other) {
        const Index top = (by_rows ? strip : other) * height;
        const Index left = (by_rows ? other : strip) * width;
        visit(top, left,
              block(range(top, std::min(rows_, top + height)),
                    range(left, std::min(cols_, left + width)), buffer));
      }
    }
  });
}

Matrix Design::times(const Matrix& coefs) const {
  Matrix values = Matrix::Zero(rows_, coefs.cols());
  for_each_block(true, [&](Index top, Index left, const View<double>& x) {
    add_product(values.middleRows(top, x.rows()), x, view(coefs.middleRows(left, x.cols())));
  });
  return values;
}

Matrix Design::transpose_times(const Matrix& values) const {
  Matrix sums = Matrix::Zero(cols_, values.cols());
  for_each_block(false, [&](Index top, Index left, const View<double>& x) {
    add_product(sums.middleRows(left, x.cols()), view(x.transpose()),
                view(values.middleRows(top, x.rows())));
  });
  return sums;
}

Vector Design::gram_times(const Vector& weights, const Vector& v) const {
  return transpose_times(weights.cwiseProduct(times(v)));
}

Vector Design::squares(const Vector& weights) const {
  Vector sums = Vector::Zero(cols_);
  for_each_block(false, [&](Index top, Index left, const View<double>& x) {
    for (Index j = 0; j < x.cols(); ++j) {
      sums[left + j] += x.col(j).cwiseAbs2().dot(weights.segment(top, x.rows()));
    }
  });
  return sums;
}

Vector Design::row_forms(const Gram& s) const {
  Vector forms(rows_);
  parallel_for((rows_ + kBlock - 1) / kBlock, [&](Index b) {
    Matrix buffer;
    const Matrix x =
        block(range(b * kBlock, std::min(rows_, (b + 1) * kBlock)), range(0, cols_), buffer);
    forms.segment(b * kBlock, x.rows()) = product(x, s.dense).cwiseProduct(x).rowwise().sum();
  });
  return forms;
}

Matrix Design::kernel(const Indices& cols) const {
  const Indices rows = range(0, rows_);
  Matrix sum = large_zeros(rows_, rows_);
  Matrix buffer;
  for (Index first = 0; first < count(cols); first += kBlock) {
    const View<double> x = block(rows, slice(cols, first, kBlock), buffer);
    add_product(sum, x, view(x.transpose()), Part::kLower);
  }
  mirror(sum);
  return sum;
}

Matrix Design::dense_columns(const Indices& cols) const {
  Matrix buffer;
  return block(range(0, rows_), cols, buffer);
}

View<double> Design::block(const Indices& rows, const Indices& cols, Matrix& buffer) const {
  Matrix units = Matrix::Zero(cols_, count(cols));
  for (Index j = 0; j < count(cols); ++j) units(cols[j], j) = 1;
  buffer = times(units)(rows, Eigen::all);
  return view(buffer);
}

std::shared_ptr<const Columns> Design::columns() const { return cached_columns(*this); }

}  // namespace multipen
