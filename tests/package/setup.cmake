# The tests of the installed package. They share one installation, which has been moved to a path with a space in it.
set(check ${CMAKE_CURRENT_LIST_DIR}/check)
set(prefix "${CMAKE_CURRENT_BINARY_DIR}/moved here")
set(relu_model ${ONNX_TEST_DATA}/node/test_relu/model.onnx)

add_test(NAME Package.remove_old_install COMMAND ${CMAKE_COMMAND} -E rm -rf ${prefix})
set_tests_properties(Package.remove_old_install PROPERTIES FIXTURES_SETUP free_prefix)
add_test(NAME Package.install COMMAND ${check} install ${prefix} ${PROJECT_BINARY_DIR})
set_tests_properties(Package.install PROPERTIES FIXTURES_REQUIRED free_prefix FIXTURES_SETUP installed)

foreach(name pkg-config find_package plugin export importer api)
  add_test(NAME Package.${name} COMMAND ${check} ${name} ${prefix} ${relu_model})
  set_tests_properties(Package.${name} PROPERTIES FIXTURES_REQUIRED installed
    ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endforeach()
