// A table's terms by the part of the raw basis that holds them, with the design's columns that each
// part has.
#pragma once

#include "design/indicators.hpp"
#include "design/table_design.hpp"

namespace multipen {

struct TableLayout {
  TableLayout(const View<double>& x, std::vector<DesignTerm> terms, bool intercept);

  Index size;
  std::vector<IndicatorSource> sources;
  std::vector<double> scales;
  Indices indicator_columns;
  std::vector<SplineTerm> splines;
  Indices spline_columns;  // the first of each
  // The numbers, the intercept among them, are these columns of the dense design of x.
  Vector centres;
  Vector factors;
  Indices number_sources;
  Indices number_columns;

 private:
  void add_indicator(double scale);
  void add_number(const NumberTerm& term, double mark, bool intercept);
};

}  // namespace multipen
