dlac_add_unit_tests(nvdla_tests USES dlac_targets dlac_verify dlac_target_nvdla)

# Bare-metal code runs against nvdla-sim.
add_dependencies(nvdla_tests nvdla-sim)
target_compile_definitions(nvdla_tests PRIVATE SIMULATOR="$<TARGET_FILE:nvdla-sim>")
