# How this project's own code is compiled and linked.
include(CheckLinkerFlag)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Most of a file's time goes to its headers, so a target's sources are compiled a few at a time.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()

# Without a build type: optimized, with assertions and without debug information.
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2)
endif()

# A switch that leaves out an enumerator is an error, so that the compiler names each place that must handle a new one.
add_compile_options(-Wall -Wextra -Werror=switch -ffp-contract=off)
# g++ 12 reports overflows and overlaps that cannot happen inside std::string and std::vector.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-stringop-overflow;-Wno-stringop-overread>")
if(TAUT_WERROR)
  add_compile_options(-Werror)
endif()

if(TAUT_SANITIZE)
  add_compile_options(-fsanitize=${TAUT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O0 -g1)
  add_link_options(-fsanitize=${TAUT_SANITIZE})
endif()

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base directory, copies of the source tree share their cache entries.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE_PROGRAM})
endif()

check_linker_flag(CXX -fuse-ld=lld TAUT_HAS_LLD)
if(TAUT_HAS_LLD)
  add_link_options(-fuse-ld=lld)
endif()

# Keeps a shared library from showing what the named file does not list, such as the standard library's templates.
function(limit_symbols library file)
  target_link_options(${library} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/${file})
  set_target_properties(${library} PROPERTIES LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/${file})
endfunction()

# Sources for a shared library, which shows only what their headers mark as visible.
function(add_objects name)
  add_library(${name} OBJECT ${ARGN})
  set_target_properties(${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
endfunction()
