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
// So many rows of one column fit in the first-level cache.
constexpr Index kSummedRows = 1024;
// With no more columns than this, a block takes that many rows too.
constexpr Index kThinColumns = 12;
// A threaded task takes at least this many operations, and one pass has about kTasks of them.
constexpr double kTaskCost = 3e7;
constexpr double kTasks = 16;
// Its rows cost at least this many times what it takes to set up.
constexpr double kRowsOverSetup = 8;
// What a row costs in a step of reweighting, beside its products.
constexpr double kRowOverhead = 1200;

Index task_size(Index items, double item_cost, double setup_cost) {
  const double least = std::max(kTaskCost, kRowsOverSetup * setup_cost) / item_cost;
  return static_cast<Index>(
      std::ceil(std::max({static_cast<double>(items) / kTasks, least, 1000.0})));
}

}  // namespace

Index heaviest_row(const VectorIn& weights) {
  return std::find(weights.begin(), weights.end(), weights.maxCoeff()) - weights.begin();
}

Moments& Moments::operator+=(const Moments& other) {
  if (xx.size() == 0) return *this = other;
  xx += other.xx;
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

void Design::sum_pieces(const std::vector<Indices>& pieces, const VectorIn& weights,
                        const MatrixIn& y, std::vector<Moments>& sums) const {
  sums.resize(pieces.size());
  Index longest = 0;
  for (Index b = 0; b < count(pieces); ++b) {
    sums[b].clear(cols_ - n_levels_, n_levels_, y.cols());
    longest = std::max(longest, count(pieces[b]));
    for (Index first = 0; first < count(pieces[b]); first += kSummedRows) {
      const Indices some = slice(pieces[b], first, kSummedRows);
      const Vector w = pick_rows(weights, some);
      sums[b].weight += w.sum();
      for (Index t = 0; t < y.cols(); ++t) {
        sums[b].yy[t] += w.dot(pick_rows(y.col(t), some).col(0).cwiseAbs2());
      }
    }
  }
  Matrix buffer;
  // Pieces take turns, so that rows which share cache lines are read close together.
  const Index turn = pieces.size() == 1 ? longest : kBlock;
  for (Index first = 0; first < longest; first += turn) {
    for (Index b = 0; b < count(pieces); ++b) {
      if (first >= count(pieces[b])) continue;
      sum_products(slice(pieces[b], first, turn), weights, y, sums[b], buffer);
    }
  }
}

std::vector<Moments> Design::moments(const std::vector<Indices>& blocks, const VectorIn& weights,
                                     const MatrixIn& y) const {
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

void Design::sum_products(const Indices& rows, const VectorIn& weights, const MatrixIn& y,
                          Moments& sums, Matrix& buffer) const {
  const Indices cols = range(0, cols_);
  const Index step = cols_ <= kThinColumns ? kSummedRows : kBlock;
  for (Index first = 0; first < count(rows); first += step) {
    const Indices some = slice(rows, first, step);
    const View<double> x = block(some, cols, buffer);
    const Vector w = pick_rows(weights, some);
    add_product(sums.xx.dense, view(x.transpose()), w, x, Part::kLower);
    add_product(sums.xy, view(x.transpose()), w, view(pick_rows(y, some)));
  }
}

double Design::gram_cost() const {
  const double factor = std::pow(static_cast<double>(cols_ - n_levels_), 3) / 3;
  return (row_cost() + ((call_cost() + factor) / static_cast<double>(rows_))) /
         (pass_cost() + kRowOverhead);
}

void Design::add_patch_product(Patch patch, Side side, const Matrix& v, Matrix& sums,
                               Matrix& buffer) const {
  const Index bottom = patch.top + patch.height;
  const Index right = patch.left + patch.width;
  const Index height = std::min(patch.height, kBlock);
  const Index width = kBlock * kBlock / height;
  for (Index top = patch.top; top < bottom; top += height) {
    for (Index left = patch.left; left < right; left += width) {
      checkpoint();
      const View<double> x = block(range(top, std::min(bottom, top + height)),
                                   range(left, std::min(right, left + width)), buffer);
      if (side == Side::kPlain) {
        add_product(sums.middleRows(top, x.rows()), x, view(v.middleRows(left, x.cols())));
      } else {
        add_product(sums.middleRows(left, x.cols()), view(x.transpose()),
                    view(v.middleRows(top, x.rows())));
      }
    }
  }
}

// Tasks cut the longer dimension, so any sums of their own are short.
Matrix Design::multiply(Side side, const Matrix& v) const {
  const bool by_rows = rows_ >= cols_;
  const Index length = std::max(rows_, cols_);
  const auto cost = static_cast<double>(std::min(rows_, cols_) * (40 + (2 * v.cols())));
  const Index n_tasks = std::max<Index>(1, length / task_size(length, cost, 0));
  const auto add = [&](Index task, Matrix& sums) {
    const Index first = length * task / n_tasks;
    const Index size = (length * (task + 1) / n_tasks) - first;
    Matrix buffer;
    add_patch_product(by_rows ? Patch{first, 0, size, cols_} : Patch{0, first, rows_, size}, side,
                      v, sums, buffer);
  };
  Matrix result = large_zeros(side == Side::kPlain ? rows_ : cols_, v.cols());
  if (n_tasks == 1 || by_rows == (side == Side::kPlain)) {
    parallel_for(n_tasks, [&](Index task) { add(task, result); });
    return result;
  }
  parallel_merge_in_place<Matrix>(
      n_tasks,
      [&](Index task, Matrix& part) {
        clear(part, result.rows(), result.cols());
        add(task, part);
      },
      [&](Index /*task*/, const Matrix& part) { result += part; });
  return result;
}

Matrix Design::times(const Matrix& coefs) const { return multiply(Side::kPlain, coefs); }

Matrix Design::transpose_times(const Matrix& values) const {
  return multiply(Side::kTransposed, values);
}

Vector Design::gram_times(const Vector& weights, const Vector& v) const {
  return transpose_times(weights.cwiseProduct(times(v)));
}

Vector Design::squares(const Vector& weights) const {
  Vector sums = Vector::Zero(cols_);
  parallel_for((cols_ + kBlock - 1) / kBlock, [&](Index b) {
    const Indices cols = range(b * kBlock, std::min(cols_, (b + 1) * kBlock));
    Matrix buffer;
    for (Index top = 0; top < rows_; top += kBlock) {
      const View<double> x = block(range(top, std::min(rows_, top + kBlock)), cols, buffer);
      for (Index j = 0; j < x.cols(); ++j) {
        sums[cols[j]] += x.col(j).cwiseAbs2().dot(weights.segment(top, x.rows()));
      }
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
