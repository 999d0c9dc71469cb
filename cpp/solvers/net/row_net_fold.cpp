// Points are solved a batch at a time on a guess at the columns that matter. One pass over all the
// columns then checks the whole batch, and points that missed a column are solved again.

#include <algorithm>

#include "solvers/net/working_set.hpp"

namespace multipen {
namespace {

// The points that share one pass over all the columns.
constexpr Index kBatch = 8;
// With no more columns than this, all are watched, unless they have more entries than the cache
// holds.
constexpr Index kFewColumns = 256;
constexpr Index kCachedColumnEntries = 1000000;
// Beside twice the support, this many columns are watched, or this share of them if that is fewer.
constexpr Index kSpareColumns = 200;
constexpr Index kColumnsASpare = 10;

struct RowNetData {
  std::shared_ptr<const Rows> rows;
  std::shared_ptr<const Columns> columns;
  std::vector<Split> splits;
  bool screens;
};

// The positions of the `size` highest scores.
Indices highest(const Eigen::ArrayXf& scores, Index size) {
  // A sample gives a threshold that few more than `size` pass.
  float threshold = 0;
  constexpr Index kStride = 16;
  if (scores.size() > 4 * size + 64 * kStride) {
    Eigen::ArrayXf sample = scores(Eigen::seq(0, Eigen::last, kStride));
    const Index rank = (size * 5 / 4 / kStride) + 8;
    std::nth_element(sample.begin(), sample.begin() + rank, sample.end(), std::greater<>());
    threshold = sample[rank];
  }
  Indices best =
      where(scores.size(), [&](Index j) { return scores[j] >= threshold && scores[j] > 0; });
  size = std::min(size, count(best));
  std::nth_element(best.begin(), best.begin() + size, best.end(),
                   [&](Index a, Index b) { return scores[a] > scores[b]; });
  best.resize(size);
  return best;
}

// The union of the supports of `size` fits from `first` on, and a column of coefficients for each.
std::pair<Indices, Matrix> side_by_side(const std::vector<NetSolution>& path, Index first,
                                        Index size) {
  Indices cols;
  for (Index m = first; m < first + size; ++m) {
    Indices joined;
    std::set_union(cols.begin(), cols.end(), path[m].support.begin(), path[m].support.end(),
                   std::back_inserter(joined));
    cols.swap(joined);
  }
  Matrix coefs = Matrix::Zero(count(cols), size);
  for (Index m = 0; m < size; ++m) {
    const NetSolution& fit = path[first + m];
    for (Index k = 0, j = 0; k < count(fit.support); ++k) {
      while (cols[j] != fit.support[k]) ++j;
      coefs(j, m) = fit.values[k];
    }
  }
  return {std::move(cols), std::move(coefs)};
}

class RowNetFold final : public NetFold {
 public:
  RowNetFold(std::shared_ptr<const Model> model, std::shared_ptr<const RowNetData> data,
             Index split, Index target)
      : NetFold(std::move(model)),
        data_(std::move(data)),
        rows_(*data_->rows),
        size_(model_->penalty.n_coefficients()),
        train_(rows_.weights_in(data_->splits[split].train)),
        scoring_loss_(rows_.response->scoring_loss(
            target, train_, Weights(rows_.weights_in(data_->splits[split].validation)))),
        set_(*model_, rows_, *data_->columns, target, train_) {
    if (!data_->screens) set_.watch(range(0, size_));
  }

 private:
  Path solve(const Matrix& lambdas, double tol) override {
    Path path;
    while (count(path) < lambdas.cols()) {
      const Index first = count(path);
      const Index size = std::min(kBatch, lambdas.cols() - first);
      if (data_->screens) guess(lambdas.middleCols(first, size).rowwise().minCoeff());
      Matrix residuals(rows_.offset.size(), size);
      for (Index m = 0; m < size; ++m) {
        path.push_back(set_.solve(lambdas.col(first + m), predict(lambdas, path), tol));
        residuals.col(m) = set_.residual();
      }
      for (Indices open = range(0, size); data_->screens && !open.empty();) {
        const Indices missed = check(lambdas.middleCols(first, size), residuals, open);
        open.clear();
        for (const Index m : missed) {
          path[first + m] = set_.solve(lambdas.col(first + m), path[first + m], tol);
          residuals.col(m) = set_.residual();
          open.push_back(m);
        }
      }
      residual_ = residuals.rightCols(1);
      support_size_ = count(path.back().support);
    }
    return path;
  }

  Eigen::ArrayXf thresholds(const Vector& lambdas) const {
    return (model_->penalty.l1(lambdas).array() / unit_.array().max(kTinyRoot) / y_scale_)
        .min(1e30)
        .cast<float>();
  }

  // Watches the columns nearest their thresholds, and those without one.
  void guess(const Vector& lambdas) {
    if (trend_.size() != 0) {
      const Index size = std::min(kSpareColumns, size_ / kColumnsASpare) + (2 * support_size_);
      set_.watch_only(highest(trend_ / thresholds(lambdas).max(1e-30F), size));
    }
    if ((lambdas.array() > 0).all()) return;
    const Vector penalties = model_->penalty.l1(lambdas);
    set_.watch(where(size_, [&](Index j) { return penalties[j] == 0; }));
  }

  // Screens the `open` points. Watches the columns that they may have missed, and returns the
  // points that have any.
  Indices check(const Matrix& lambdas, const Matrix& residuals, const Indices& open) {
    Matrix units = residuals(Eigen::all, open);
    const Vector lengths = units.colwise().norm().cwiseMax(kTiny);
    units *= lengths.cwiseInverse().asDiagonal();
    const Screen screen = data_->columns->screen(units);
    if (unit_.size() == 0) unit_ = screen.unit;
    y_scale_ = lengths.maxCoeff();
    const Eigen::ArrayXf lowest = thresholds(lambdas(Eigen::all, open).rowwise().minCoeff());
    Eigen::ArrayXf largest = Eigen::ArrayXf::Zero(size_);
    const auto relative = [&](Index k) {
      return screen.values.col(k).array() * static_cast<float>(lengths[k] / y_scale_);
    };
    for (Index k = 0; k < count(open); ++k) largest = largest.max(relative(k).abs());
    largest += static_cast<float>(screen.error);

    const Penalty& penalty = model_->penalty;
    std::vector<char> has_missed(open.size(), 0);
    Eigen::ArrayXf excess = Eigen::ArrayXf::Zero(size_);
    for (Index j = 0; j < size_; ++j) {
      if (largest[j] < lowest[j] || set_.watches(j) || unit_[j] == 0) continue;
      for (Index k = 0; k < count(open); ++k) {
        const double bound = (std::abs(screen.values(j, k)) + screen.error) * unit_[j] * lengths[k];
        const double ratio = bound / (penalty.l1_factor(j) * lambdas(penalty.owners()[j], open[k]));
        if (ratio <= 1 || lengths[k] <= kTiny) continue;
        has_missed[k] = 1;
        excess[j] = std::max(excess[j], static_cast<float>(std::min(ratio, 1e30)));
      }
    }
    if (open.back() == lambdas.cols() - 1) {
      const Index k = count(open) - 1;
      screened_ = screen.values.col(k);
      screened_length_ = lengths[k];
      if (count(open) == lambdas.cols())
        trend_ = (relative(k) + 0.5F * (relative(k) - relative(0))).abs();
    }
    const Indices missed = where(count(open), [&](Index k) { return has_missed[k] != 0; });
    if (!missed.empty()) set_.watch(highest(excess, kSpareColumns + count(set_.watched())));
    return pick(open, missed);
  }

  // Exact for the largest in each group, which is all that the caller reads.
  Vector correlations() const override {
    if (!data_->screens) return correlate(data_->columns->fetch(range(0, size_)), residual_);
    Vector c = screened_length_ * screened_.cast<double>().cwiseProduct(unit_);
    Indices top(model_->penalty.n_parameters(), -1);
    for (Index j = 0; j < size_; ++j) {
      const Index group = model_->penalty.owners()[j];
      if (group == kUnpenalized) continue;
      if (top[group] < 0 || std::abs(c[j]) > std::abs(c[top[group]])) top[group] = j;
    }
    top.erase(std::remove(top.begin(), top.end(), -1), top.end());
    c(top) = correlate(data_->columns->fetch(top), residual_);
    return c;
  }

  Matrix times(const Indices& support, const Matrix& coefs) const {
    return combine(data_->columns->fetch(support), coefs, rows_.offset.size());
  }

  Vector eta(const NetSolution& fit) const { return rows_.offset + times(fit.support, fit.values); }

  Vector losses(const Path& path) const override {
    Vector values(count(path));
    // Neighbouring fits have much the same support, which is then read once for all of them.
    for (Index first = 0; first < count(path); first += kBatch) {
      const Index size = std::min(kBatch, count(path) - first);
      const auto [cols, coefs] = side_by_side(path, first, size);
      const Matrix fitted = times(cols, coefs);
      for (Index m = 0; m < size; ++m) {
        values[first + m] = scoring_loss_->deviance(rows_.offset + fitted.col(m));
      }
    }
    return values;
  }

  Vector training_means(const Indices& cols) const override {
    return correlate(data_->columns->fetch(cols), *train_.shares);
  }

  Vector loss_gradient(const NetSolution& fit) const override {
    return -2 *
           correlate(data_->columns->fetch(fit.support), scoring_loss_->expand(eta(fit))->residual);
  }

  std::pair<NetSolver*, Indices> hessian(const Indices& support) override {
    return set_.hessian(support);
  }

  Slopes slopes(const Sensitivity& sensitivity, const NetSolution& fit,
                const Vector& adjoint) const override {
    const Matrix moves = times(fit.support, sensitivity.moves);
    return loss_slopes(sensitivity, moves,
                       held_out_curvature(*scoring_loss_->expand(eta(fit)), set_.expansion(),
                                          times(fit.support, adjoint), moves));
  }

  std::shared_ptr<const RowNetData> data_;
  const Rows& rows_;
  Index size_;
  Weights train_;
  std::unique_ptr<Loss> scoring_loss_;
  WorkingSet set_;

  // The last point: its residual, its screen, and where its correlations are heading.
  Vector residual_;
  Eigen::VectorXf screened_;
  double screened_length_ = 0;
  Eigen::ArrayXf trend_;
  Index support_size_ = 0;
  Vector unit_;
  double y_scale_ = 1;
};

}  // namespace

Problem row_net_problem(std::shared_ptr<const Model> model, std::shared_ptr<const Rows> rows,
                        std::vector<Split> splits) {
  auto columns = rows->design->columns();
  if (const Index copies = rows->response->n_predictors(); copies > 1) {
    columns = stacked_columns(columns, rows->design->rows(), copies);
    auto stacked = std::make_shared<Model>(*model);
    stacked->penalty = model->penalty.repeated(copies);
    model = std::move(stacked);
  }
  const Index size = model->penalty.n_coefficients();
  const bool is_large = size > kFewColumns || size * rows->design->rows() > kCachedColumnEntries;
  const bool screens = is_large && model->penalty.has_l1();
  if (screens) columns->prepare_screen();
  const auto data = std::make_shared<const RowNetData>(
      RowNetData{std::move(rows), columns, std::move(splits), screens});
  return {[model = std::move(model), data](Index split, const Indices& targets) {
            return std::make_unique<RowNetFold>(for_target(model, targets[0]), data, split,
                                                targets[0]);
          },
          false, kNetChunk};
}

}  // namespace multipen
