#include "bindings/arrays.hpp"
#include "runtime/memory.hpp"

PYBIND11_MODULE(MULTIPEN_MODULE, module) {
  multipen::warm_allocator();
  multipen::bind_designs(module);
  multipen::bind_models(module);
  multipen::bind_surfaces(module);
}
