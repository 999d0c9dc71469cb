#include "bindings/arrays.hpp"
#include "net/net_fold.hpp"
#include "quadratic/exact_term.hpp"
#include "surface/descent_step.hpp"
#include "surface/surface.hpp"
#include "surface/walk_order.hpp"

namespace multipen {
namespace {

using namespace py::literals;

enum class Form : char { kGramRidge, kGramNet, kRowNet, kPrimal, kKernel, kBackfit };

template <typename T>
void def_slopes(py::class_<T>& type, const char* gradient, const char* hessian,
                Slopes T::* member) {
  type.def_property_readonly(gradient, [member](const T& self) { return (self.*member).gradient; });
  type.def_property_readonly(hessian, [member](const T& self) { return (self.*member).hessian; });
}

std::unique_ptr<Surface> gram_surface(Form form, const Model& settings, std::shared_ptr<Rows> rows,
                                      std::vector<Split> splits,
                                      const std::vector<std::shared_ptr<Moments>>& blocks,
                                      std::vector<Indices> block_rows) {
  const auto model = std::make_shared<const Model>(settings);
  const auto sums = std::make_shared<const GramSplits>(
      std::vector<std::shared_ptr<const Moments>>(blocks.begin(), blocks.end()), std::move(splits),
      std::move(rows), std::move(block_rows));
  return std::make_unique<Surface>(form == Form::kGramNet ? gram_net_problem(model, sums)
                                                          : gram_ridge_problem(model, sums));
}

Problem row_problem(Form form, const Model& settings, const std::shared_ptr<Rows>& rows,
                    std::vector<Split> splits, std::vector<ExactTerm> terms, bool leave_one_out) {
  const auto model = std::make_shared<const Model>(settings);
  if (form == Form::kRowNet) return row_net_problem(model, rows, std::move(splits));
  MakeSmoother smoother = form == Form::kPrimal ? primal_smoother(model, rows->design)
                          : form == Form::kKernel
                              ? kernel_smoother(model, rows->design, std::move(terms))
                              : backfit_smoother(model, rows->design, std::move(terms));
  return smoother_problem(model, rows, std::move(splits), std::move(smoother), leave_one_out);
}

void bind_inputs(py::module_& module) {
  py::enum_<Family>(module, "Family", py::module_local())
      .value("gaussian", Family::kGaussian)
      .value("binomial", Family::kBinomial)
      .value("poisson", Family::kPoisson);
  py::enum_<Form>(module, "Form", py::module_local())
      .value("gram_ridge", Form::kGramRidge)
      .value("gram_net", Form::kGramNet)
      .value("row_net", Form::kRowNet)
      .value("primal", Form::kPrimal)
      .value("kernel", Form::kKernel)
      .value("backfit", Form::kBackfit);
  py::class_<Model>(module, "Model", py::module_local())
      .def(py::init<Indices, Index, Family, bool, double, double, double, Index, double>(),
           "groups"_a, "n_groups"_a, "family"_a, "intercept"_a, "l1_ratio"_a, "max_coef"_a, "tol"_a,
           "max_iter"_a, "gram_noise"_a);
  py::class_<Split>(module, "Split", py::module_local()).def(py::init<Indices, Indices>());
  py::class_<ExactTerm>(module, "ExactTerm", py::module_local())
      .def(py::init<Vector, Indices, Index>());
  py::class_<Rows, std::shared_ptr<Rows>>(module, "Rows", py::module_local())
      .def(py::init<std::shared_ptr<Design>, Matrix, Vector, Vector>(), py::keep_alive<1, 2>());
}

void bind_results(py::module_& module) {
  py::class_<Derivatives> derivatives(module, "Derivatives", py::module_local());
  derivatives.def_readonly("losses", &Derivatives::losses)
      .def_readonly("entry", &Derivatives::entry)
      .def_readonly("gap", &Derivatives::gap);
  def_slopes(derivatives, "gradient", "hessian", &Derivatives::slopes);

  py::class_<Evidence> evidence(module, "Evidence", py::module_local());
  evidence.def_readonly("misfit", &Evidence::misfit)
      .def_readonly("penalty", &Evidence::penalty)
      .def_readonly("pearson", &Evidence::pearson)
      .def_readonly("log_determinant", &Evidence::log_determinant)
      .def_readonly("freedom", &Evidence::freedom);
  def_slopes(evidence, "misfit_gradient", "misfit_hessian", &Evidence::misfit_slopes);
  def_slopes(evidence, "determinant_gradient", "determinant_hessian",
             &Evidence::determinant_slopes);
}

// Binds a method of one split's fold.
template <typename Result, typename... Arguments>
auto on_fold(Result (Fold::*method)(const Vector&, Arguments...)) {
  return [method](Surface& surface, const Vector& lambdas, Index split, const Indices& targets,
                  Arguments... arguments, int threads) {
    return released(threads, [&] {
      return surface.with_fold(split, targets,
                               [&](Fold& fold) { return (fold.*method)(lambdas, arguments...); });
    });
  };
}

}  // namespace

void bind_surfaces(py::module_& module) {
  bind_inputs(module);
  bind_results(module);
  module.def("walk_order", [](const Matrix& lambdas) {
    const Indices order = walk_order(lambdas);
    return py::array_t<Index>(count(order), order.data());
  });
  module.def("descent_step", &descent_step);
  module.def("gram_surface", &gram_surface, py::keep_alive<0, 3>());
  module.def(
      "row_surface",
      [](Form form, const Model& model, const std::shared_ptr<Rows>& rows,
         std::vector<Split> splits, std::vector<ExactTerm> terms, bool leave_one_out, int threads) {
        return released(threads, [&] {
          return std::make_unique<Surface>(
              row_problem(form, model, rows, std::move(splits), std::move(terms), leave_one_out));
        });
      },
      py::keep_alive<0, 3>());

  py::class_<Surface>(module, "Surface", py::module_local())
      .def("sweep",
           [](Surface& surface, const Aligned<double, py::array::f_style>& points,
              const Indices& splits, const Indices& targets, bool coefficients, bool average,
              int threads, const py::object& progress) {
             const Eigen::Map<const Matrix> lambdas(points.data(), points.shape(0),
                                                    points.shape(1));
             const Want want = coefficients ? Want::kCoefficients : Want::kLosses;
             Sweep result = released(
                 threads, [&] { return surface.sweep(lambdas, splits, targets, want, average); },
                 progress);
             return std::make_pair(std::move(result.values), std::move(result.gaps));
           })
      .def("derivatives",
           [](Surface& surface, const Vector& lambdas, const Indices& splits, const Vector& weights,
              const Indices& targets, bool second, int threads) {
             return released(threads, [&] {
               return surface.derivatives(lambdas, splits, weights, targets, second);
             });
           })
      .def("evidence", on_fold(&Fold::evidence))
      .def("entry", on_fold(&Fold::entry))
      .def("freedom", on_fold(&Fold::freedom))
      .def("covariance", on_fold(&Fold::covariance));
}

}  // namespace multipen
