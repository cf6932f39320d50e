find_package(JPEG REQUIRED)

dlac_add_library(dlac_sim USES dlac_loadable PRIVATE JPEG::JPEG)
# Each float operation is one rounding of the hardware, so none may be fused with the next.
target_compile_options(dlac_sim PRIVATE -ffp-contract=off -fno-trapping-math)

set_source_files_properties(math/vector/Portable.cpp engines/BlockGemm.cpp engines/ConvBuffer.cpp
    engines/ConvSequencer.cpp engines/Sdp.cpp memory/Cube.cpp PROPERTIES COMPILE_OPTIONS -O3)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(math/vector/Avx2.cpp PROPERTIES COMPILE_OPTIONS "-O3;-mavx2;-mfma")
  set_source_files_properties(math/vector/Avx512.cpp PROPERTIES
      COMPILE_OPTIONS "-O3;-mavx512f;-mavx512bw;-mavx512dq;-mavx512vl;-mfma")
endif()
dlac_always_optimize(dlac_sim)
