// Conversions between NumPy and the core, and running the core without the GIL.
#pragma once

#include <pybind11/eigen.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bindings/gil.hpp"
#include "linalg/types.hpp"
#include "runtime/parallel.hpp"

namespace pybind11::detail {

// Index lists come from arrays, in one copy.
template <>
struct type_caster<multipen::Indices> {
  PYBIND11_TYPE_CASTER(multipen::Indices, const_name("numpy.ndarray"));

  bool load(handle source, bool /*convert*/) {
    const auto items = array_t<multipen::Index, array::c_style | array::forcecast>::ensure(source);
    if (items) value.assign(items.data(), items.data() + items.size());
    return static_cast<bool>(items);
  }
};

}  // namespace pybind11::detail

namespace multipen {

namespace py = pybind11;

// NOLINTBEGIN(bugprone-signed-bitwise): pybind11's flags are signed
// An argument that is read in place, or copied if it is not aligned, as unpickled arrays may be.
template <typename T, int Layout = 0>
using Aligned =
    py::array_t<T, Layout | py::array::forcecast | py::detail::npy_api::NPY_ARRAY_ALIGNED_>;

// An array of one or two dimensions, in place. A vector is one column.
template <typename T, int Flags>
View<T> view_of(const py::array_t<T, Flags>& array) {
  if ((array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_) == 0) {
    throw py::value_error("the array is not aligned");
  }
  const auto step = [&](int axis) { return array.strides(axis) / static_cast<Index>(sizeof(T)); };
  if (array.ndim() == 1) return {array.data(), array.shape(0), 1, Strides(array.shape(0), step(0))};
  return {array.data(), array.shape(0), array.shape(1), Strides(step(1), step(0))};
}

// NOLINTEND(bugprone-signed-bitwise)

// Runs `work` on threads without the GIL. Ctrl-C stops it; `progress` is told the work done.
template <typename Work>
auto released(int threads, Work work, const py::object& progress = py::none()) {
  const ReleasedGil gil;
  const Run run(threads, [&](Index done) { gil.poll(progress, done); });
  return work();
}

void bind_designs(py::module_& module);
void bind_models(py::module_& module);
void bind_surfaces(py::module_& module);

}  // namespace multipen
