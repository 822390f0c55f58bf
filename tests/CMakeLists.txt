find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC taut_internals GTest::gmock)
# Only the reference evaluator is worth optimizing.
list(FILTER support_sources EXCLUDE REGEX "/(arrays|interpreter|reference|scalar)\\.cc$")
set_source_files_properties(${support_sources} PROPERTIES COMPILE_OPTIONS -O0)

# Each folder with files named *_test.cc is one program: tests/te/ is te_tests.
file(GLOB folders CONFIGURE_DEPENDS */*_test.cc)
list(TRANSFORM folders REPLACE ".*/([^/]+)/[^/]+$" "\\1")
list(REMOVE_DUPLICATES folders)
foreach(folder ${folders})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(${folder}_tests ${sources})
  # Tests spend their time in the library, and compile several times faster unoptimized.
  target_compile_options(${folder}_tests PRIVATE -O0)
  target_link_libraries(${folder}_tests PRIVATE test_support GTest::gmock_main)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 600)
endforeach()

# It looks through the sources for hints that no test follows.
target_compile_definitions(schedule_tests PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

include(onnx/setup.cmake)
include(export/setup.cmake)
include(gpu/setup.cmake)
if(TAUT_PYTHON)
  include(python/setup.cmake)
endif()

add_test(NAME Layering.IncludesPointOneWay
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/layering.cmake)

# An ordinary program cannot load a library that was built with a sanitizer.
if(NOT TAUT_SANITIZE)
  include(package/setup.cmake)
  foreach(library taut taut_importer taut_runtime_library)
    add_test(NAME Symbols.${library} COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DNM=${CMAKE_NM}
      -DLIBRARY=$<TARGET_FILE:${library}> -P ${CMAKE_CURRENT_SOURCE_DIR}/symbols.cmake)
  endforeach()
endif()
