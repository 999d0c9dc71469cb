cmake_minimum_required(VERSION 3.25...4.0)
project(multipen LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

set(MULTIPEN_VARIANTS "native" CACHE STRING
    "CPU variants to build: native for this machine's best, all, or a list of names")
option(MULTIPEN_UNITY "Compile many files as one: a quicker first build, and slower rebuilds" ON)
set(MULTIPEN_SANITIZE "" CACHE STRING "A value for -fsanitize=")
option(MULTIPEN_WERROR "Treat warnings as errors" OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

# Eigen comes from the build requirement cmeel-eigen, never from the system.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "from importlib.metadata import distribution as d; print(d('cmeel-eigen').locate_file('cmeel.prefix/include/eigen3').as_posix())"
  OUTPUT_VARIABLE EIGEN_HEADERS
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

python_add_library(_cpu MODULE WITH_SOABI cpp/bindings/cpu.cpp)
target_include_directories(_cpu PRIVATE cpp)
install(TARGETS _cpu DESTINATION multipen)

# The compiler is asked for the target, since CMAKE_SYSTEM_PROCESSOR names the host on macOS and
# Windows even in a build for another processor.
try_compile(
  target_is_x86_64
  SOURCE_FROM_CONTENT target.cpp
  "#include \"runtime/cpu.hpp\"\n#ifndef MULTIPEN_X86_64\n#error\n#endif\nint main() {}"
  CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${PROJECT_SOURCE_DIR}/cpp")

set(variants ${MULTIPEN_VARIANTS})
if(NOT target_is_x86_64)
  set(variants baseline)
elseif(variants STREQUAL "all" OR (variants STREQUAL "native" AND CMAKE_CROSSCOMPILING))
  set(variants baseline avx2 avx512)
elseif(variants STREQUAL "native")
  try_run(
    probe_status probe_built
    SOURCE_FROM_CONTENT probe.cpp
    "#include <cstdio>\n#include \"runtime/cpu.hpp\"\nint main() { std::puts(multipen::supported_variants()); }"
    CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${PROJECT_SOURCE_DIR}/cpp"
    RUN_OUTPUT_VARIABLE supported)
  if(NOT probe_built OR NOT probe_status EQUAL 0)
    message(FATAL_ERROR "Cannot tell what this CPU runs; set MULTIPEN_VARIANTS=all")
  endif()
  string(REGEX MATCH "[a-z0-9]+" variants "${supported}")
endif()

if(MSVC)
  # A unit has more sections than the default object format holds. C4068 is an unknown pragma: the
  # hints to unroll are for GCC and clang.
  set(flags /bigobj /utf-8 /permissive- /W3 /wd4068 $<$<BOOL:${MULTIPEN_WERROR}>:/WX>)
  set(flags_avx2 /arch:AVX2)
  set(flags_avx512 /arch:AVX512)
elseif(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  set(flags -fopenmp-simd -fno-math-errno -fno-trapping-math -ffp-contract=fast -Wall -Wextra
            -Wpedantic $<$<BOOL:${MULTIPEN_WERROR}>:-Werror>)
  set(flags_avx2 -mavx2 -mfma)
  set(flags_avx512 ${flags_avx2} -mavx512f -mavx512dq -mavx512vl -mavx512bw
                   -mprefer-vector-width=512)
  set(flags_bindings -O1)
else()
  message(WARNING "No flags are known for ${CMAKE_CXX_COMPILER_ID}: building only the baseline")
  set(variants baseline)
endif()
if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  # Clang would report each `omp simd` hint that it cannot follow, such as one with a maximum.
  list(APPEND flags -Wno-pass-failed)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 misreads inlined std::vector destructors, and reports the deliberately undefined vectors
  # in its own AVX-512 headers. It also takes the files of a unit for headers.
  list(APPEND flags -Wno-free-nonheap-object -Wno-subobject-linkage)
  list(APPEND flags_avx512 -Wno-maybe-uninitialized -Wno-uninitialized)
endif()
if(MULTIPEN_SANITIZE)
  if(MSVC)
    message(FATAL_ERROR "MULTIPEN_SANITIZE needs GCC or clang")
  endif()
  list(APPEND flags -O1 -g1 -fsanitize=${MULTIPEN_SANITIZE} -fno-sanitize-recover=all)
endif()

# Most of a file's compile time goes to the same Eigen templates, so the files are compiled in two
# units of about equal cost, and the bindings, which are not worth optimising, in a third.
file(GLOB_RECURSE dense_unit CONFIGURE_DEPENDS
     cpp/linalg/*.cpp cpp/runtime/*.cpp cpp/design/*.cpp cpp/model/*.cpp cpp/validation/*.cpp)
file(GLOB_RECURSE solver_unit CONFIGURE_DEPENDS cpp/solvers/*.cpp)
file(GLOB binding_unit CONFIGURE_DEPENDS cpp/bindings/*.cpp)
list(FILTER binding_unit EXCLUDE REGEX "/cpu.cpp$")
foreach(unit dense_unit solver_unit binding_unit)
  set_source_files_properties(${${unit}} PROPERTIES UNITY_GROUP ${unit})
endforeach()

# Each variant is a module of its own, so that the linker cannot mix their inline functions.
foreach(variant IN LISTS variants)
  set(module _core_${variant})
  add_library(solvers_${variant} OBJECT ${solver_unit} ${dense_unit})
  # Of two copies of an inline function the linker keeps the first, so the optimised ones lead.
  add_library(bindings_${variant} OBJECT ${binding_unit})
  target_link_libraries(bindings_${variant} PRIVATE pybind11::module)
  target_compile_definitions(bindings_${variant} PRIVATE MULTIPEN_MODULE=${module})
  target_compile_options(bindings_${variant} PRIVATE ${flags_bindings})
  python_add_library(${module} MODULE WITH_SOABI $<TARGET_OBJECTS:solvers_${variant}>
                     $<TARGET_OBJECTS:bindings_${variant}>)
  target_link_libraries(${module} PRIVATE Threads::Threads)
  install(TARGETS ${module} DESTINATION multipen)

  foreach(target solvers_${variant} bindings_${variant})
    set_target_properties(
      ${target} PROPERTIES UNITY_BUILD ${MULTIPEN_UNITY} UNITY_BUILD_MODE GROUP
                           POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
    target_include_directories(${target} PRIVATE cpp)
    target_include_directories(${target} SYSTEM PRIVATE "${EIGEN_HEADERS}")
    target_compile_definitions(${target} PRIVATE EIGEN_DONT_PARALLELIZE)
    target_compile_options(${target} PRIVATE ${flags} ${flags_${variant}})
  endforeach()
  if(MULTIPEN_SANITIZE)
    target_link_options(${module} PRIVATE -fsanitize=${MULTIPEN_SANITIZE})
  endif()
endforeach()
