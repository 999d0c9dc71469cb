// A module of its own, since merely importing a build for a newer CPU can crash an older one. It is
// one function, so it uses Python's C interface and spares the build a pass over pybind11.

#include <Python.h>

#include <array>

#include "runtime/cpu.hpp"

namespace {

PyObject* supported_variants(PyObject* /*module*/, PyObject* /*unused*/) {
  return PyUnicode_FromString(multipen::supported_variants());
}

std::array<PyMethodDef, 2> methods{
    {{"supported_variants", supported_variants, METH_NOARGS, nullptr}}};
PyModuleDef definition{
    PyModuleDef_HEAD_INIT, "_cpu", nullptr, 0, methods.data(), nullptr, nullptr, nullptr, nullptr};

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier): Python fixes this name.
PyMODINIT_FUNC PyInit__cpu() { return PyModuleDef_Init(&definition); }
