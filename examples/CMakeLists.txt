# Each example checks its own result, and is a test.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE taut::taut)
  add_test(NAME Example.${name} COMMAND example_${name})
endforeach()

add_test(NAME Tutorial.ShowsTheCodeAndTheOutputOfTheExamples
  COMMAND /usr/bin/python3 ${PROJECT_SOURCE_DIR}/tests/check_tutorial.py ${CMAKE_CURRENT_BINARY_DIR})

# An ordinary program cannot load a library that was built with a sanitizer.
if(NOT TAUT_SANITIZE)
  add_subdirectory(export)
endif()
