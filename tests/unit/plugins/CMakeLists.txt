dlac_add_unit_tests(plugin_tests USES dlac::dlac)

# tests/e2e/cli/test_plugins.py runs these.
foreach(example accelerator custom_operator)
  add_subdirectory(${PROJECT_SOURCE_DIR}/examples/${example} ${example})
endforeach()
