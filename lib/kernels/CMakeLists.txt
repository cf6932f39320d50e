dlac_add_library(dlac_kernels USES dlac_ir)

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS c/*.inc)
dlac_embed_text(dlac_kernels kernelFiles ${kernels})

# Tensors are moved as unsigned integers of their size, and results must not depend on the CPU.
target_compile_options(dlac_kernels PRIVATE -fno-strict-aliasing -ffp-contract=off -fno-math-errno)
set_source_files_properties(plans/Arithmetic.cpp plans/Gemm.cpp PROPERTIES COMPILE_OPTIONS -O3)
dlac_always_optimize(dlac_kernels)
