cmake_minimum_required(VERSION 3.20...4.0)
project(multipen LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

set(MULTIPEN_VARIANTS "" CACHE STRING "CPU variants to build; empty for all that the platform has")
set(MULTIPEN_SANITIZE "" CACHE STRING "A value for -fsanitize=")
option(MULTIPEN_WERROR "Treat warnings as errors" OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

# Eigen comes from the build requirement cmeel-eigen, never from the system.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "from importlib.metadata import distribution as d; print(d('cmeel-eigen').locate_file('cmeel.prefix/include/eigen3'))"
  OUTPUT_VARIABLE EIGEN_HEADERS
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

pybind11_add_module(_cpu NO_EXTRAS cpp/bindings/cpu.cpp)
install(TARGETS _cpu DESTINATION multipen)

set(variants baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND variants avx2 avx512)
  target_compile_definitions(_cpu PRIVATE MULTIPEN_X86_VARIANTS)
endif()
if(MULTIPEN_VARIANTS)
  set(variants ${MULTIPEN_VARIANTS})
endif()
set(flags_avx2 -mavx2 -mfma)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512dq -mavx512vl -mavx512bw -mprefer-vector-width=512)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
list(FILTER sources EXCLUDE REGEX "bindings/cpu.cpp$")

# Each variant is a module of its own, so that the linker cannot mix their inline functions.
foreach(variant IN LISTS variants)
  set(target _core_${variant})
  pybind11_add_module(${target} NO_EXTRAS ${sources})
  target_include_directories(${target} PRIVATE cpp)
  target_include_directories(${target} SYSTEM PRIVATE "${EIGEN_HEADERS}")
  target_compile_definitions(${target} PRIVATE MULTIPEN_MODULE=${target} EIGEN_DONT_PARALLELIZE)
  target_compile_options(
    ${target} PRIVATE ${flags_${variant}} -fopenmp-simd -fno-math-errno -fno-trapping-math
                      -ffp-contract=fast -Wall -Wextra -Wpedantic $<$<BOOL:${MULTIPEN_WERROR}>:-Werror>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC 12 misreads inlined std::vector destructors, and reports the deliberately undefined
    # vectors in its own AVX-512 headers.
    target_compile_options(${target} PRIVATE -Wno-free-nonheap-object)
    if(variant STREQUAL "avx512")
      target_compile_options(${target} PRIVATE -Wno-maybe-uninitialized -Wno-uninitialized)
    endif()
  endif()
  target_link_libraries(${target} PRIVATE Threads::Threads)
  if(MULTIPEN_SANITIZE)
    target_compile_options(${target} PRIVATE -O1 -g1 -fsanitize=${MULTIPEN_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=${MULTIPEN_SANITIZE})
  endif()
  install(TARGETS ${target} DESTINATION multipen)
endforeach()
