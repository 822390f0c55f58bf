# The soak, and oneTBB as the thread pool of a host.
add_executable(soak ${CMAKE_CURRENT_LIST_DIR}/soak/soak.cc)
target_include_directories(soak PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(soak PRIVATE taut::taut)
add_test(NAME Soak.Short COMMAND soak 5000 100)
set_tests_properties(Soak.Short PROPERTIES TIMEOUT 600)

# ThreadSanitizer cannot see into oneTBB.
if(TAUT_USE_TBB AND NOT TAUT_SANITIZE MATCHES thread)
  find_package(TBB REQUIRED)
  foreach(host runtime_tests soak)
    target_link_libraries(${host} PRIVATE TBB::tbb)
    target_compile_definitions(${host} PRIVATE TAUT_HOST_HAS_TBB)
  endforeach()
endif()
