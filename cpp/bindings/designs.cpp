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

void bind_dense(py::module_& module) {
  module.def("column_statistics", [](const py::array& x, const Vector& weights, int threads) {
    ColumnStatistics found = with_view(x, [&](const auto& values) {
      return released(threads, [&] { return column_statistics(values, weights); });
    });
    return std::make_pair(std::move(found.mean), std::move(found.variance));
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
           [](const Design& design, const std::vector<Indices>& blocks, const Vector& weights,
              const Matrix& y, int threads) {
             return released(threads, [&] { return design.moments(blocks, weights, y); });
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
  module.def("sparse_design", [](Index rows, const Indices& starts,
                                 const Aligned<Index, py::array::c_style>& indices,
                                 const Aligned<double, py::array::c_style>& values) {
    return sparse_design(Eigen::Map<const SparseMatrix>(
        rows, count(starts) - 1, values.size(), starts.data(), indices.data(), values.data()));
  });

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
