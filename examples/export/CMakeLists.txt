cmake_minimum_required(VERSION 3.25)
if(NOT TARGET taut::taut) # A copy of this folder builds against an installed Taut.
  project(sgemm C CXX)
  find_package(taut REQUIRED)
  enable_testing()
endif()

# The compiler runs as the project is built, and the programs that come of it link only the runtime.
add_executable(export_sgemm sgemm.cc)
target_link_libraries(export_sgemm PRIVATE taut::taut)
add_custom_command(OUTPUT sgemm.o libsgemm.so sgemm.h COMMAND export_sgemm sgemm.o libsgemm.so DEPENDS export_sgemm)

add_executable(sgemm_from_c from_c.c sgemm.o sgemm.h)
target_include_directories(sgemm_from_c PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(sgemm_from_c PRIVATE taut::runtime)

add_test(NAME Example.sgemm_from_c COMMAND sgemm_from_c)
# Debian's python3-numpy serves this Python, whichever comes first on the PATH.
add_test(NAME Example.sgemm_from_numpy COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/from_numpy.py ./libsgemm.so)

add_test(NAME Example.sgemm_needs_no_compiler COMMAND ldd $<TARGET_FILE:sgemm_from_c> libsgemm.so)
set_tests_properties(Example.sgemm_needs_no_compiler PROPERTIES
  PASS_REGULAR_EXPRESSION "libtaut_runtime" FAIL_REGULAR_EXPRESSION "libLLVM|libisl|libtaut[.]|not found")
