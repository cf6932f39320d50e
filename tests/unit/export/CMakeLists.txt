dlac_add_unit_tests(export_tests USES dlac_target_nvdla dlac_sim_layers)
add_dependencies(export_tests nvdla-sim)
target_compile_definitions(export_tests PRIVATE SIMULATOR="$<TARGET_FILE:nvdla-sim>")
