# The libraries that Taut uses. None of them shows in its public headers.
find_package(fmt REQUIRED)
find_package(TBB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(isl REQUIRED IMPORTED_TARGET isl)

# Several versions of LLVM are often installed, and the default one may be too old. Set LLVM_DIR to choose.
find_program(LLVM_CONFIG NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config-22 llvm-config)
if(LLVM_CONFIG)
  execute_process(COMMAND ${LLVM_CONFIG} --cmakedir OUTPUT_VARIABLE llvm_hint OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(LLVM REQUIRED CONFIG HINTS ${llvm_hint})
if(LLVM_VERSION_MAJOR LESS 19)
  message(FATAL_ERROR "Taut needs LLVM 19 or newer, and found ${LLVM_VERSION} in ${LLVM_DIR}. Run scripts/setup.")
endif()
add_library(taut_llvm INTERFACE IMPORTED)
target_include_directories(taut_llvm INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(taut_llvm INTERFACE LLVM)
