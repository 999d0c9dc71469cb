#include "base/memory.hpp"
#include "bindings/arrays.hpp"

PYBIND11_MODULE(MULTIPEN_MODULE, module) {
  multipen::warm_allocator();
  multipen::bind_designs(module);
  multipen::bind_surfaces(module);
}
