# Checks the #include lines: a layer uses only those before it, and each library stays in the layer that wraps it.
# Run as: cmake -DROOT=<repository> -P layering.cmake
cmake_minimum_required(VERSION 3.25)

set(implementation runtime te schedule bound lower codegen graph cli)
set(layers include ${implementation})
list(JOIN implementation "/|" implementation)

# Fails where a file outside `allowed` has an #include of `header`. Both are regular expressions.
function(confine header allowed)
  set(outsiders ${files})
  list(FILTER outsiders EXCLUDE REGEX "^(${allowed})")
  foreach(file ${outsiders})
    file(STRINGS ${ROOT}/${file} lines REGEX "^#include [<\"](${header})")
    foreach(line ${lines})
      message(SEND_ERROR "${file} may not have ${line}")
    endforeach()
  endforeach()
endfunction()

set(files "")
foreach(layer ${layers})
  file(GLOB_RECURSE found RELATIVE ${ROOT} ${ROOT}/${layer}/*.h ${ROOT}/${layer}/*.cc)
  list(APPEND files ${found})
endforeach()
if(NOT files)
  message(FATAL_ERROR "there are no sources in ${ROOT}")
endif()

while(layers)
  list(JOIN layers "/|" this_and_later)
  list(POP_FRONT layers layer)
  confine("${layer}/" "${this_and_later}/")
endwhile()

confine("tests/|\\.\\./" "$")
confine("llvm/" "codegen/")
confine("llvm/ExecutionEngine/|llvm/Passes/" "codegen/backend.cc")
confine("isl/" "bound/")
confine("onnx/|google/" "graph/onnx/read.cc")
confine("graph/onnx/|taut/importer.h" "graph/onnx/|cli/")
confine("CLI/" "cli/main.cc")
confine("tbb/|oneapi/" "runtime/parallel.cc")
confine("fmt/" "${implementation}/")
