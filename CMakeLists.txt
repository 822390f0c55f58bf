cmake_minimum_required(VERSION 3.25)
project(taut VERSION 0.2.0 DESCRIPTION "A tensor-expression compiler" LANGUAGES C CXX)

option(BUILD_TESTING "Build the tests and the examples" ${PROJECT_IS_TOP_LEVEL})
option(TAUT_BENCHMARKS "Build the benchmarks" OFF)
option(TAUT_PYTHON "Build the Python package, which needs nanobind and NumPy" OFF)
option(TAUT_RUNTIME_ONLY "Build only the library that exported kernels need" OFF)
option(TAUT_USE_TBB "Also test Taut inside a host that uses oneTBB. The libraries never use it." ON)
option(TAUT_WERROR "Treat warnings as errors" OFF)
set(TAUT_SANITIZE "" CACHE STRING "What to pass to -fsanitize=, such as address,undefined")

include(GNUInstallDirs)
include(cmake/toolchain.cmake)
include(cmake/runtime.cmake)
if(TAUT_RUNTIME_ONLY)
  include(cmake/install.cmake)
  return()
endif()
include(cmake/dependencies.cmake)

add_library(taut SHARED)
add_library(taut::taut ALIAS taut)
set_target_properties(taut PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
limit_symbols(taut taut.map)
target_compile_features(taut PUBLIC cxx_std_20)
target_include_directories(taut PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# call_extern looks for its functions among the program's dynamic symbols.
target_link_options(taut INTERFACE -rdynamic)

# The same code with nothing hidden, for tests.
add_library(taut_internals STATIC EXCLUDE_FROM_ALL)
target_include_directories(taut_internals PUBLIC ${PROJECT_SOURCE_DIR} include)
target_link_libraries(taut_internals PUBLIC fmt::fmt)
target_link_options(taut_internals INTERFACE -rdynamic)

# Compiles all the sources in a folder, against the libraries that follow its name.
function(add_layer folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  list(REMOVE_ITEM sources ${small_runtime_sources})
  add_objects(taut_${folder} ${sources})
  target_link_libraries(taut_${folder} PRIVATE fmt::fmt ${ARGN})
  target_link_libraries(taut PRIVATE taut_${folder})
  target_link_libraries(taut_internals PRIVATE taut_${folder})
endfunction()

target_link_libraries(taut PRIVATE taut_small_runtime)
target_link_libraries(taut_internals PRIVATE taut_small_runtime)
add_dependencies(taut taut_runtime_library) # Exported libraries are linked against it.
add_layer(runtime)
add_layer(te PkgConfig::isl)
add_layer(schedule nlohmann_json::nlohmann_json)
# The JSON library is slow to compile, and this file seldom needs it again.
set_source_files_properties(schedule/trace_text.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_layer(bound PkgConfig::isl)
add_layer(lower)
add_layer(codegen taut_llvm ${CMAKE_DL_LIBS})
target_compile_definitions(taut_codegen PRIVATE TAUT_VERSION="${PROJECT_VERSION}")
add_layer(explain)
add_layer(graph)
add_layer(autoschedule)

# What libtaut hides, and the importer and the program need too. It keeps no state, so each can have a copy.
add_objects(taut_plumbing runtime/files.cc runtime/refuse.cc)
target_link_libraries(taut_plumbing PRIVATE fmt::fmt)
add_subdirectory(onnx)
add_subdirectory(cli)
if(TAUT_PYTHON)
  add_subdirectory(python)
endif()

include(cmake/install.cmake)
if(SKBUILD)
  include(cmake/wheel.cmake)
endif()

# Inside another project, BUILD_TESTING is that one's.
if(BUILD_TESTING AND PROJECT_IS_TOP_LEVEL)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
if(TAUT_BENCHMARKS)
  add_subdirectory(bench)
endif()
