dlac_add_unit_tests(api_tests USES dlac::dlac dlac_frontend dlac_kernels)
