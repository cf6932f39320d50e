dlac_add_library(dlac_quant USES dlac_passes dlac_kernels)
target_compile_options(dlac_quant PRIVATE -fopenmp-simd)
dlac_always_optimize(dlac_quant)
