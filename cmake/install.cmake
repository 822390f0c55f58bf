# The libraries, their headers, the program, a CMake package and pkg-config files. All may be moved after installing.
include(CMakePackageConfigHelpers)

install(TARGETS taut_runtime_library EXPORT taut INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
set(pkg_config_files taut-runtime.pc)
if(TAUT_RUNTIME_ONLY)
  install(FILES include/taut/call.h include/taut/runtime.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/taut)
else()
  file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(taut_importer PROPERTIES INSTALL_RPATH $ORIGIN)
  set_target_properties(taut_cli PROPERTIES INSTALL_RPATH $ORIGIN/${libdir_from_bindir})
  install(TARGETS taut taut_importer EXPORT taut INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(TARGETS taut_cli)
  install(DIRECTORY include/taut TYPE INCLUDE)
  list(APPEND pkg_config_files taut.pc taut-importer.pc)
endif()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/taut)
install(EXPORT taut NAMESPACE taut:: FILE taut-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(taut-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/taut-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH headers_from_libdir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(file ${pkg_config_files})
  configure_file(cmake/${file}.in ${file} @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

# `cpack` in the build folder makes a Debian package of the same.
if(PROJECT_IS_TOP_LEVEL AND NOT TAUT_RUNTIME_ONLY)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Taut developers")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "g++, libdlpack-dev") # For scripts, and for the headers of exported kernels.
  include(CPack)
endif()
