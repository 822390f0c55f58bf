# The libraries, their headers, the program, a CMake package and pkg-config files. All may be moved after installing.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/taut)
file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(taut_importer PROPERTIES INSTALL_RPATH $ORIGIN)
set_target_properties(taut_cli PROPERTIES INSTALL_RPATH $ORIGIN/${libdir_from_bindir})
install(TARGETS taut taut_importer EXPORT taut INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS taut_cli)
install(DIRECTORY include/taut TYPE INCLUDE)
install(EXPORT taut NAMESPACE taut:: FILE taut-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(taut-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/taut-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH headers_from_libdir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(file taut.pc taut-importer.pc)
  configure_file(cmake/${file}.in ${file} @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
