# The importer is a library of its own, so that the core links neither ONNX nor protobuf.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_objects(taut_onnx ${sources})
target_link_libraries(taut_onnx PRIVATE fmt::fmt onnx_proto protobuf::libprotobuf)
# It runs once per node of a model, and compiles twice as fast so.
target_compile_options(taut_onnx PRIVATE -O1)

add_library(taut_importer SHARED)
add_library(taut::importer ALIAS taut_importer)
set_target_properties(taut_importer PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  EXPORT_NAME importer LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
limit_symbols(taut_importer taut.map)
target_link_libraries(taut_importer PUBLIC taut PRIVATE taut_onnx taut_plumbing)
