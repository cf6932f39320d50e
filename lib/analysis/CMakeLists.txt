dlac_add_library(dlac_analysis USES dlac_ir dlac_kernels)
