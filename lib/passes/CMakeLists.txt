dlac_add_library(dlac_passes USES dlac_ir dlac_analysis dlac_kernels)
set_source_files_properties(FoldScales.cpp PROPERTIES COMPILE_OPTIONS -fopenmp-simd)
