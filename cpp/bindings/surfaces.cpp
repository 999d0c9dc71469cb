#include "bindings/arrays.hpp"
#include "solvers/net/net_fold.hpp"
#include "solvers/quadratic/exact_term.hpp"
#include "validation/surface.hpp"
#include "validation/walk_order.hpp"

namespace multipen {
namespace {

template <typename T>
void def_slopes(py::class_<T>& type, const char* gradient, const char* hessian,
                Slopes T::* member) {
  type.def_property_readonly(gradient, [member](const T& self) { return (self.*member).gradient; });
  type.def_property_readonly(hessian, [member](const T& self) { return (self.*member).hessian; });
}

// Forms go by name, so that a description of a problem does not depend on the build of the core.
std::unique_ptr<Surface> gram_surface(const std::string& form, const Model& settings,
                                      std::shared_ptr<Rows> rows, std::vector<BlockSplit> splits,
                                      const std::vector<std::shared_ptr<Moments>>& blocks,
                                      std::vector<RowSet> block_rows) {
  const auto model = std::make_shared<const Model>(settings);
  const auto sums = std::make_shared<const GramSplits>(
      std::vector<std::shared_ptr<const Moments>>(blocks.begin(), blocks.end()), std::move(splits),
      std::move(rows), std::move(block_rows));
  return std::make_unique<Surface>(form == "gram_net" ? gram_net_problem(model, sums)
                                                      : gram_ridge_problem(model, sums));
}

Problem row_problem(const std::string& form, const Model& settings,
                    const std::shared_ptr<Rows>& rows, std::vector<Split> splits,
                    std::vector<ExactTerm> terms, FirstSplit first) {
  const auto model = std::make_shared<const Model>(settings);
  if (form == "row_net") return row_net_problem(model, rows, std::move(splits));
  MakeSmoother smoother;
  if (form == "primal") {
    smoother = primal_smoother(model, rows->design);
  } else if (form == "iterative") {
    smoother = iterative_smoother(model, rows->design);
  } else if (form == "kernel") {
    smoother = kernel_smoother(model, rows->design, std::move(terms));
  } else {
    smoother = backfit_smoother(model, rows->design, std::move(terms));
  }
  if (const Index copies = rows->response->n_predictors(); copies > 1) {
    smoother = stacked_smoother(std::move(smoother), copies);
  }
  return smoother_problem(model, rows, std::move(splits), std::move(smoother), first);
}

void bind_inputs(py::module_& module) {
  py::class_<RowSet>(module, "RowSet", py::module_local()).def(py::init<Indices, Vector>());
  py::class_<Split>(module, "Split", py::module_local()).def(py::init<RowSet, RowSet>());
  py::class_<BlockSplit>(module, "BlockSplit", py::module_local())
      .def(py::init<Indices, Indices>());
  py::class_<ExactTerm>(module, "ExactTerm", py::module_local())
      .def(py::init<Vector, Indices, Index>());
  py::class_<Rows, std::shared_ptr<Rows>>(module, "Rows", py::module_local())
      .def(py::init<std::shared_ptr<Design>, std::shared_ptr<Response>, Vector, Vector, Vector>(),
           py::keep_alive<1, 2>());
}

void bind_results(py::module_& module) {
  py::class_<Derivatives> derivatives(module, "Derivatives", py::module_local());
  derivatives.def_readonly("losses", &Derivatives::losses)
      .def_readonly("entry", &Derivatives::entry)
      .def_readonly("gap", &Derivatives::gap);
  def_slopes(derivatives, "gradient", "hessian", &Derivatives::slopes);

  py::class_<Covariance>(module, "Covariance", py::module_local())
      .def_readonly("dense", &Covariance::dense)
      .def_readonly("loadings", &Covariance::loadings)
      .def_readonly("variances", &Covariance::variances);

  py::class_<Evidence> evidence(module, "Evidence", py::module_local());
  evidence.def_readonly("misfit", &Evidence::misfit)
      .def_readonly("penalty", &Evidence::penalty)
      .def_readonly("gap", &Evidence::gap)
      .def_readonly("log_determinant", &Evidence::log_determinant)
      .def_readonly("edf", &Evidence::edf);
  def_slopes(evidence, "misfit_gradient", "misfit_hessian", &Evidence::misfit_slopes);
  def_slopes(evidence, "determinant_gradient", "determinant_hessian",
             &Evidence::determinant_slopes);
}

using Points = Aligned<double, py::array::f_style>;

std::pair<Matrix, Vector> sweep(Surface& surface, const Points& points, const Indices& splits,
                                const Indices& targets, Want want, bool searches, int threads,
                                const py::object& progress) {
  const Eigen::Map<const Matrix> lambdas(points.data(), points.shape(0), points.shape(1));
  const Accuracy accuracy = searches ? Accuracy::kSearch : Accuracy::kFull;
  Sweep result = released(
      threads, [&] { return surface.sweep(lambdas, splits, targets, want, accuracy); }, progress);
  return {std::move(result.values), std::move(result.gaps)};
}

// Binds a method of one split's fold.
template <typename Result>
auto on_fold(Result (Fold::*method)(const Vector&)) {
  return [method](Surface& surface, const Vector& lambdas, Index split, const Indices& targets,
                  int threads) {
    return released(threads, [&] {
      return surface.with_fold(split, targets, [&](Fold& fold) { return (fold.*method)(lambdas); });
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
  module.def("gram_surface", &gram_surface, py::keep_alive<0, 3>());
  module.def(
      "row_surface",
      [](const std::string& form, const Model& model, const std::shared_ptr<Rows>& rows,
         std::vector<Split> splits, std::vector<ExactTerm> terms, bool leave_one_out, int threads) {
        return released(threads, [&] {
          return std::make_unique<Surface>(
              row_problem(form, model, rows, std::move(splits), std::move(terms),
                          leave_one_out ? FirstSplit::kLeaveOneOut : FirstSplit::kPlain));
        });
      },
      py::keep_alive<0, 3>());

  py::class_<Surface>(module, "Surface", py::module_local())
      .def(
          "losses",
          [](Surface& surface, const Points& points, const Indices& splits, const Indices& targets,
             int threads, const py::object& progress, bool searches) {
            return sweep(surface, points, splits, targets, Want::kLosses, searches, threads,
                         progress);
          },
          py::arg("points"), py::arg("splits"), py::arg("targets"), py::arg("threads"),
          py::arg("progress"), py::arg("searches") = false)
      .def(
          "coefficients",
          [](Surface& surface, const Points& points, const Indices& splits, const Indices& targets,
             int threads, bool searches) {
            return sweep(surface, points, splits, targets, Want::kCoefficients, searches, threads,
                         py::none());
          },
          py::arg("points"), py::arg("splits"), py::arg("targets"), py::arg("threads"),
          py::arg("searches") = false)
      .def("derivatives",
           [](Surface& surface, const Vector& lambdas, const Indices& splits, const Vector& weights,
              const Indices& targets, int order, int threads) {
             return released(threads, [&] {
               return surface.derivatives(lambdas, splits, weights, targets,
                                          static_cast<Order>(order));
             });
           })
      .def("evidence",
           [](Surface& surface, const Vector& lambdas, Index split, const Indices& targets,
              int order, int threads) {
             return released(threads, [&] {
               return surface.with_fold(split, targets, [&](Fold& fold) {
                 return fold.evidence(lambdas, static_cast<Order>(order));
               });
             });
           })
      .def("entry", on_fold(&Fold::entry))
      .def("signals", on_fold(&Fold::signals))
      .def("edf", on_fold(&Fold::edf))
      .def("covariance", on_fold(&Fold::covariance));
}

}  // namespace multipen
