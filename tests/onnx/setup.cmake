# What the tests of the importer and of the taut program need. Both write their models with ONNX's own parser.
find_path(ONNX_TEST_DATA node/test_abs/model.onnx PATH_SUFFIXES share/libonnx-testdata/data REQUIRED)
target_compile_definitions(onnx_tests PRIVATE ONNX_TEST_DATA="${ONNX_TEST_DATA}"
  ONNX_MANUAL="${PROJECT_SOURCE_DIR}/docs/onnx.md")
target_link_libraries(onnx_tests PRIVATE taut_onnx onnx)

target_sources(cli_tests PRIVATE ${CMAKE_CURRENT_LIST_DIR}/models.cc)
target_compile_definitions(cli_tests PRIVATE TAUT_PROGRAM="$<TARGET_FILE:taut_cli>" TAUT_SANITIZE="${TAUT_SANITIZE}")
target_link_libraries(cli_tests PRIVATE taut_onnx onnx)
add_dependencies(cli_tests taut_cli)
