# The check of the folders' dependencies must be able to fail.
set(tree ${CMAKE_CURRENT_BINARY_DIR}/tree)
file(WRITE ${tree}/nvdla-sim/Planted.cpp "#include \"support/Math.h\"\n#include \"targets/nvdla/Pack.h\"\n")
add_test(NAME layers.refuse_a_simulator_that_uses_the_compiler
         COMMAND ${CMAKE_COMMAND} -DROOT=${tree} -P ${PROJECT_SOURCE_DIR}/cmake/CheckLayers.cmake)
set_tests_properties(layers.refuse_a_simulator_that_uses_the_compiler PROPERTIES
    PASS_REGULAR_EXPRESSION "targets/nvdla/Pack.h" FAIL_REGULAR_EXPRESSION "support/Math.h")
