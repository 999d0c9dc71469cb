#include "bindings/arrays.hpp"

PYBIND11_MODULE(MULTIPEN_MODULE, module) {
  multipen::bind_designs(module);
  multipen::bind_models(module);
  multipen::bind_surfaces(module);
}
