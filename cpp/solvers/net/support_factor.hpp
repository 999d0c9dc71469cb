// A Cholesky factor of G + diag(l2) on a support that changes a little at a time. Columns are added
// and removed by updates. After l2 has changed, the old factor preconditions conjugate gradients
// until those iterations have cost as much as a new one.
#pragma once

#include "linalg/conjugate_gradient.hpp"

namespace multipen {

class SupportFactor {
 public:
  using Gram = Eigen::Ref<const Matrix>;

  void clear() { order_.clear(); }
  Index size() const { return count(order_); }
  Iterate iterate(const Gram& gram, const Indices& support, const Vector& l2, const Vector& b,
                  double accuracy);
  Matrix solve(const Gram& gram, const Indices& support, const Vector& l2, const Matrix& b);

 private:
  // Returns the position in `support` of each row of the factor.
  Indices update(const Gram& gram, const Indices& support, const Vector& l2, bool exact);
  void remove(Index position);
  void append(const Gram& gram, const Indices& cols, const Vector& l2);
  Matrix apply_inverse(Matrix b) const;

  Indices order_;
  Matrix lower_;
  std::vector<double> l2_;
  Index wasted_ = 0;
};

}  // namespace multipen
