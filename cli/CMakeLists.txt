file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(taut_cli ${sources})
set_target_properties(taut_cli PROPERTIES OUTPUT_NAME taut RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_include_directories(taut_cli PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(taut_cli PRIVATE taut_importer taut_plumbing fmt::fmt CLI11::CLI11 ${CMAKE_DL_LIBS})
# It spends its time in the libraries, and CLI11 is slow to optimize.
target_compile_options(taut_cli PRIVATE -O0)

# The program finds the headers from where it is, in the build tree as after installing.
file(RELATIVE_PATH headers_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
target_compile_definitions(taut_cli PRIVATE TAUT_VERSION="${PROJECT_VERSION}" TAUT_HEADERS="${headers_from_bindir}")
cmake_path(SET headers NORMALIZE ${PROJECT_BINARY_DIR}/bin/${headers_from_bindir})
cmake_path(IS_PREFIX PROJECT_BINARY_DIR ${headers} is_in_build_tree)
if(is_in_build_tree AND NOT EXISTS ${headers}/taut)
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/taut ${headers}/taut SYMBOLIC)
endif()
