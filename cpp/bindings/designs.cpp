#include "bindings/arrays.hpp"
#include "design/dense_design.hpp"
#include "design/sparse_design.hpp"
#include "design/table_design.hpp"

namespace multipen {
namespace {

// Calls `use` with a view of a float32 or float64 array.
template <typename Use>
auto with_view(const py::array& x, Use use) {
  if (py::isinstance<py::array_t<float>>(x)) return use(view_of(py::array_t<float>(x)));
  if (!py::isinstance<py::array_t<double>>(x)) throw py::type_error("x must hold native floats");
  return use(view_of(py::array_t<double>(x)));
}

using Doubles = Aligned<double, py::array::f_style>;

Eigen::Map<const Vector> vector_of(const Doubles& v) { return {v.data(), v.size()}; }

template <typename X>
std::pair<Vector, Vector> statistics(const X& x, const Doubles& weights, int threads) {
  ColumnStatistics found =
      released(threads, [&, w = vector_of(weights)] { return column_statistics(x, w); });
  return {std::move(found.mean), std::move(found.variance)};
}

// Calls `use` with a view of a SciPy matrix in canonical CSR or CSC form.
template <typename Use>
auto with_sparse_view(const py::object& x, Use use) {
  const auto [rows, cols] = x.attr("shape").cast<std::pair<Index, Index>>();
  if (std::max(rows, cols) >= std::numeric_limits<Position>::max()) {
    throw py::value_error("a sparse X must have fewer than 2**31 rows and columns");
  }
  const auto positions = x.attr("indices").cast<Aligned<Position, py::array::c_style>>();
  const auto values = x.attr("data").cast<Doubles>();
  return use(SparseView{rows, cols, x.attr("format").cast<std::string>() == "csr",
                        x.attr("indptr").cast<Indices>(), positions.data(), values.data()});
}

void bind_sparse(py::module_& module) {
  module.def("sparse_statistics", [](const py::object& x, const Doubles& weights) {
    return with_sparse_view(x, [&](const auto& values) { return statistics(values, weights, 1); });
  });
  module.def("sparse_design", [](const py::object& x, const Vector& factor, bool intercept) {
    return with_sparse_view(
        x, [&](const auto& values) { return sparse_design(values, factor, intercept); });
  });
}

void bind_dense(py::module_& module) {
  module.def("column_statistics", [](const py::array& x, const Doubles& weights, int threads) {
    return with_view(x, [&](const auto& values) { return statistics(values, weights, threads); });
  });
  module.def(
      "dense_design",
      [](const py::array& x, const Vector& centre, const Vector& factor, bool intercept) {
        return with_view(
            x, [&](const auto& values) { return dense_design(values, centre, factor, intercept); });
      },
      py::keep_alive<0, 1>());
}

}  // namespace

void bind_designs(py::module_& module) {
  py::class_<Gram>(module, "Gram", py::module_local())
      .def(py::init<Matrix, Matrix, Vector>())
      .def_readonly("dense", &Gram::dense)
      .def_readonly("cross", &Gram::cross)
      .def_readonly("levels", &Gram::levels);
  py::class_<Moments, std::shared_ptr<Moments>>(module, "Moments", py::module_local())
      .def(py::init<Gram, Matrix, Vector, double>())
      .def_readonly("xx", &Moments::xx)
      .def_readonly("xy", &Moments::xy)
      .def_readonly("yy", &Moments::yy)
      .def_readonly("weight", &Moments::weight);

  py::class_<Design, std::shared_ptr<Design>>(module, "Design", py::module_local())
      .def_property_readonly("cols", &Design::cols)
      .def("moments",
           [](const Design& design, const std::vector<Indices>& blocks, const Doubles& weights,
              const Doubles& y, int threads) {
             const Eigen::Map<const Matrix> targets(y.data(), design.rows(),
                                                    y.size() / design.rows());
             return released(threads, [&, w = vector_of(weights)] {
               return design.moments(blocks, w, targets);
             });
           })
      .def("dense_columns", &Design::dense_columns)
      .def("kernel",
           [](const Design& design, const Indices& cols) {
             return released(1, [&] { return design.kernel(cols); });
           })
      .def("transpose_times",
           [](const Design& design, const Matrix& values, int threads) {
             return released(threads, [&] { return design.transpose_times(values); });
           })
      .def("gram",
           [](const Design& design, const Vector& weights, int threads) {
             return released(threads, [&] { return design.gram(weights); });
           })
      .def("times", [](const Design& design, const Matrix& coefs, int threads) {
        return released(threads, [&] { return design.times(coefs); });
      });

  bind_dense(module);
  bind_sparse(module);

  py::class_<Basis>(module, "Basis", py::module_local())
      .def(py::init<Vector, Vector, Eigen::Matrix4Xd, Matrix, Matrix, Matrix>())
      .def_readonly("origin", &Basis::origin)
      .def_readonly("rate", &Basis::rate)
      .def_readonly("powers", &Basis::powers)
      .def_readonly("transform", &Basis::transform)
      .def_readonly("values", &Basis::values)
      .def_readonly("slopes", &Basis::slopes);
  py::class_<NumberTerm>(module, "NumberTerm", py::module_local())
      .def(py::init<Index, double, double>());
  py::class_<CategoryTerm>(module, "CategoryTerm", py::module_local())
      .def(py::init<Index, Index, Vector>());
  py::class_<SplineTerm>(module, "SplineTerm", py::module_local())
      .def(py::init<Basis, Index, std::optional<Basis>, Index>());
  module.def("linear_basis", &linear_basis);
  module.def("category_basis", &category_basis);
  module.def("spline_basis", &spline_basis);
  module.def(
      "table_design",
      [](const py::array_t<double>& x, std::vector<DesignTerm> terms, bool intercept,
         Index n_levels, int threads) {
        return released(threads, [&, values = view_of(x)] {
          return table_design(values, std::move(terms), intercept, n_levels);
        });
      },
      py::arg("x").noconvert(), py::arg("terms"), py::arg("intercept"), py::arg("n_levels"),
      py::arg("threads"), py::keep_alive<0, 1>());
  module.def("evaluate_curves", [](const Aligned<double, py::array::c_style>& knots,
                                   const Aligned<double>& values, const Aligned<double>& slopes,
                                   const Aligned<double>& x, int threads) {
    const Eigen::Map<const Vector> sorted(knots.data(), knots.size());
    return released(threads, [&, v = view_of(values), s = view_of(slopes), at = view_of(x)] {
      return evaluate_curves(sorted, v, s, at);
    });
  });
}

}  // namespace multipen
