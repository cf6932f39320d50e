dlac_add_unit_tests(partition_tests USES dlac_targets dlac_verify)

dlac_add_test_needing(DLAC_SHARED_DIR Cases.fallback
    $<TARGET_FILE:dlac> test ${DLAC_SHARED_DIR}/cases --target nvdla --fallback c)
