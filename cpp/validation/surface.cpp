#include "validation/surface.hpp"

#include "runtime/parallel.hpp"
#include "validation/walk_order.hpp"

namespace multipen {
namespace {

// Folds are kept for this many splits, or as many as these bytes hold, and for this many targets
// that need a fold each. Of any further split only the warm start is kept.
constexpr Index kKeptSplits = 26;
constexpr double kKeptBytes = 2.5e8;
constexpr Index kKeptTargets = 8;
// A longer walk gains little from a warm start, and frees its fold for the next to use the memory.
constexpr Index kKeptWalk = 40;

}  // namespace

std::pair<Index, Index> Surface::place(Index split, const Indices& targets) const {
  return {split, problem_.joint ? 0 : targets[0] % kKeptTargets};
}

std::unique_ptr<Fold> Surface::take(Index split, const Indices& targets) {
  Kept kept;
  {
    const std::scoped_lock lock(mutex_);
    auto node = kept_.extract(place(split, targets));
    if (node && node.mapped().targets == targets) kept = std::move(node.mapped());
  }
  if (kept.fold) return std::move(kept.fold);
  std::unique_ptr<Fold> fold = problem_.fold(split, targets);
  if (kept.start.lambdas.size() != 0) fold->resume(kept.start);
  return fold;
}

void Surface::keep(Index split, const Indices& targets, std::unique_ptr<Fold> fold) {
  Kept kept{targets, nullptr, {}};
  if (split < kKeptSplits || static_cast<double>(split) * problem_.fold_bytes < kKeptBytes) {
    kept.fold = std::move(fold);
  } else {
    kept.start = fold->warm_start();
    if (kept.start.lambdas.size() == 0) return;
  }
  const std::scoped_lock lock(mutex_);
  kept_[place(split, targets)] = std::move(kept);
}

std::vector<Indices> Surface::target_blocks(const Indices& targets) const {
  if (problem_.joint) return {targets};
  std::vector<Indices> blocks;
  blocks.reserve(targets.size());
  for (const Index t : targets) blocks.push_back({t});
  return blocks;
}

Sweep Surface::sweep(const Eigen::Ref<const Matrix>& lambdas, const Indices& splits,
                     const Indices& targets, Want want, Accuracy accuracy) {
  const bool average = want == Want::kCoefficients;
  const Indices order = walk_order(lambdas);
  const std::vector<Indices> blocks = target_blocks(targets);
  const Index chunks = (count(order) + problem_.chunk - 1) / problem_.chunk;
  const Index length = (count(order) + chunks - 1) / chunks;
  const Index per_chunk = count(splits) * count(blocks);
  // A fold that serves two tasks would pass on a warm start in an order that timing decides.
  const bool reuses =
      count(order) <= std::min(kKeptWalk, problem_.chunk) && count(blocks) <= kKeptTargets;

  const auto points = [&](Index task) { return slice(order, task / per_chunk * length, length); };
  const auto run = [&](Index task) {
    const Index split = splits[task % per_chunk / count(blocks)];
    const Indices& block = blocks[task % count(blocks)];
    const Matrix some = lambdas(Eigen::all, points(task));
    const auto walk = [&](Fold& fold) { return fold.walk(some, want, accuracy); };
    Trace trace = reuses ? with_fold(split, block, walk) : walk(*problem_.fold(split, block));
    checkpoint(some.cols() * count(block));
    return trace;
  };

  Sweep result{{}, Vector::Zero(count(order))};
  bool failed = false;
  const auto record = [&](Index task, const Trace& trace) {
    const Index size = trace.values.rows();
    failed = failed || size == 0;
    if (size == 0) return;
    if (result.values.size() == 0) {
      result.values.setConstant(size * (average ? count(blocks) : per_chunk), count(order),
                                average ? 0 : kNaN);
    }
    const Indices some = points(task);
    for (Index m = 0; m < count(some); ++m) {
      auto out = result.values.col(some[m]);
      if (average) {
        out.segment(task % count(blocks) * size, size) += trace.values.col(m) / count(splits);
      } else {
        out.segment(task % per_chunk * size, size) = trace.values.col(m);
      }
      result.gaps[some[m]] = std::max(result.gaps[some[m]], trace.gaps[m]);
    }
  };
  if (average) {
    parallel_merge(chunks * per_chunk, run, record);
    if (failed) result.values.setConstant(kNaN);
    return result;
  }
  std::mutex recording;
  parallel_for(chunks * per_chunk, [&](Index task) {
    const Trace trace = run(task);
    const std::scoped_lock lock(recording);
    record(task, trace);
  });
  return result;
}

Derivatives Surface::derivatives(const Vector& lambdas, const Indices& splits,
                                 const Vector& weights, const Indices& targets, Order order) {
  const std::vector<Indices> blocks = target_blocks(targets);
  std::vector<Derivatives> parts(splits.size() * blocks.size());
  parallel_for(count(splits), [&](Index s) {
    for (Index b = 0; b < count(blocks); ++b) {
      parts[(s * count(blocks)) + b] = with_fold(
          splits[s], blocks[b], [&](Fold& fold) { return fold.derivatives(lambdas, order); });
    }
  });

  const Index size = lambdas.size();
  const Index height = parts[0].losses.rows();
  const Index width = parts[0].losses.cols();
  Derivatives sum{Matrix(height * count(splits), count(targets)),
                  {Matrix::Zero(size, count(targets)), Matrix::Zero(size, size * count(targets))},
                  Vector::Zero(size)};
  for (Index k = 0; k < count(parts); ++k) {
    const Derivatives& part = parts[k];
    const Index first = k % count(blocks) * width;
    const double share = weights[k / count(blocks)] / weights.sum();
    sum.losses.block(k / count(blocks) * height, first, height, width) = part.losses;
    sum.gap = std::max(sum.gap, part.gap);
    if (part.entry.size() != 0) sum.entry = sum.entry.cwiseMax(part.entry);
    if (part.slopes.gradient.size() != 0) {
      sum.slopes.gradient.middleCols(first, width) += share * part.slopes.gradient;
    }
    if (part.slopes.hessian.size() == 0) sum.slopes.hessian.resize(0, 0);
    if (sum.slopes.hessian.size() != 0) {
      sum.slopes.hessian.middleCols(first * size, width * size) += share * part.slopes.hessian;
    }
  }
  return sum;
}

}  // namespace multipen
