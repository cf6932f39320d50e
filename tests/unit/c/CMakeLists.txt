dlac_add_unit_tests(c_target_tests USES dlac_target_c dlac_verify)

find_program(ARM_NONE_EABI_GCC arm-none-eabi-gcc)
find_program(QEMU_SYSTEM_ARM qemu-system-arm)
add_test(NAME CortexM.ReadsTheSevenBareMetal
    COMMAND ${PROJECT_SOURCE_DIR}/examples/cortex-m/run.sh $<TARGET_FILE:dlac> cortex-m)
set_tests_properties(CortexM.ReadsTheSevenBareMetal PROPERTIES
    PASS_REGULAR_EXPRESSION "digit: 7\nper mille: 949\n" TIMEOUT 60
    DISABLED $<NOT:$<AND:$<BOOL:${ARM_NONE_EABI_GCC}>,$<BOOL:${QEMU_SYSTEM_ARM}>>>)
