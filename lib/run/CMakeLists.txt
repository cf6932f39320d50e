dlac_add_library(dlac_run USES dlac_compile)
