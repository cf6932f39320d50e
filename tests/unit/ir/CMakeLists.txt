dlac_add_unit_tests(ir_tests USES dlac_ir)
