#include "design/additive_design.hpp"

#include <atomic>
#include <mutex>

#include "linalg/product.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

namespace multipen {
namespace {

// The rows whose bases are evaluated at a time.
constexpr Index kBandRows = 1024;
// Up to this many rows times bands, at 36 bytes each, repeated passes share one evaluation.
constexpr Index kMostKept = 500000;
using Four = Eigen::Vector4d;

// The raw basis of every term on some rows.
struct Bands {
  Index rows = 0;
  Eigen::MatrixXi piece;     // (row, band): where it starts in its term's raw basis
  Eigen::Matrix4Xd entries;  // column band * rows + row

  auto at(Index band, Index row) const { return entries.col((band * rows) + row); }
};

Index total_columns(const std::vector<DesignTerm>& terms) {
  Index total = 1;
  for (const DesignTerm& term : terms) total += term.basis.transform.cols();
  return total;
}

// An outer basis gives a band for each of its four cubics, up to the last that is not zero.
Index count_bands(const DesignTerm& term) {
  if (!term.outer) return 1;
  Index bands = 4;
  while (bands > 1 && term.outer->powers.row(bands - 1).isZero(0)) --bands;
  return bands;
}

// The piece that each x lies on, and the four cubics there.
void evaluate_basis(const Basis& basis, const Vector& x, Eigen::Ref<Eigen::VectorXi> piece,
                    Eigen::Ref<Eigen::Matrix4Xd> entries) {
  for (Index i = 0; i < x.size(); ++i) {
    piece[i] = static_cast<int>(locate(basis.origin.data(), basis.origin.size(), x[i]));
  }
  for (Index i = 0; i < x.size(); ++i) {
    const double t = (x[i] - basis.origin[piece[i]]) * basis.rate[piece[i]];
    const auto p = basis.powers.middleCols<4>(4 * Index{piece[i]});
    entries.col(i) = p.col(0) + t * (p.col(1) + t * (p.col(2) + t * p.col(3)));
  }
}

class AdditiveDesign final : public Design {
 public:
  AdditiveDesign(const View<double>& x, std::vector<DesignTerm> terms)
      : Design(x.rows(), total_columns(terms)), x_(x), terms_(std::move(terms)) {
    for (Index t = 0; t < count(terms_); ++t) {
      term_of_.insert(term_of_.end(), count_bands(terms_[t]), t);
      raw_.push_back(raw_.back() + terms_[t].basis.transform.rows());
      first_.push_back(first_.back() + terms_[t].basis.transform.cols());
    }
  }

  Matrix times(const Matrix& coefs) const override {
    const Matrix raw = expand(coefs);
    Matrix values = raw.row(0).replicate(rows(), 1);
    for_each_band([&](Index top, const Bands& bands) {
      for (Index c = 0; c < coefs.cols(); ++c) {
        for (Index i = 0; i < bands.rows; ++i) {
          Four sum = Four::Zero();
          for (Index a = 0; a < n_bands(); ++a) {
            sum += bands.at(a, i).cwiseProduct(Four::Map(&raw(start(a) + bands.piece(i, a), c)));
          }
          values(top + i, c) += sum.sum();
        }
      }
    });
    return values;
  }

  Matrix transpose_times(const Matrix& values) const override {
    Matrix raw = Matrix::Zero(raw_.back(), values.cols());
    keep();
    Bands buffer;
    for (Index top = 0; top < rows(); top += kBandRows) {
      const Bands& bands = block_at(top, buffer);
      scatter(bands, values.middleRows(top, bands.rows), raw);
    }
    return reduce(raw);
  }

  Vector row_forms(const Matrix& s) const override {
    const Matrix raw = expand(expand(s).transpose());
    Vector forms(rows());
    for_each_band([&](Index top, const Bands& bands) {
      Eigen::Matrix4Xd sums = Eigen::Matrix4Xd::Zero(4, bands.rows);
      for (Index b = 0; b < n_bands(); ++b) {
        for (Index a = b; a < n_bands(); ++a) {
          const double both = a == b ? 1 : 2;
          const Index start_a = start(a);
          const Index start_b = start(b);
          for (Index i = 0; i < bands.rows; ++i) {
            const Index row = start_a + bands.piece(i, a);
            Four image = raw.block<4, 4>(row, start_b + bands.piece(i, b)) * bands.at(b, i);
            if (a == b) image += 2 * raw.block<4, 1>(row, 0);
            sums.col(i) += both * image.cwiseProduct(bands.at(a, i));
          }
        }
      }
      forms.segment(top, bands.rows) = sums.colwise().sum().array() + raw(0, 0);
    });
    return forms;
  }

 private:
  Index n_bands() const { return count(term_of_); }
  // Where a band's term starts in the raw basis.
  Index start(Index band) const { return raw_[term_of_[band]]; }
  Index raw_size(Index term) const { return raw_[term + 1] - raw_[term]; }
  // The places at which a band of this term can start.
  Index n_pieces(Index term) const { return raw_size(term) - 3; }

  void evaluate(const Indices& rows, Bands& bands) const {
    checkpoint();
    bands.rows = count(rows);
    bands.piece.resize(bands.rows, n_bands());
    bands.entries.resize(4, bands.piece.size());
    if (is_kept_) {
      for (Index i = 0; i < bands.rows; ++i) {
        const Bands& from = kept_[rows[i] / kBandRows];
        for (Index a = 0; a < n_bands(); ++a) {
          bands.piece(i, a) = from.piece(rows[i] % kBandRows, a);
          bands.entries.col((a * bands.rows) + i) = from.at(a, rows[i] % kBandRows);
        }
      }
      return;
    }
    const auto column = [&](Index source) {
      Vector x(bands.rows);
      for (Index i = 0; i < bands.rows; ++i) x[i] = x_(rows[i], source);
      return x;
    };
    const auto entries = [&](Index a) {
      return bands.entries.middleCols(a * bands.rows, bands.rows);
    };
    Index first = 0;
    for (const DesignTerm& term : terms_) {
      const Index size = count_bands(term);
      evaluate_basis(term.basis, column(term.source), bands.piece.col(first), entries(first));
      if (term.outer) {
        Eigen::VectorXi piece(bands.rows);
        Eigen::Matrix4Xd factors(4, bands.rows);
        evaluate_basis(*term.outer, column(term.outer_source), piece, factors);
        const int stride = static_cast<int>(term.basis.origin.size()) + 3;
        // The first band holds the inner basis until the others have used it.
        for (int r = static_cast<int>(size) - 1; r >= 0; --r) {
          bands.piece.col(first + r) =
              bands.piece.col(first).array() + (piece.array() + r) * stride;
          entries(first + r) = entries(first) * factors.row(r).asDiagonal();
        }
      }
      first += size;
    }
  }

  void keep() const {
    const std::scoped_lock lock(mutex_);
    if (is_kept_ || rows() * n_bands() > kMostKept) return;
    kept_.resize((rows() + kBandRows - 1) / kBandRows);
    for (Index k = 0; k < count(kept_); ++k) block_at(k * kBandRows, kept_[k]);
    is_kept_ = true;
  }

  const Bands& block_at(Index top, Bands& buffer) const {
    checkpoint();
    if (is_kept_) return kept_[top / kBandRows];
    evaluate(range(top, std::min(rows(), top + kBandRows)), buffer);
    return buffer;
  }

  template <typename Visit>
  void for_each_band(Visit visit) const {
    constexpr Index kTask = 8 * kBandRows;
    keep();
    parallel_for((rows() + kTask - 1) / kTask, [&](Index task) {
      Bands buffer;
      for (Index top = task * kTask; top < std::min(rows(), (task + 1) * kTask); top += kBandRows) {
        visit(top, block_at(top, buffer));
      }
    });
  }

  // raw += B' values, for the raw basis B.
  void scatter(const Bands& bands, const Eigen::Ref<const Matrix>& values, Matrix& raw) const {
    raw.row(0) += values.colwise().sum();
    for (Index a = 0; a < n_bands(); ++a) {
      Eigen::Matrix4Xd sums(4, n_pieces(term_of_[a]));
      for (Index c = 0; c < values.cols(); ++c) {
        sums.setZero();
        for (Index i = 0; i < bands.rows; ++i) {
          sums.col(bands.piece(i, a)) += values(i, c) * bands.at(a, i);
        }
        for (Index k = 0; k < sums.cols(); ++k) raw.block<4, 1>(start(a) + k, c) += sums.col(k);
      }
    }
  }

  void sum_products(const Indices& rows, const Vector& weights, const Matrix& y, Moments& sums,
                    Matrix& /*buffer*/) const override {
    // Each piece of term b has its own strip, in which the rows of term a >= b lie side by side:
    // a pair of bands then adds to 16 adjacent numbers.
    Indices starts{0};
    for (Index b = 0; b < count(terms_); ++b) {
      starts.push_back(starts.back() + (4 * n_pieces(b) * (raw_.back() - raw_[b])));
    }
    Matrix strips = large_zeros(starts.back(), 1);
    const auto strip = [&](Index a, Index b) {
      return strips.data() + starts[b] + (4 * n_pieces(b) * (raw_[a] - raw_[b]));
    };
    Matrix raw_y = Matrix::Zero(raw_.back(), 1 + y.cols());
    Bands bands;
    for (Index first = 0; first < count(rows); first += kBandRows) {
      const Indices some = slice(rows, first, kBandRows);
      evaluate(some, bands);
      Matrix weighted(bands.rows, 1 + y.cols());
      weighted.col(0) = weights(some);
      weighted.rightCols(y.cols()) = weighted.col(0).asDiagonal() * y(some, Eigen::all);
      scatter(bands, weighted, raw_y);
      for (Index b = 0; b < n_bands(); ++b) {
        const Eigen::Matrix4Xd left =
            bands.entries.middleCols(b * bands.rows, bands.rows) * weighted.col(0).asDiagonal();
        for (Index a = b; a < n_bands(); ++a) {
          add_pair(bands, a, b, left, strip(term_of_[a], term_of_[b]));
        }
      }
    }
    Matrix raw = large_zeros(raw_.back(), raw_.back());
    raw.col(0) = raw_y.col(0);
    for (Index b = 0; b < count(terms_); ++b) {
      for (Index a = b; a < count(terms_); ++a) {
        const Index size = raw_size(a);
        for (Index k = 0; k < n_pieces(b); ++k) {
          raw.block(raw_[a], raw_[b] + k, size, 4) +=
              Eigen::Matrix4Xd::Map(strip(a, b) + (4 * k * size), 4, size).transpose();
        }
      }
    }
    mirror(raw);
    sums.xx += reduce(reduce(raw).transpose());
    sums.xy += reduce(raw_y.rightCols(y.cols()));
  }

  void add_pair(const Bands& bands, Index a, Index b, const Eigen::Matrix4Xd& left,
                double* strip) const {
    const Index size = raw_size(term_of_[a]);
    const int* piece_a = bands.piece.col(a).data();
    const int* piece_b = bands.piece.col(b).data();
    const double* right = bands.at(a, 0).data();
    for (Index i = 0, end = bands.rows; i < end; ++i) {
      double* cell = strip + (4 * ((piece_b[i] * size) + piece_a[i]));
      const Four weighted = left.col(i);
      for (Index r = 0; r < 4; ++r) Four::Map(cell + (4 * r)) += right[(4 * i) + r] * weighted;
    }
  }

  double row_cost() const override {
    return 100.0 * static_cast<double>(n_bands() * n_bands()) + 1;
  }

  // From the design's coefficients to the raw basis's.
  template <typename Coefs>
  Matrix expand(const Coefs& coefs) const {
    Matrix raw = large_zeros(raw_.back(), coefs.cols());
    raw.row(0) = coefs.row(0);
    for (Index a = 0; a < count(terms_); ++a) {
      const Matrix& transform = terms_[a].basis.transform;
      add_product(raw.middleRows(raw_[a], transform.rows()), view(transform),
                  view(coefs.middleRows(first_[a], transform.cols())));
    }
    return raw;
  }

  // The transpose of expand().
  template <typename Raw>
  Matrix reduce(const Raw& raw) const {
    Matrix sums = large_zeros(cols(), raw.cols());
    sums.row(0) = raw.row(0);
    for (Index a = 0; a < count(terms_); ++a) {
      const Matrix& transform = terms_[a].basis.transform;
      add_product(sums.middleRows(first_[a], transform.cols()), view(transform.transpose()),
                  view(raw.middleRows(raw_[a], transform.rows())));
    }
    return sums;
  }

  View<double> x_;
  std::vector<DesignTerm> terms_;
  Indices term_of_;  // each band's
  // Where each term starts in the raw basis and in the design; the intercept comes first in both.
  Indices raw_{1};
  Indices first_{1};
  mutable std::mutex mutex_;
  mutable std::vector<Bands> kept_;
  mutable std::atomic<bool> is_kept_ = false;
};

}  // namespace

std::shared_ptr<Design> additive_design(const View<double>& x, std::vector<DesignTerm> terms) {
  return std::make_shared<AdditiveDesign>(x, std::move(terms));
}

}  // namespace multipen
