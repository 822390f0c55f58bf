# The package `taut`. It is put together in this build folder, so that PYTHONPATH=build/python finds it.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 3 CONFIG REQUIRED)
set(package ${CMAKE_CURRENT_BINARY_DIR}/taut)

set(CMAKE_UNITY_BUILD OFF) # These files are slow for their own templates, not for their headers.
# Only the way of a kernel's call is worth optimizing. It comes first, since the linker keeps a template's first copy.
set(hot_sources bindings/calls.cc bindings/arrays.cc)
file(GLOB cold_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} bindings/*.cc)
list(REMOVE_ITEM cold_sources ${hot_sources})
set_source_files_properties(${cold_sources} PROPERTIES COMPILE_OPTIONS -O0)
set_source_files_properties(${hot_sources} PROPERTIES COMPILE_DEFINITIONS NDEBUG)
nanobind_add_module(taut_core NB_DOMAIN taut NB_SUPPRESS_WARNINGS NOMINSIZE ${hot_sources} ${cold_sources})
set_target_properties(taut_core PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
target_include_directories(taut_core PRIVATE ${PROJECT_SOURCE_DIR})
# Debian puts the headers of its own NumPy among those of Python, so these must come first.
target_include_directories(taut_core SYSTEM BEFORE PRIVATE ${Python_NumPy_INCLUDE_DIRS})
# The checks of a call's arguments, which libtaut hides. They keep no state.
set(checks layout refuse scalars signature strides)
list(TRANSFORM checks REPLACE ".+" "${PROJECT_SOURCE_DIR}/runtime/\\0.cc")
add_objects(taut_argument_checks ${checks})
set_target_properties(taut_argument_checks PROPERTIES UNITY_BUILD ON)
target_link_libraries(taut_core PRIVATE taut::importer taut_argument_checks)

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/taut taut/*.py taut/py.typed)
foreach(module ${modules})
  cmake_path(GET module PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/taut/${module} ${package}/${module} SYMBOLIC)
endforeach()
# PyTorch finds its back ends in the metadata of installed packages.
file(WRITE ${package}-${PROJECT_VERSION}.dist-info/METADATA "Name: taut\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${package}-${PROJECT_VERSION}.dist-info/entry_points.txt "[torch_dynamo_backends]\ntaut = taut.torch:backend\n")

file(CONFIGURE OUTPUT ${package}/_version.py CONTENT [[__version__ = "@PROJECT_VERSION@"
]])
# The program, where taut.__main__ looks for it.
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin ${package}/bin SYMBOLIC)

nanobind_add_stub(taut_python MODULE taut._core RECURSIVE INCLUDE_PRIVATE
  OUTPUT_PATH ${package} OUTPUT ${package}/_core/__init__.pyi PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR} DEPENDS taut_core taut_cli)
