#include "bindings/arrays.hpp"
#include "model/cox.hpp"
#include "model/model.hpp"
#include "model/row_family.hpp"

namespace multipen {
namespace {

Penalty make_penalty(Index n_coefficients, Index n_parameters, const Indices& coefficients,
                     const Indices& parameters, const Vector& l1, const Vector& l2,
                     const Vector& fixed) {
  std::vector<Penalty::Entry> entries(parameters.size());
  for (Index e = 0; e < count(entries); ++e) entries[e] = {parameters[e], l1[e], l2[e]};
  return {n_coefficients, n_parameters, coefficients, std::move(entries), fixed};
}

// Each row's deviance, for each target.
Matrix row_deviances(const Response& response, const Matrix& eta) {
  const auto& family = dynamic_cast<const RowFamily&>(response);
  Matrix deviances(eta.rows(), eta.cols());
  for (Index t = 0; t < eta.cols(); ++t) {
    deviances.col(t) = family.deviances(family.y().col(t), eta.col(t));
  }
  return deviances;
}

}  // namespace

void bind_models(py::module_& module) {
  py::class_<Penalty>(module, "Penalty", py::module_local()).def(py::init(&make_penalty));
  py::class_<Model>(module, "Model", py::module_local())
      .def(py::init<Penalty, bool, double, double, Index, double, Vector>(), py::arg("penalty"),
           py::arg("intercept"), py::arg("max_coef"), py::arg("tol"), py::arg("max_iter"),
           py::arg("gram_noise"), py::arg("l1_ratios"));
  py::class_<Response, std::shared_ptr<Response>>(module, "Response", py::module_local())
      .def(py::init(&make_response))
      .def("row_deviances", &row_deviances)
      .def(
          "score",
          [](const Response& response, const Vector& eta, const Vector& train, const Vector& held) {
            return response.scoring_loss(0, Weights(train), Weights(held))->deviance(eta);
          })
      .def("hessian_times",
           [](const Response& response, const Vector& eta, const Vector& weights,
              const Matrix& moves) {
             return response.training_loss(0, Weights(weights))->expand(eta)->hessian_times(moves);
           })
      .def("expand",
           [](const Response& response, Index target, const Vector& eta, const Vector& weights) {
             const auto local = response.training_loss(target, Weights(weights))->expand(eta);
             return std::make_tuple(local->residual, local->curvature,
                                    local->curvature_gradient(Vector::Ones(eta.size())));
           });
  module.def("cox_log_hazards", &cox_log_hazards);
}

}  // namespace multipen
