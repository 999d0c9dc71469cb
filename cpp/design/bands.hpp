// The raw bases of a design's splines, end to end. In each row a spline has a band of four adjacent
// non-zeros, and a product of two has several.
#pragma once

#include <cstdint>
#include <optional>

#include "design/spline_basis.hpp"

namespace multipen {

// A basis at one column of x. With an `outer` basis at another column, the raw basis is every
// product of the two, the outer varying slowest, and the transform of `basis` acts on that.
struct SplineTerm {
  Basis basis;
  Index source;
  std::optional<Basis> outer;
  Index outer_source;
};

using Four = Eigen::Vector4d;

// The bands of some rows.
struct BandRows {
  Index rows = 0;
  Eigen::MatrixXi piece;     // (row, band): where it starts in its term's raw basis
  Eigen::Matrix4Xd entries;  // column band * rows + row

  auto at(Index band, Index row) const { return entries.col((band * rows) + row); }
};

class Bands {
 public:
  // `x` must outlive this.
  Bands(const View<double>& x, std::vector<SplineTerm> terms);

  Index n_terms() const { return count(terms_); }
  Index n_bands() const { return count(term_of_); }
  Index size() const { return first_.back(); }
  // Where a term starts in the raw basis, and where the term of a band does.
  Index first(Index term) const { return first_[term]; }
  Index start(Index band) const { return first_[term_of_[band]]; }
  const Matrix& transform(Index term) const { return terms_[term].basis.transform; }

  void evaluate(const Indices& rows, BandRows& b) const;
  // values += B raw
  void add_times(const BandRows& b, const Eigen::Ref<const Matrix>& raw,
                 Eigen::Ref<Matrix> values) const;
  // raw += B' values
  void add_transposed(const BandRows& b, const Eigen::Ref<const Matrix>& values,
                      Eigen::Ref<Matrix> raw) const;
  // Adds the diagonal of B S B', from the lower block triangle of S.
  void add_forms(const BandRows& b, const Matrix& s, Eigen::Ref<Vector> forms) const;

  // B'WB is summed in strips, which start as this many zeros. Each piece of a term has its own, in
  // which the rows of a later term lie side by side: two bands then add to 16 adjacent numbers.
  Index strips_size() const { return strip_starts_.back(); }
  void add_products(const BandRows& b, const Vector& weights, Matrix& strips) const;
  // A term's columns of B'WB, from its own rows down.
  Matrix panel(const Matrix& strips, Index term) const;

 private:
  Index raw_size(Index term) const { return first_[term + 1] - first_[term]; }
  // The places at which a band of this term can start.
  Index n_pieces(Index term) const { return raw_size(term) - 3; }
  Index strip(Index later, Index term) const;
  void evaluate_basis(const Basis& basis, Index source, Index slot, const Indices& rows, int* piece,
                      double* entries) const;

  View<double> x_;
  std::vector<SplineTerm> terms_;
  Indices term_of_;  // each band's
  Indices first_{0};
  Indices strip_starts_{0};
  // The piece that each row lies on, with a column for each term's basis and outer basis in turn.
  Eigen::MatrixX<std::uint16_t> pieces_;
};

}  // namespace multipen
