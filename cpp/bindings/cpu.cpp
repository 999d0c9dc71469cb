// A module of its own, since merely importing a build for a newer CPU can crash an older one.

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace {

// The builds of the core that this CPU and its operating system can run, fastest first.
std::vector<std::string> supported_variants() {
  std::vector<std::string> names;
#ifdef MULTIPEN_X86_VARIANTS
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
      names.emplace_back("avx512");
    }
    names.emplace_back("avx2");
  }
#endif
  names.emplace_back("baseline");
  return names;
}

}  // namespace

PYBIND11_MODULE(_cpu, module) { module.def("supported_variants", &supported_variants); }
