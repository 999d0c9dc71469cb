#include "solvers/gram_splits.hpp"

#include "linalg/product.hpp"
#include "runtime/memory.hpp"

namespace multipen {
namespace {

// A loss this far below the terms that it is the difference of has lost half its digits.
constexpr double kCancellation = 1e-8;

// θ'Bθ for each column, from the lower block triangle of B.
Vector quadratic_forms(const Matrix& b, const Matrix& coefs) {
  constexpr Index kBlock = 96;
  Vector forms = Vector::Zero(coefs.cols());
  for (Index top = 0; top < b.rows(); top += kBlock) {
    const Index height = std::min(kBlock, b.rows() - top);
    const auto own = coefs.middleRows(top, height);
    Matrix image = 2 * product(b.block(top, 0, height, top), coefs.topRows(top));
    add_product(image, view(b.block(top, top, height, height)), view(own));
    forms += image.cwiseProduct(own).colwise().sum();
  }
  return forms;
}

}  // namespace

GramSplits::GramSplits(std::vector<std::shared_ptr<const Moments>> blocks,
                       std::vector<BlockSplit> splits, std::shared_ptr<const Rows> rows,
                       std::vector<RowSet> block_rows)
    : blocks_(std::move(blocks)),
      splits_(std::move(splits)),
      rows_(std::move(rows)),
      block_rows_(std::move(block_rows)),
      sums_(splits_.size()) {}

std::shared_ptr<const Moments> GramSplits::train(Index split) const {
  const std::scoped_lock lock(sums_[split].mutex);
  if (auto held = sums_[split].train.lock()) return held;
  const auto parts = pick(blocks_, splits_[split].train);
  const Moments& first = *parts[0];
  auto mean = std::make_shared<Moments>(Moments{large_matrix(first.xx.rows(), first.xx.cols()),
                                                Matrix::Zero(first.xy.rows(), first.xy.cols()),
                                                Vector::Zero(first.yy.size())});
  for (const auto& part : parts) mean->weight += part->weight;
  const double share = 1 / mean->weight;
  for (const auto& part : parts) {
    mean->xy += share * part->xy;
    mean->yy += share * part->yy;
  }
  for (Index j = 0; j < first.xx.cols(); ++j) {
    mean->xx.col(j).setZero();
    for (const auto& part : parts) mean->xx.col(j) += share * part->xx.col(j);
  }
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
  return 2 / held.weight * (product(held.xx, coefs) - held.xy(Eigen::all, targets));
}

Vector GramSplits::losses(Index split, const Matrix& coefs, const Indices& targets) const {
  const Moments& held = validation(split);
  const Vector diagonal = held.xx.diagonal();
  Vector losses = quadratic_forms(held.xx, coefs);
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
