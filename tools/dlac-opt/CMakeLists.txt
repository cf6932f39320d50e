dlac_add_program(dlac-opt USES dlac_compile)
