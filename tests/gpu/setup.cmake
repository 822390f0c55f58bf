# A mock of CUDA's driver, under the driver's own name. The tests link it, so that is what the runtime finds.
add_library(mock_driver SHARED ${CMAKE_CURRENT_LIST_DIR}/mock_driver/mock_driver.cc)
set_target_properties(mock_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock_driver)
target_include_directories(mock_driver PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(mock_driver PRIVATE -O0)
target_link_libraries(gpu_tests PRIVATE mock_driver)

# It holds the compiler itself, and the compiler looks for the runtime of exported kernels in its own folder.
set_target_properties(gpu_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(gpu_tests taut_runtime_library)
