#include "design/table_layout.hpp"

#include <cmath>

namespace multipen {
namespace {

// A number is cheaper as an indicator if it is off its centre in under this share of the rows.
constexpr double kSparseShare = 0.25;

// The one value beside its centre that a mostly empty column takes, or NaN.
double only_mark(const View<double>& x, const NumberTerm& term) {
  double mark = kNaN;
  Index marked = 0;
  for (Index i = 0; i < x.rows(); ++i) {
    const double value = x(i, term.source);
    if (value == term.centre) continue;
    if (marked++ > 0 && value != mark) return kNaN;
    mark = value;
  }
  return static_cast<double>(marked) < kSparseShare * static_cast<double>(x.rows()) ? mark : kNaN;
}

}  // namespace

TableLayout::TableLayout(const View<double>& x, std::vector<DesignTerm> terms, bool intercept)
    : size(static_cast<Index>(intercept)),
      centres(Vector::Zero(x.cols())),
      factors(Vector::Zero(x.cols())),
      number_sources(size, 0),
      number_columns(size, 0) {
  for (DesignTerm& term : terms) {
    if (const auto* number = std::get_if<NumberTerm>(&term)) {
      add_number(*number, only_mark(x, *number), intercept);
    } else if (const auto* category = std::get_if<CategoryTerm>(&term)) {
      sources.push_back(
          {category->source, category->scales.size(), static_cast<double>(category->first_code)});
      for (const double scale : category->scales) add_indicator(scale);
    } else {
      splines.push_back(std::move(std::get<SplineTerm>(term)));
      spline_columns.push_back(size);
      size += splines.back().basis.transform.cols();
    }
  }
}

void TableLayout::add_indicator(double scale) {
  scales.push_back(scale);
  indicator_columns.push_back(size++);
}

void TableLayout::add_number(const NumberTerm& term, double mark, bool intercept) {
  if (!std::isnan(mark)) {
    sources.push_back({term.source, 1, 0, mark});
    add_indicator((mark - term.centre) * term.factor);
    return;
  }
  centres[term.source] = term.centre;
  factors[term.source] = term.factor;
  number_sources.push_back(term.source + static_cast<Index>(intercept));
  number_columns.push_back(size++);
}

}  // namespace multipen
