#include "linalg/gram.hpp"

#include <algorithm>

#include "linalg/product.hpp"
#include "runtime/memory.hpp"

namespace multipen {

void Gram::clear(Index n_dense, Index n_levels) {
  multipen::clear(dense, n_dense, n_dense);
  multipen::clear(cross, n_dense, n_levels);
  levels.setZero(n_levels);
}

Gram& Gram::operator+=(const Gram& other) {
  dense += other.dense;
  cross += other.cross;
  levels += other.levels;
  return *this;
}

Gram scaled_sum(double scale, const std::vector<const Gram*>& parts) {
  // So many entries of the sum stay in the first-level cache.
  constexpr Index kEntries = 2048;
  const Index n_dense = parts[0]->n_dense();
  const Index n_levels = parts[0]->n_levels();
  Gram sum{large_matrix(n_dense, n_dense), large_matrix(n_dense, n_levels), Vector(n_levels)};
  const auto fill = [&](auto member) {
    for (Index first = 0; first < (sum.*member).size(); first += kEntries) {
      const Index size = std::min(kEntries, (sum.*member).size() - first);
      auto own = Vector::Map((sum.*member).data() + first, size);
      own.setZero();
      for (const Gram* part : parts)
        own += scale * Vector::Map((part->*member).data() + first, size);
    }
  };
  fill(&Gram::dense);
  fill(&Gram::cross);
  fill(&Gram::levels);
  return sum;
}

Vector Gram::diagonal() const {
  Vector values(size());
  values.head(n_dense()) = dense.diagonal();
  values.tail(n_levels()) = levels;
  return values;
}

Matrix Gram::times(const Matrix& m) const {
  const auto top = m.topRows(n_dense());
  const auto bottom = m.bottomRows(n_levels());
  Matrix image = Matrix::Zero(size(), m.cols());
  image.bottomRows(n_levels()) = levels.asDiagonal() * bottom;
  add_product(image.topRows(n_dense()), view(dense), view(top));
  add_product(image.topRows(n_dense()), view(cross), view(bottom));
  add_product(image.bottomRows(n_levels()), view(cross.transpose()), view(top));
  return image;
}

// From the lower block triangle, which halves the work.
Vector Gram::quadratic_forms(const Matrix& coefs) const {
  constexpr Index kBlock = 96;
  Vector forms = Vector::Zero(coefs.cols());
  for (Index top = 0; top < n_dense(); top += kBlock) {
    const Index height = std::min(kBlock, n_dense() - top);
    const auto own = coefs.middleRows(top, height);
    Matrix image = 2 * product(dense.block(top, 0, height, top), coefs.topRows(top));
    add_product(image, view(dense.block(top, top, height, height)), view(own));
    forms += image.cwiseProduct(own).colwise().sum();
  }
  if (n_levels() == 0) return forms;
  const auto own = coefs.bottomRows(n_levels());
  const Matrix image =
      2 * product(cross.transpose(), coefs.topRows(n_dense())) + levels.asDiagonal() * own;
  forms += image.cwiseProduct(own).colwise().sum();
  return forms;
}

Gram Gram::among(const Indices& cols) const {
  const auto first_level = std::lower_bound(cols.begin(), cols.end(), n_dense());
  const Indices others(cols.begin(), first_level);
  Indices own(first_level, cols.end());
  for (Index& level : own) level -= n_dense();
  return {dense(others, others), cross(others, own), levels(own)};
}

void Gram::add_level_products(const Vector& scales, Matrix& sum) const {
  constexpr Index kLevelsAtOnce = 256;
  for (Index first = 0; first < scales.size(); first += kLevelsAtOnce) {
    const Index size = std::min(kLevelsAtOnce, scales.size() - first);
    const auto some = cross.middleCols(first, size);
    add_product(sum, view(some), scales.segment(first, size), view(some.transpose()), Part::kLower);
  }
}

}  // namespace multipen
