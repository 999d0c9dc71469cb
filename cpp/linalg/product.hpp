// Dense matrix products on Eigen's SIMD packets. Eigen's own symmetric product reaches a third of
// this kernel's speed with AVX-512, and it cannot keep a packed factor between calls.
#pragma once

#include "linalg/types.hpp"

namespace multipen {

enum class Part : char { kFull, kLower };

// c += a b. With kLower, entries above the diagonal are left unspecified.
void add_product(Eigen::Ref<Matrix> c, const View<double>& a, const View<double>& b,
                 Part part = Part::kFull);
// c += a diag(scales) b
void add_product(Eigen::Ref<Matrix> c, const View<double>& a, const VectorIn& scales,
                 const View<double>& b, Part part = Part::kFull);

Matrix product(const View<double>& a, const View<double>& b);

template <typename A, typename B>
Matrix product(const A& a, const B& b) {
  return product(view(a), view(b));
}

// Copies the lower triangle onto the upper.
void mirror(Eigen::Ref<Matrix> m);

// A single-precision left factor, stored in the order that the kernel reads it.
class PackedFactor {
 public:
  // The roundings that one entry of a product goes through, at most.
  static double roundings(Index depth);
  static Index panel_rows();

  PackedFactor(Index rows, Index cols);
  // Stores `values`, each row times its `scale`, from row `first`, a multiple of panel_rows().
  void store(Index first, const View<double>& values, const double* scale);
  Eigen::MatrixXf times(const Eigen::MatrixXf& b) const;

 private:
  Index rows_;
  Index cols_;
  Eigen::MatrixXf panels_;
};

}  // namespace multipen
