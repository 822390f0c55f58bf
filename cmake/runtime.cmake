# The library that exported kernels need. It uses the C++ standard library and DLPack's header.
set(small_runtime_sources call cpu cpu_quota device_call dlpack dtype exported exported_chain fork gpu/cuda_call
  gpu/driver gpu/loaded gpu/queue layout parallel refuse scalars scratch signature strides thread_pool threads)
list(TRANSFORM small_runtime_sources REPLACE ".+" "${PROJECT_SOURCE_DIR}/runtime/\\0.cc")
add_objects(taut_small_runtime ${small_runtime_sources})
target_link_libraries(taut_small_runtime PUBLIC ${CMAKE_DL_LIBS})
# A fork waits for the initialization of a static variable: see runtime/fork.cc.
target_link_options(taut_small_runtime INTERFACE
  LINKER:--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release,--wrap=__cxa_guard_abort)
# A library that holds the thread pool stays loaded, because its workers outlive the plug-in or kernel that loaded it.
target_link_options(taut_small_runtime INTERFACE LINKER:-z,nodelete)

add_library(taut_runtime_library SHARED)
add_library(taut::runtime ALIAS taut_runtime_library)
set_target_properties(taut_runtime_library PROPERTIES OUTPUT_NAME taut_runtime EXPORT_NAME runtime
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
limit_symbols(taut_runtime_library runtime.map)
target_include_directories(taut_runtime_library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(taut_runtime_library PRIVATE taut_small_runtime INTERFACE m)
if(NOT TAUT_SANITIZE)
  target_link_options(taut_runtime_library PRIVATE LINKER:-z,defs)
endif()
