# What `pip` installs. The folder of the package is the prefix, and has all the libraries that a plain Linux lacks:
#
#   taut/_core.*.so    taut/bin/taut    taut/include/taut/    taut/lib/libtaut.so, libLLVM.so.19.1, libisl.so.23, ...
install(TARGETS taut_core DESTINATION .)
install(DIRECTORY ${PROJECT_BINARY_DIR}/python/taut/_core DESTINATION .)
install(FILES ${PROJECT_BINARY_DIR}/python/taut/_version.py DESTINATION .)

# A wheel has no links, so each further name of a library would be a copy of it.
set_property(TARGET taut taut_importer PROPERTY VERSION)
set_property(TARGET taut taut_importer PROPERTY SOVERSION)

# Unlike a RUNPATH, an RPATH also serves the libraries that a library needs, so those can be copied unchanged.
set_target_properties(taut PROPERTIES INSTALL_RPATH $ORIGIN)
set_target_properties(taut_core PROPERTIES INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
foreach(target taut taut_importer taut_cli taut_core)
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endforeach()

install(CODE "set(folder \${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_LIBDIR})")
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES $<TARGET_FILE:taut_cli> RESOLVED_DEPENDENCIES_VAR libraries
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
  list(FILTER libraries EXCLUDE REGEX "/libtaut[^/]*$")
  foreach(library ${libraries})
    get_filename_component(name ${library} NAME)
    file(COPY_FILE ${library} ${folder}/${name})
  endforeach()
]])
