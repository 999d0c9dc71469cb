// Least-squares folds reduced to their moments, so that a candidate's cost is free of n.
#pragma once

#include <mutex>

#include "solvers/fold.hpp"

namespace multipen {

// The numbers of the blocks of rows that a split trains on, and that it holds out.
struct BlockSplit {
  Indices train;
  Indices validation;
};

class GramSplits {
 public:
  // `rows` may be null. If it is not, `block_rows` lists each block's rows.
  GramSplits(std::vector<std::shared_ptr<const Moments>> blocks, std::vector<BlockSplit> splits,
             std::shared_ptr<const Rows> rows, std::vector<RowSet> block_rows);

  // Those of one Gram matrix.
  Index n_entries() const { return blocks_[0]->xx.n_dense() * blocks_[0]->xx.size(); }
  // Mean products over the training rows. They are sums of blocks and never differences, so an
  // outlier in the held-out rows costs no digits.
  // They are shared among the folds that hold them, and freed with the last.
  std::shared_ptr<const Moments> train(Index split) const;
  // Summed products over the validation rows.
  const Moments& validation(Index split) const;
  // The validation loss of each column of `coefs`, which predicts the matching entry of `targets`.
  Vector losses(Index split, const Matrix& coefs, const Indices& targets) const;
  // The gradients of those losses in the coefficients.
  Matrix loss_gradients(Index split, const Matrix& coefs, const Indices& targets) const;

 private:
  using Blocks = std::vector<std::shared_ptr<const Moments>>;
  struct Sums {
    std::mutex mutex;
    std::weak_ptr<const Moments> train;
    Moments validation;
  };

  // Few moments that sum to those of the given blocks, which must be distinct.
  std::vector<const Moments*> parts_of(Indices members) const;

  Blocks blocks_;
  std::vector<Blocks> runs_;
  // For each of the shortest runs, the sum of all the others.
  std::vector<Moments> other_runs_;
  std::vector<BlockSplit> splits_;
  std::shared_ptr<const Rows> rows_;
  std::vector<RowSet> block_rows_;
  mutable std::vector<Sums> sums_;
};

}  // namespace multipen
