#include "design/bands.hpp"

#include <stdexcept>

#include "linalg/product.hpp"
#include "runtime/parallel.hpp"

namespace multipen {
namespace {

// The rows that one task finds the pieces of.
constexpr Index kLocatedRows = 16384;

// An outer basis gives a band for each of its four cubics, up to the last that is not zero.
Index count_bands(const SplineTerm& term) {
  if (!term.outer) return 1;
  Index bands = 4;
  while (bands > 1 && term.outer->powers.row(bands - 1).isZero(0)) --bands;
  return bands;
}

}  // namespace

Bands::Bands(const View<double>& x, std::vector<SplineTerm> terms)
    : x_(x), terms_(std::move(terms)) {
  std::vector<std::pair<const Vector*, Index>> bases;
  for (Index t = 0; t < n_terms(); ++t) {
    const SplineTerm& term = terms_[t];
    term_of_.insert(term_of_.end(), count_bands(term), t);
    first_.push_back(first_.back() + term.basis.transform.rows());
    if (raw_size(t) > std::numeric_limits<std::uint16_t>::max()) {
      throw std::length_error("a term has more than 65535 basis functions");
    }
    bases.emplace_back(&term.basis.origin, term.source);
    if (term.outer) bases.emplace_back(&term.outer->origin, term.outer_source);
  }
  for (Index t = 0; t < n_terms(); ++t) strip_starts_.push_back(strip(n_terms(), t));
  pieces_.resize(x.rows(), count(bases));
  parallel_for((x.rows() + kLocatedRows - 1) / kLocatedRows, [&](Index task) {
    const Index end = std::min(x.rows(), (task + 1) * kLocatedRows);
    for (Index slot = 0; slot < count(bases); ++slot) {
      const Vector& origins = *bases[slot].first;
      for (Index i = task * kLocatedRows; i < end; ++i) {
        const Index piece = locate(origins.data(), origins.size(), x(i, bases[slot].second));
        pieces_(i, slot) = static_cast<std::uint16_t>(piece);
      }
    }
  });
}

Index Bands::strip(Index later, Index term) const {
  return strip_starts_[term] + (4 * n_pieces(term) * (first_[later] - first_[term]));
}

void Bands::evaluate_basis(const Basis& basis, Index source, Index slot, const Indices& rows,
                           int* piece, double* entries) const {
  const std::uint16_t* known = pieces_.col(slot).data();
  const double* x = x_.col(source).data();
  const double* origin = basis.origin.data();
  const double* rate = basis.rate.data();
  const double* powers = basis.powers.data();
  const Index step = x_.rowStride();
  const Index* row = rows.data();
  for (Index i = 0, end = count(rows); i < end; ++i) {
    const Index k = known[row[i]];
    const double t = (x[row[i] * step] - origin[k]) * rate[k];
    const auto p = Eigen::Matrix4d::Map(powers + (16 * k));
    piece[i] = static_cast<int>(k);
    Four::Map(entries + (4 * i)) = p.col(0) + t * (p.col(1) + t * (p.col(2) + t * p.col(3)));
  }
}

void Bands::evaluate(const Indices& rows, BandRows& b) const {
  b.rows = count(rows);
  b.piece.resize(b.rows, n_bands());
  b.entries.resize(4, b.piece.size());
  const auto entries = [&](Index band) { return b.entries.middleCols(band * b.rows, b.rows); };
  Index band = 0;
  Index slot = 0;
  for (const SplineTerm& term : terms_) {
    const Index size = count_bands(term);
    evaluate_basis(term.basis, term.source, slot++, rows, b.piece.col(band).data(),
                   entries(band).data());
    if (term.outer) {
      Eigen::VectorXi piece(b.rows);
      Eigen::Matrix4Xd factors(4, b.rows);
      evaluate_basis(*term.outer, term.outer_source, slot++, rows, piece.data(), factors.data());
      const int stride = static_cast<int>(term.basis.origin.size()) + 3;
      // The first band holds the inner basis until the others have used it.
      for (int r = static_cast<int>(size) - 1; r >= 0; --r) {
        b.piece.col(band + r) = b.piece.col(band).array() + (piece.array() + r) * stride;
        entries(band + r) = entries(band) * factors.row(r).asDiagonal();
      }
    }
    band += size;
  }
}

void Bands::add_times(const BandRows& b, const Eigen::Ref<const Matrix>& raw,
                      Eigen::Ref<Matrix> values) const {
  if (n_bands() == 0) return;
  Eigen::Matrix4Xd sums(4, b.rows);
  double* sum = sums.data();
  for (Index c = 0; c < raw.cols(); ++c) {
    sums.setZero();
    for (Index a = 0; a < n_bands(); ++a) {
      const double* coefs = raw.col(c).data() + start(a);
      const int* piece = b.piece.col(a).data();
      const double* entries = b.at(a, 0).data();
      for (Index i = 0, end = b.rows; i < end; ++i) {
        Four::Map(sum + (4 * i)) +=
            Four::Map(entries + (4 * i)).cwiseProduct(Four::Map(coefs + piece[i]));
      }
    }
    values.col(c) += sums.colwise().sum();
  }
}

void Bands::add_transposed(const BandRows& b, const Eigen::Ref<const Matrix>& values,
                           Eigen::Ref<Matrix> raw) const {
  for (Index a = 0; a < n_bands(); ++a) {
    Eigen::Matrix4Xd sums(4, n_pieces(term_of_[a]));
    double* sum = sums.data();
    const int* piece = b.piece.col(a).data();
    const double* entries = b.at(a, 0).data();
    for (Index c = 0; c < values.cols(); ++c) {
      sums.setZero();
      const double* value = values.col(c).data();
      for (Index i = 0, end = b.rows; i < end; ++i) {
        Four::Map(sum + (4 * Index{piece[i]})) += value[i] * Four::Map(entries + (4 * i));
      }
      for (Index k = 0; k < sums.cols(); ++k) raw.block<4, 1>(start(a) + k, c) += sums.col(k);
    }
  }
}

void Bands::add_forms(const BandRows& b, const Matrix& s, Eigen::Ref<Vector> forms) const {
  if (n_bands() == 0) return;
  Eigen::Matrix4Xd sums = Eigen::Matrix4Xd::Zero(4, b.rows);
  double* sum = sums.data();
  const Index stride = s.rows();
  for (Index across = 0; across < n_bands(); ++across) {
    const int* piece_across = b.piece.col(across).data();
    const double* right = b.at(across, 0).data();
    for (Index down = across; down < n_bands(); ++down) {
      const double both = down == across ? 1 : 2;
      const double* corner = &s(start(down), start(across));
      const int* piece_down = b.piece.col(down).data();
      const double* left = b.at(down, 0).data();
      for (Index i = 0, end = b.rows; i < end; ++i) {
        const double* cell = corner + (piece_across[i] * stride) + piece_down[i];
        const auto part = [&](Index r) {
          return right[(4 * i) + r] * Four::Map(cell + (r * stride));
        };
        const Four image = (part(0) + part(1)) + (part(2) + part(3));
        Four::Map(sum + (4 * i)) += both * image.cwiseProduct(Four::Map(left + (4 * i)));
      }
    }
  }
  forms += sums.colwise().sum();
}

void Bands::add_products(const BandRows& b, const Vector& weights, Matrix& strips) const {
  Eigen::Matrix4Xd weighted(4, b.rows);
  const double* left = weighted.data();
  for (Index across = 0; across < n_bands(); ++across) {
    for (Index i = 0; i < b.rows; ++i) weighted.col(i) = weights[i] * b.at(across, i);
    const int* piece_across = b.piece.col(across).data();
    for (Index down = across; down < n_bands(); ++down) {
      double* sums = strips.data() + strip(term_of_[down], term_of_[across]);
      const Index size = raw_size(term_of_[down]);
      const int* piece_down = b.piece.col(down).data();
      const double* right = b.at(down, 0).data();
      for (Index i = 0, end = b.rows; i < end; ++i) {
        double* cell = sums + (4 * ((piece_across[i] * size) + piece_down[i]));
        const Four factor = Four::Map(left + (4 * i));
        for (Index r = 0; r < 4; ++r) Four::Map(cell + (4 * r)) += right[(4 * i) + r] * factor;
      }
    }
  }
}

Matrix Bands::panel(const Matrix& strips, Index term) const {
  // It is summed as its transpose, which is how the strips lie.
  Matrix sums = Matrix::Zero(raw_size(term), size() - first_[term]);
  for (Index later = term; later < n_terms(); ++later) {
    const Index width = raw_size(later);
    for (Index k = 0; k < n_pieces(term); ++k) {
      const double* cells = strips.data() + strip(later, term) + (4 * k * width);
      for (Index j = 0; j < width; ++j) {
        sums.block<4, 1>(k, first_[later] - first_[term] + j) += Four::Map(cells + (4 * j));
      }
    }
  }
  sums.transposeInPlace();
  mirror(sums.topRows(sums.cols()));
  return sums;
}

}  // namespace multipen
