find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(bench_${name} ${source})
  target_link_libraries(bench_${name} PRIVATE taut::taut benchmark::benchmark_main)
endforeach()


# These measure the hard cases that the tests check.
foreach(name bounds bounds_slots)
  target_sources(bench_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/support/bound_cases.cc)
  target_include_directories(bench_${name} PRIVATE ${PROJECT_SOURCE_DIR})
endforeach()

# The comparison with the peers, which scripts/compare installs.
set(TAUT_PEERS "" CACHE PATH "A prefix with the peers in it")
if(TAUT_PEERS)
  file(GLOB peer_sources CONFIGURE_DEPENDS peers/*.cc)
  add_executable(compare EXCLUDE_FROM_ALL ${peer_sources})
  # Taut and Halide share names such as Expr, so each side is compiled apart.
  set_target_properties(compare PROPERTIES UNITY_BUILD OFF)
  target_include_directories(compare PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(compare SYSTEM PRIVATE ${TAUT_PEERS}/include ${TAUT_PEERS}/python/halide/include)
  target_link_directories(compare PRIVATE ${TAUT_PEERS}/lib ${TAUT_PEERS}/python/halide/lib64)
  target_link_libraries(compare PRIVATE taut::taut fmt::fmt Halide dnnl gomp openblas)
  set_property(SOURCE peers/halide_images.cc PROPERTY COMPILE_DEFINITIONS
    PEERS_ADAMS2019="${TAUT_PEERS}/python/halide/lib64/libautoschedule_adams2019.so")
  set_property(SOURCE peers/python.cc PROPERTY COMPILE_DEFINITIONS PEERS_PYTHON="${TAUT_PEERS}/venv/bin/python"
    PEERS_PYTHON_SIDE="${CMAKE_CURRENT_SOURCE_DIR}/peers/python_side.py")
endif()

target_compile_definitions(bench_script PRIVATE TAUT_PROGRAM="$<TARGET_FILE:taut_cli>"
  TAUT_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/script/five_lines.cc")
add_dependencies(bench_script taut_cli)
