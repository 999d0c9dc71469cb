#include "solvers/gram_splits.hpp"

#include <algorithm>

namespace multipen {
namespace {

// A loss this far below the terms that it is the difference of has lost half its digits.
constexpr double kCancellation = 1e-8;

// Runs of this many blocks are summed in advance, and runs of those, and so on, once there are
// more blocks than the second number. A training set is then a few sums, however many the blocks.
constexpr Index kRunLength = 4;
constexpr Index kFewBlocks = 16;

// For each part, the sum of those before it and of those after it.
std::vector<Moments> sums_of_others(const std::vector<std::shared_ptr<const Moments>>& parts) {
  std::vector<Moments> sums(parts.size());
  for (Index k = 1; k < count(parts); ++k) {
    sums[k] = sums[k - 1];
    sums[k] += *parts[k - 1];
  }
  Moments after;
  for (Index k = count(parts) - 2; k >= 0; --k) {
    after += *parts[k + 1];
    sums[k] += after;
  }
  return sums;
}

}  // namespace

GramSplits::GramSplits(std::vector<std::shared_ptr<const Moments>> blocks,
                       std::vector<BlockSplit> splits, std::shared_ptr<const Rows> rows,
                       std::vector<RowSet> block_rows)
    : blocks_(std::move(blocks)),
      splits_(std::move(splits)),
      rows_(std::move(rows)),
      block_rows_(std::move(block_rows)),
      sums_(splits_.size()) {
  for (const Blocks* below = &blocks_; count(*below) > (runs_.empty() ? kFewBlocks : kRunLength);
       below = &runs_.back()) {
    Blocks runs;
    for (Index first = 0; first + kRunLength <= count(*below); first += kRunLength) {
      auto sum = std::make_shared<Moments>();
      for (Index k = 0; k < kRunLength; ++k) *sum += *(*below)[first + k];
      runs.push_back(std::move(sum));
    }
    runs_.push_back(std::move(runs));
  }
  if (runs_.size() > 1) other_runs_ = sums_of_others(runs_[0]);
}

std::vector<const Moments*> GramSplits::parts_of(Indices members) const {
  if (!std::is_sorted(members.begin(), members.end())) std::sort(members.begin(), members.end());
  std::vector<const Moments*> parts;
  for (Index depth = 0; !members.empty(); ++depth) {
    Indices whole_runs;
    for (Index k = 0; k < count(members); ++k) {
      const Index last = k + kRunLength - 1;
      if (depth < count(runs_) && members[k] % kRunLength == 0 && last < count(members) &&
          members[last] == members[k] + kRunLength - 1) {
        whole_runs.push_back(members[k] / kRunLength);
        k = last;
      } else {
        parts.push_back((depth == 0 ? blocks_ : runs_[depth - 1])[members[k]].get());
      }
    }
    if (depth == 0 && !other_runs_.empty() && count(whole_runs) + 1 == count(other_runs_)) {
      Index missing = 0;
      while (missing < count(whole_runs) && whole_runs[missing] == missing) ++missing;
      parts.push_back(&other_runs_[missing]);
      break;
    }
    members = std::move(whole_runs);
  }
  return parts;
}

std::shared_ptr<const Moments> GramSplits::train(Index split) const {
  const std::scoped_lock lock(sums_[split].mutex);
  if (auto held = sums_[split].train.lock()) return held;
  const std::vector<const Moments*> parts = parts_of(splits_[split].train);
  auto mean = std::make_shared<Moments>();
  mean->yy.setZero(parts[0]->yy.size());
  mean->xy.setZero(parts[0]->xy.rows(), parts[0]->xy.cols());
  for (const Moments* part : parts) mean->weight += part->weight;
  const double share = 1 / mean->weight;
  std::vector<const Gram*> grams;
  for (const Moments* part : parts) {
    grams.push_back(&part->xx);
    mean->xy += share * part->xy;
    mean->yy += share * part->yy;
  }
  mean->xx = scaled_sum(share, grams);
  sums_[split].train = mean;
  return mean;
}

const Moments& GramSplits::validation(Index split) const {
  const Indices& members = splits_[split].validation;
  if (members.size() == 1) return *blocks_[members[0]];
  const std::scoped_lock lock(sums_[split].mutex);
  Moments& sum = sums_[split].validation;
  if (sum.xx.size() == 0) {
    for (const Index b : members) sum += *blocks_[b];
  }
  return sum;
}

Matrix GramSplits::loss_gradients(Index split, const Matrix& coefs, const Indices& targets) const {
  const Moments& held = validation(split);
  return 2 / held.weight * (held.xx.times(coefs) - held.xy(Eigen::all, targets));
}

Vector GramSplits::losses(Index split, const Matrix& coefs, const Indices& targets) const {
  const Moments& held = validation(split);
  const Vector diagonal = held.xx.diagonal();
  Vector losses = held.xx.quadratic_forms(coefs);
  Indices inexact;
  for (Index m = 0; m < coefs.cols(); ++m) {
    losses[m] += held.yy[targets[m]] - (2 * held.xy.col(targets[m]).dot(coefs.col(m)));
    const double terms = held.yy[targets[m]] + diagonal.dot(coefs.col(m).cwiseAbs2());
    if (losses[m] < kCancellation * terms) inexact.push_back(m);
    losses[m] = std::max(losses[m], 0.0) / held.weight;
  }
  if (inexact.empty() || !rows_) return losses;

  Vector weights = Vector::Zero(rows_->weights.size());
  for (const Index b : splits_[split].validation) weights += rows_->weights_in(block_rows_[b]);
  constexpr Index kBatch = 16;
  for (Index first = 0; first < count(inexact); first += kBatch) {
    const Indices some = slice(inexact, first, kBatch);
    const Matrix fitted = rows_->design->times(coefs(Eigen::all, some));
    for (Index k = 0; k < count(some); ++k) {
      const auto y = rows_->response->y().col(targets[some[k]]);
      losses[some[k]] = weights.dot((y - fitted.col(k)).cwiseAbs2()) / held.weight;
    }
  }
  return losses;
}

}  // namespace multipen
