dlac_add_library(dlac_target USES dlac_passes)
