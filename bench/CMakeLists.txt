find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(bench_${name} ${source})
  target_link_libraries(bench_${name} PRIVATE taut::taut benchmark::benchmark_main)
endforeach()

add_executable(minilm_taut minilm/taut_side.cc)
target_link_libraries(minilm_taut PRIVATE taut::importer)

# These measure the hard cases that the tests check.
foreach(name bounds bounds_slots)
  target_sources(bench_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/support/bound_cases.cc)
  target_include_directories(bench_${name} PRIVATE ${PROJECT_SOURCE_DIR})
endforeach()
