# A user's project, which fetches Taut's source and builds it as its own. scripts/release-check runs it.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)
include(CTest)
include(FetchContent)

# With its build folder inside its source, as in a checkout, Taut finds its objects in ccache.
FetchContent_Declare(taut GIT_REPOSITORY ${TAUT_URL} GIT_TAG ${TAUT_COMMIT}
  SOURCE_DIR ${PROJECT_BINARY_DIR}/taut BINARY_DIR ${PROJECT_BINARY_DIR}/taut/build PATCH_COMMAND mkdir -p build)
FetchContent_MakeAvailable(taut)

add_executable(user ${taut_SOURCE_DIR}/examples/reshape_reorder.cc)
target_link_libraries(user PRIVATE taut::taut)
