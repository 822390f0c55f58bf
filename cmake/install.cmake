# The shared library, its headers, a CMake package and a pkg-config file. All of it may be moved after installing.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/taut)
install(TARGETS taut EXPORT taut INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/taut TYPE INCLUDE)
install(EXPORT taut NAMESPACE taut:: FILE taut-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(taut-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/taut-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH headers_from_libdir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/taut.pc.in taut.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/taut.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
