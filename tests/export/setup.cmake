# What export_tests runs under qemu: the runtime for AArch64, and a runner for each architecture.
include(ExternalProject)
set(aarch64 ${CMAKE_CURRENT_BINARY_DIR}/aarch64)
set(runner ${CMAKE_CURRENT_LIST_DIR}/runner.c)

ExternalProject_Add(aarch64_runtime SOURCE_DIR ${PROJECT_SOURCE_DIR} BINARY_DIR ${aarch64} INSTALL_COMMAND ""
  BUILD_ALWAYS ON EXCLUDE_FROM_ALL ON
  CMAKE_ARGS -DTAUT_RUNTIME_ONLY=ON -DTAUT_WERROR=${TAUT_WERROR} -DCMAKE_SYSTEM_NAME=Linux
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++)
add_custom_command(OUTPUT aarch64_runner native_runner DEPENDS ${runner}
  COMMAND aarch64-linux-gnu-gcc ${runner} -o aarch64_runner
  COMMAND ${CMAKE_C_COMPILER} ${runner} -o native_runner)
add_custom_target(export_runners DEPENDS aarch64_runner native_runner)

add_dependencies(export_tests aarch64_runtime export_runners taut_runtime_library)
target_compile_definitions(export_tests PRIVATE
  TAUT_TESTS_FOLDER="${CMAKE_CURRENT_BINARY_DIR}" TAUT_HEADERS="${PROJECT_SOURCE_DIR}/include")
# It holds the compiler itself, and the compiler looks for the runtime in its own folder.
set_target_properties(export_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_executable(run_pick export/interface_1/run_pick.cc export/interface_1/pick.o)
  target_link_libraries(run_pick PRIVATE taut::runtime)
  add_test(NAME Export.AKernelOfInterface1StillRuns COMMAND run_pick)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/../runtime/setup.cmake)
