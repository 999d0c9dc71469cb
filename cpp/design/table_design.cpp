// Sums are taken in a raw basis of three parts: indicators, the splines' bands, and numbers. Scales
// and the splines' transforms then turn them into those of the design's columns.

#include "design/table_design.hpp"

#include "design/dense_design.hpp"
#include "design/table_layout.hpp"
#include "linalg/product.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

namespace multipen {
namespace {

// The rows that are evaluated at a time, and the least number that a thread takes.
constexpr Index kTableRows = 1024;
constexpr Index kTableTaskRows = 8 * kTableRows;
constexpr Index kMostTableTasks = 16;

// Columns of values in the raw basis.
struct Raw {
  Matrix indicators;
  Matrix bands;
  Matrix numbers;
};

// Some rows of the raw basis.
struct RowBlock {
  Indices rows;
  BandRows bands;
  Matrix numbers;
  Matrix buffer;
};

class TableDesign final : public Design {
 public:
  TableDesign(const View<double>& x, TableLayout layout, bool intercept, Index n_levels)
      : Design(x.rows(), layout.size, n_levels),
        indicators_(x, layout.sources),
        bands_(x, std::move(layout.splines)),
        numbers_(dense_design(x, layout.centres, layout.factors, intercept)),
        layout_(std::move(layout)),
        n_marks_(indicators_.size() - n_levels),
        n_numbers_(count(layout_.number_columns)) {}

  Matrix times(const Matrix& coefs) const override {
    const Raw raw = expand(coefs);
    Matrix values = large_zeros(rows(), coefs.cols());
    parallel_for(n_tasks(), [&](Index task) {
      for_each_block(task, [&](const RowBlock& block) {
        auto own = values.middleRows(block.rows[0], count(block.rows));
        indicators_.add_times(block.rows, raw.indicators, own);
        bands_.add_times(block.bands, raw.bands, own);
        add_product(own, view(block.numbers), view(raw.numbers));
      });
    });
    return values;
  }

  Matrix transpose_times(const Matrix& values) const override {
    Matrix sums = Matrix::Zero(cols(), values.cols());
    parallel_merge(
        n_tasks(),
        [&](Index task) {
          Raw raw = zeros(values.cols());
          for_each_block(task, [&](const RowBlock& block) {
            add_transposed(block, values.middleRows(block.rows[0], count(block.rows)), raw);
          });
          return reduce(raw);
        },
        [&](Index /*task*/, const Matrix& part) { sums += part; });
    return sums;
  }

  Vector row_forms(const Gram& s) const override {
    const Raw by_number = expand(s.dense(Eigen::all, layout_.number_columns));
    const Matrix among_bands = band_forms(s.dense);
    const Raw by_indicator = indicator_columns(s);
    const Vector own = scales().cwiseAbs2().cwiseProduct(s.diagonal()(layout_.indicator_columns));
    Vector forms = Vector::Zero(rows());
    parallel_for(n_tasks(), [&](Index task) {
      for_each_block(task, [&](const RowBlock& block) {
        auto sums = forms.segment(block.rows[0], count(block.rows));
        Matrix images = product(block.numbers, by_number.numbers) / 2;
        bands_.add_times(block.bands, by_number.bands, images);
        for (Index c = 0; c < n_numbers_; ++c)
          sums += 2 * images.col(c).cwiseProduct(block.numbers.col(c));
        bands_.add_forms(block.bands, among_bands, sums);
        add_indicator_forms(block, by_indicator, own, sums);
      });
    });
    return forms;
  }

 private:
  Eigen::Map<const Vector> scales() const { return {layout_.scales.data(), indicators_.size()}; }
  // Beside an indicator, a row's numbers are taken four at a time.
  Index padded_numbers() const { return (n_numbers_ + 3) / 4 * 4; }
  Index n_tasks() const { return std::clamp<Index>(rows() / kTableTaskRows, 1, kMostTableTasks); }

  void evaluate(Indices rows, RowBlock& block) const {
    checkpoint();
    block.rows = std::move(rows);
    bands_.evaluate(block.rows, block.bands);
    const View<double> numbers = numbers_->block(block.rows, layout_.number_sources, block.buffer);
    if (numbers.rowStride() == 1 && block.buffer.rows() == numbers.rows()) {
      block.numbers.swap(block.buffer);
    } else {
      block.numbers = numbers;
    }
  }

  template <typename Visit>
  void for_each_block(Index task, Visit visit) const {
    const Index end = rows() * (task + 1) / n_tasks();
    RowBlock block;
    for (Index top = rows() * task / n_tasks(); top < end; top += kTableRows) {
      evaluate(range(top, std::min(end, top + kTableRows)), block);
      visit(block);
    }
  }

  Raw zeros(Index width) const {
    return {Matrix::Zero(indicators_.size(), width), Matrix::Zero(bands_.size(), width),
            Matrix::Zero(n_numbers_, width)};
  }

  void add_transposed(const RowBlock& block, const Eigen::Ref<const Matrix>& values,
                      Raw& raw) const {
    indicators_.add_transposed(block.rows, values, raw.indicators);
    bands_.add_transposed(block.bands, values, raw.bands);
    add_product(raw.numbers, view(block.numbers.transpose()), view(values));
  }

  // From the design's coefficients, with or without the levels, to the raw basis's.
  Raw expand(const Matrix& coefs) const {
    const Index size = coefs.rows() == cols() ? indicators_.size() : n_marks_;
    const Indices columns = slice(layout_.indicator_columns, 0, size);
    return {scales().head(size).asDiagonal() * coefs(columns, Eigen::all), expand_bands(coefs, 0),
            coefs(layout_.number_columns, Eigen::all)};
  }

  // The rows of the terms from `term` on.
  Matrix expand_bands(const Eigen::Ref<const Matrix>& coefs, Index term) const {
    const Index skipped = bands_.first(term);
    Matrix raw = large_zeros(bands_.size() - skipped, coefs.cols());
    for (Index t = term; t < bands_.n_terms(); ++t) {
      const Matrix& transform = bands_.transform(t);
      add_product(raw.middleRows(bands_.first(t) - skipped, transform.rows()), view(transform),
                  view(coefs.middleRows(layout_.spline_columns[t], transform.cols())));
    }
    return raw;
  }

  // The transposes of those two.
  Matrix reduce(const Raw& raw) const {
    const Index size = raw.indicators.rows();
    Matrix sums = large_zeros(cols() - indicators_.size() + size, raw.numbers.cols());
    sums(slice(layout_.indicator_columns, 0, size), Eigen::all) =
        scales().head(size).asDiagonal() * raw.indicators;
    add_reduced_bands(raw.bands, 0, sums);
    sums(layout_.number_columns, Eigen::all) = raw.numbers.topRows(n_numbers_);
    return sums;
  }

  void add_reduced_bands(const Matrix& raw, Index term, Eigen::Ref<Matrix> sums) const {
    for (Index t = term; t < bands_.n_terms(); ++t) {
      const Matrix& transform = bands_.transform(t);
      add_product(sums.middleRows(layout_.spline_columns[t], transform.cols()),
                  view(transform.transpose()),
                  view(raw.middleRows(bands_.first(t) - bands_.first(term), transform.rows())));
    }
  }

  // The lower block triangle of S among the bands.
  Matrix band_forms(const Matrix& s) const {
    Matrix raw = large_zeros(bands_.size(), bands_.size());
    for (Index t = 0; t < bands_.n_terms(); ++t) {
      const Matrix& transform = bands_.transform(t);
      const Matrix left =
          expand_bands(s.middleCols(layout_.spline_columns[t], transform.cols()), t);
      add_product(raw.block(bands_.first(t), bands_.first(t), left.rows(), transform.rows()),
                  view(left), view(transform.transpose()));
    }
    return raw;
  }

  // The column of S for each indicator, without the levels' rows.
  Raw indicator_columns(const Gram& s) const {
    Matrix columns = large_matrix(s.n_dense(), indicators_.size());
    for (Index j = 0; j < columns.cols(); ++j) {
      columns.col(j) = layout_.scales[j] * (j < n_marks_ ? s.dense.col(layout_.indicator_columns[j])
                                                         : s.cross.col(j - n_marks_));
    }
    Raw raw = expand(columns);
    raw.numbers.conservativeResizeLike(Matrix::Zero(padded_numbers(), columns.cols()));
    return raw;
  }

  // Calls visit(i, j, earlier, numbers) for each indicator j that is one in row i of the block,
  // with the row's lower indicators and its numbers.
  template <typename Visit>
  void for_each_one(const RowBlock& block, Visit visit) const {
    if (indicators_.size() == 0) return;
    Matrix numbers = Matrix::Zero(padded_numbers(), count(block.rows));
    numbers.topRows(n_numbers_) = block.numbers.transpose();
    for (Index i = 0; i < count(block.rows); ++i) {
      for (Indicators::Span rest = indicators_.of_row(block.rows[i]); rest.first != rest.last;) {
        const Index j = *rest.first++;
        visit(i, j, rest, numbers.col(i).data());
      }
    }
  }

  void add_indicator_forms(const RowBlock& block, const Raw& s, const Vector& own,
                           Eigen::Ref<Vector> forms) const {
    for_each_one(block, [&](Index i, Index j, Indicators::Span earlier, const double* numbers) {
      Four among = Four::Zero();
      for (Index a = 0; a < bands_.n_bands(); ++a) {
        const Index start = bands_.start(a) + block.bands.piece(i, a);
        among += block.bands.at(a, i).cwiseProduct(s.bands.block<4, 1>(start, j));
      }
      for (Index k = 0; k < s.numbers.rows(); k += 4) {
        among += Four::Map(numbers + k).cwiseProduct(s.numbers.block<4, 1>(k, j));
      }
      double sum = among.sum();
      for (const std::int32_t other : earlier) sum += s.indicators(other, j);
      forms[i] += (2 * sum) + own[j];
    });
  }

  void add_indicator_products(const RowBlock& block, const Vector& weights, Raw& sums,
                              Vector& own) const {
    for_each_one(block, [&](Index i, Index j, Indicators::Span earlier, const double* numbers) {
      const double weight = weights[i];
      own[j] += weight;
      for (Index a = 0; a < bands_.n_bands(); ++a) {
        const Index start = bands_.start(a) + block.bands.piece(i, a);
        sums.bands.block<4, 1>(start, j) += weight * block.bands.at(a, i);
      }
      for (Index k = 0; k < sums.numbers.rows(); k += 4) {
        sums.numbers.block<4, 1>(k, j) += weight * Four::Map(numbers + k);
      }
      for (const std::int32_t other : earlier) sums.indicators(other, j) += weight;
    });
  }

  // Each pair of columns is summed once: with an indicator if it has one, or else with a number.
  void sum_products(const Indices& rows, const VectorIn& weights, const MatrixIn& y, Moments& sums,
                    Matrix& /*buffer*/) const override {
    const Index n_indicators = indicators_.size();
    Matrix strips = large_zeros(bands_.strips_size(), 1);
    Raw by_target = zeros(y.cols());
    Raw by_number{Matrix::Zero(n_marks_, n_numbers_), Matrix::Zero(bands_.size(), n_numbers_),
                  Matrix::Zero(n_numbers_, n_numbers_)};
    Raw by_indicator{large_zeros(n_marks_, n_indicators), large_zeros(bands_.size(), n_indicators),
                     large_zeros(padded_numbers(), n_indicators)};
    Vector own = Vector::Zero(n_indicators);
    RowBlock block;
    for (Index first = 0; first < count(rows); first += kTableRows) {
      evaluate(slice(rows, first, kTableRows), block);
      const Vector w = pick_rows(weights, block.rows);
      const Matrix weighted = w.asDiagonal() * block.numbers;
      add_transposed(block, w.asDiagonal() * pick_rows(y, block.rows), by_target);
      add_product(by_number.numbers, view(block.numbers.transpose()), view(weighted), Part::kLower);
      bands_.add_transposed(block.bands, weighted, by_number.bands);
      bands_.add_products(block.bands, w, strips);
      add_indicator_products(block, w, by_indicator, own);
    }
    sums.xy += reduce(by_target);

    Gram& xx = sums.xx;
    for (Index t = 0; t < bands_.n_terms(); ++t) {
      const Matrix& transform = bands_.transform(t);
      add_reduced_bands(product(bands_.panel(strips, t), transform), t,
                        xx.dense.middleCols(layout_.spline_columns[t], transform.cols()));
    }
    const auto add_to_lower = [&](Index column, double scale, const auto& values) {
      xx.dense.row(column).head(column) += scale * values.head(column).transpose();
      xx.dense.col(column).tail(xx.n_dense() - column) +=
          scale * values.tail(xx.n_dense() - column);
    };
    for (Index j = 0; j < n_numbers_; ++j) by_number.numbers.col(j).head(j).setZero();
    const Matrix numbers = reduce(by_number);
    for (Index j = 0; j < n_numbers_; ++j)
      add_to_lower(layout_.number_columns[j], 1, numbers.col(j));
    by_indicator.indicators.diagonal() = own.head(n_marks_);
    const Matrix marks = reduce(by_indicator);
    for (Index j = 0; j < n_marks_; ++j) {
      add_to_lower(layout_.indicator_columns[j], layout_.scales[j], marks.col(j));
    }
    const auto level_scales = scales().tail(n_levels());
    xx.cross += marks.rightCols(n_levels()) * level_scales.asDiagonal();
    xx.levels += own.tail(n_levels()).cwiseProduct(level_scales.cwiseAbs2());
  }

  // A scattered addition of a band or a one costs some 100 of a dense product's.
  double row_cost() const override {
    const Index scattered = bands_.n_bands() + (indicators_.n_ones() / rows());
    return static_cast<double>((100 * scattered * scattered) + (n_numbers_ * n_numbers_) + 100);
  }

  double pass_cost() const override {
    const Index scattered = (300 * bands_.n_bands()) + (100 * indicators_.n_ones() / rows());
    return static_cast<double>(scattered + (60 * n_numbers_));
  }

  double call_cost() const override {
    return 200.0 * static_cast<double>(cols() * (cols() - n_levels()));
  }

  Indicators indicators_;
  Bands bands_;
  std::shared_ptr<Design> numbers_;
  TableLayout layout_;
  Index n_marks_;  // the indicators before the levels
  Index n_numbers_;
};

}  // namespace

std::shared_ptr<Design> table_design(const View<double>& x, std::vector<DesignTerm> terms,
                                     bool intercept, Index n_levels) {
  return std::make_shared<TableDesign>(x, TableLayout(x, std::move(terms), intercept), intercept,
                                       n_levels);
}

}  // namespace multipen
