#include "linalg/product.hpp"

#include "linalg/lines.hpp"
#include "runtime/memory.hpp"
#include "runtime/parallel.hpp"

// Eigen's PacketBlock takes a vector type as a template argument, which loses nothing that matters.
#pragma GCC diagnostic ignored "-Wignored-attributes"

namespace multipen {
namespace {

namespace simd = Eigen::internal;
using ColumnMajor = Eigen::Map<const Matrix, 0, Eigen::OuterStride<>>;

template <typename T>
constexpr Index kLanes = simd::packet_traits<T>::size;
constexpr int kPackets = 3;
template <typename T>
constexpr Index kTileRows = kPackets * kLanes<T>;
// A tile's sums fill three quarters of the vector registers.
constexpr Index kTileCols = kLanes<double> >= 8 ? 8 : 4;
// A packed block of the left factor, kBlockRows x kDepth, stays in the second-level cache.
constexpr Index kDepth = 256;
constexpr Index kBlockRows = 264;
// A long product with no more entries than this is not worth packing.
constexpr Index kFewEntries = 150;

Index round_up(Index size, Index unit) { return (size + unit - 1) / unit * unit; }

// c (rows x cols of one tile) += a b, for a packed panel a.
template <typename T, int Packets>
void add_tile(Index depth, const T* a, const T* b, Index b_down, Index b_across, T* c,
              Index c_across, Index rows, Index cols) {
  using Packet = typename simd::packet_traits<T>::type;
  Packet sum[kTileCols][Packets];  // NOLINT(*-avoid-c-arrays): std::array drops vector attributes
#pragma GCC unroll 8
  for (auto& column : sum) {
#pragma GCC unroll 3
    for (int i = 0; i < Packets; ++i) column[i] = simd::pset1<Packet>(0);
  }
  for (Index k = 0; k < depth; ++k, a += kTileRows<T>, b += b_down) {
#pragma GCC unroll 8
    for (Index j = 0; j < kTileCols; ++j) {
      const Packet factor = simd::pset1<Packet>(b[j * b_across]);
#pragma GCC unroll 3
      for (int i = 0; i < Packets; ++i) {
        sum[j][i] = simd::pmadd(simd::pload<Packet>(a + (i * kLanes<T>)), factor, sum[j][i]);
      }
    }
  }
  Eigen::Matrix<T, Packets * kLanes<T>, kTileCols> tile;
#pragma GCC unroll 8
  for (Index j = 0; j < kTileCols; ++j) {
#pragma GCC unroll 3
    for (int i = 0; i < Packets; ++i) simd::pstoreu(&tile(i * kLanes<T>, j), sum[j][i]);
  }
  Eigen::Map<Eigen::MatrixX<T>, 0, Eigen::OuterStride<>> out(c, rows, cols, c_across);
  if (rows == tile.rows() && cols == kTileCols) {
    out.template topLeftCorner<Packets * kLanes<T>, kTileCols>() += tile;
  } else {
    out += tile.topLeftCorner(rows, cols);
  }
}

// Copies `rows` rows of m from (row, col) into a panel `Height` tall, padded with zeros. Each
// column is multiplied by its entry of `scales`, unless that is null.
template <Index Height>
void pack(const View<double>& m, Index row, Index rows, Index col, Index depth, double* panel,
          const double* scales = nullptr) {
  using Packet = simd::packet_traits<double>::type;
  constexpr Index kSide = kLanes<double>;
  const double* source = m.data() + (row * m.rowStride()) + (col * m.colStride());
  const auto scale = [&](Index k) { return scales == nullptr ? 1.0 : scales[col + k]; };
  Eigen::Map<Eigen::Matrix<double, Height, Eigen::Dynamic>> out(panel, Height, depth);
  if (rows == Height && m.rowStride() == 1) {
    for (Index k = 0; k < depth; ++k) {
      out.col(k) = scale(k) * Eigen::Matrix<double, Height, 1>::Map(source + (k * m.colStride()));
    }
    return;
  }
  if (rows < Height) out.setZero();
  // If the rows lie along memory, whole squares are transposed in registers.
  const Index square_rows = m.colStride() == 1 ? rows / kSide * kSide : 0;
  const Index square_depth = depth / kSide * kSide;
  for (Index i = 0; i < square_rows; i += kSide) {
    for (Index k = 0; k < square_depth; k += kSide) {
      simd::PacketBlock<Packet, kSide> square;
      for (Index a = 0; a < kSide; ++a) {
        square.packet[a] = simd::ploadu<Packet>(source + ((i + a) * m.rowStride()) + k);
      }
      simd::ptranspose(square);
      for (Index a = 0; a < kSide; ++a) {
        simd::pstoreu(&out(i, k + a),
                      simd::pmul(square.packet[a], simd::pset1<Packet>(scale(k + a))));
      }
    }
  }
  for (Index k = square_rows == rows ? square_depth : 0; k < depth; ++k) {
    for (Index i = k < square_depth ? square_rows : 0; i < rows; ++i) {
      out(i, k) = scale(k) * source[(i * m.rowStride()) + (k * m.colStride())];
    }
  }
}

// For the rows of a and the columns of b, which lie along memory.
void add_inner_products(Eigen::Ref<Matrix>& c, const View<double>& a, const double* scales,
                        const View<double>& b, Part part) {
  const Index depth = a.cols();
  Matrix scaled;
  if (scales != nullptr) {
    scaled = Vector::Map(scales, depth).asDiagonal() *
             ColumnMajor(b.data(), depth, b.cols(), b.colStride());
  }
  const View<double> v = scales == nullptr ? b : view(scaled);
  const auto rows_of_a = [&](const LineSet& set) {
    return PlainLines<double>(set, [&](Index i) { return a.data() + (i * a.rowStride()); });
  };
  add_line_dots(rows_of_a, ColumnMajor(v.data(), depth, v.cols(), v.colStride()), c,
                part == Part::kLower);
}

void add_thin_product(Eigen::Ref<Matrix>& c, const View<double>& a, const double* scales,
                      const View<double>& b) {
  for (Index j = 0; j < b.cols(); ++j) {
    Vector v = b.col(j);
    if (scales != nullptr) v.array() *= Eigen::ArrayXd::Map(scales, v.size());
    if (a.rowStride() == 1) {
      c.col(j).noalias() += ColumnMajor(a.data(), a.rows(), a.cols(), a.colStride()) * v;
    } else {
      c.col(j).noalias() +=
          ColumnMajor(a.data(), a.cols(), a.rows(), a.rowStride()).transpose() * v;
    }
  }
}

// For the rows of c from `top` to `bottom`, which are at most kBlockRows.
void add_packed_product(Eigen::Ref<Matrix>& c, const View<double>& a, const double* scales,
                        const View<double>& b, Part part, Index top, Index bottom) {
  constexpr Index kRows = kTileRows<double>;
  const View<double> b_transposed = view(b.transpose());
  const Index n_steps = round_up(a.cols(), kDepth) / kDepth;
  const Index step = (a.cols() + n_steps - 1) / n_steps;
  const Index last = part == Part::kLower ? std::min(bottom, c.cols()) : c.cols();
  thread_local Vector left(kBlockRows * kDepth);
  thread_local Vector right(kTileCols * kDepth);
  for (Index k = 0; k < a.cols(); k += step) {
    checkpoint();
    const Index depth = std::min(step, a.cols() - k);
    for (Index i = top; i < bottom; i += kRows) {
      pack<kRows>(a, i, std::min(kRows, bottom - i), k, depth, &left[(i - top) * depth], scales);
    }
    for (Index j = 0; j < last; j += kTileCols) {
      const Index cols = std::min(kTileCols, c.cols() - j);
      const bool in_place = cols == kTileCols && b.rowStride() == 1;
      if (!in_place) pack<kTileCols>(b_transposed, j, cols, k, depth, right.data());
      for (Index i = top; i < bottom; i += kRows) {
        if (part == Part::kLower && i + kRows <= j) continue;
        const Index rows = std::min(kRows, bottom - i);
        const auto tile = rows <= kLanes<double>       ? add_tile<double, 1>
                          : rows <= 2 * kLanes<double> ? add_tile<double, 2>
                                                       : add_tile<double, kPackets>;
        tile(depth, &left[(i - top) * depth],
             in_place ? b.data() + k + (j * b.colStride()) : right.data(), in_place ? 1 : kTileCols,
             in_place ? b.colStride() : 1, &c(i, j), c.outerStride(), rows, cols);
      }
    }
  }
}

void add_any_product(Eigen::Ref<Matrix>& c, const View<double>& a, const double* scales,
                     const View<double>& b, Part part) {
  if (c.size() == 0 || a.cols() == 0) return;
  if (b.cols() <= 2 && (a.rowStride() == 1 || a.colStride() == 1)) {
    add_thin_product(c, a, scales, b);
    return;
  }
  if (c.size() <= kFewEntries && a.cols() > kFewEntries && a.colStride() == 1 &&
      b.rowStride() == 1) {
    add_inner_products(c, a, scales, b, part);
    return;
  }
  const Index n_blocks = round_up(c.rows(), kBlockRows) / kBlockRows;
  const Index height = round_up((c.rows() + n_blocks - 1) / n_blocks, kTileRows<double>);
  // The lowest block of a triangle is the longest, so it goes first.
  parallel_for(n_blocks, static_cast<double>(c.size()) * static_cast<double>(a.cols()),
               [&](Index task) {
                 const Index top = (n_blocks - 1 - task) * height;
                 if (top < c.rows())
                   add_packed_product(c, a, scales, b, part, top, std::min(top + height, c.rows()));
               });
}

}  // namespace

void add_product(Eigen::Ref<Matrix> c, const View<double>& a, const View<double>& b, Part part) {
  add_any_product(c, a, nullptr, b, part);
}

void add_product(Eigen::Ref<Matrix> c, const View<double>& a, const VectorIn& scales,
                 const View<double>& b, Part part) {
  add_any_product(c, a, scales.data(), b, part);
}

Matrix product(const View<double>& a, const View<double>& b) {
  Matrix c = large_zeros(a.rows(), b.cols());
  add_product(c, a, b);
  return c;
}

void mirror(Eigen::Ref<Matrix> m) {
  constexpr Index kBlock = 16;
  for (Index left = 0; left < m.cols(); left += kBlock) {
    for (Index i = left; i < m.rows(); ++i) {
      for (Index j = left; j < std::min(i, left + kBlock); ++j) m(j, i) = m(i, j);
    }
  }
}

double PackedFactor::roundings(Index depth) {
  const Index steps = std::min(depth, kDepth) + (depth / kDepth) + 4;
  return static_cast<double>(steps);
}

Index PackedFactor::panel_rows() { return kTileRows<float>; }

PackedFactor::PackedFactor(Index rows, Index cols)
    : rows_(rows),
      cols_(cols),
      panels_(large_matrix<float>(round_up(rows, kTileRows<float>) * cols, 1)) {}

void PackedFactor::store(Index first, const View<double>& values, const double* scale) {
  constexpr Index kRows = kTileRows<float>;
  Eigen::Matrix<double, kRows, Eigen::Dynamic> panel(kRows, cols_);
  for (Index i = 0; i < values.rows(); i += kRows) {
    const Index rows = std::min(kRows, values.rows() - i);
    pack<kRows>(values, i, rows, 0, cols_, panel.data());
    panel.topRows(rows).array().colwise() *= Eigen::ArrayXd::Map(scale + i, rows);
    panels_.col(0).segment((first + i) * cols_, panel.size()) =
        Vector::Map(panel.data(), panel.size()).cast<float>();
  }
}

Eigen::MatrixXf PackedFactor::times(const Eigen::MatrixXf& b) const {
  constexpr Index kRows = kTileRows<float>;
  Eigen::MatrixXf padded = Eigen::MatrixXf::Zero(cols_, round_up(b.cols(), kTileCols));
  padded.leftCols(b.cols()) = b;
  Eigen::MatrixXf c = Eigen::MatrixXf::Zero(rows_, b.cols());
  for (Index i = 0; i < rows_; i += kRows) {
    for (Index k = 0; k < cols_; k += kDepth) {
      for (Index j = 0; j < b.cols(); j += kTileCols) {
        add_tile<float, kPackets>(std::min(kDepth, cols_ - k), &panels_((i * cols_) + (k * kRows)),
                                  &padded(k, j), 1, cols_, &c(i, j), rows_,
                                  std::min(kRows, rows_ - i), std::min(kTileCols, b.cols() - j));
      }
    }
  }
  return c;
}

}  // namespace multipen
