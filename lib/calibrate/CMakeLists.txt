dlac_add_library(dlac_calibrate USES dlac_run)
