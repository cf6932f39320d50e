dlac_add_library(dlac_verify USES dlac_run)
