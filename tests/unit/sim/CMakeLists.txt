find_package(JPEG REQUIRED)

dlac_add_unit_tests(sim_tests USES dlac_sim dlac_sim_layers JPEG::JPEG)

dlac_add_test_needing(DLAC_SHARED_DIR Simulator.GivesNvidiasBytesOnEveryVector
    ${Python3_EXECUTABLE} ${DLAC_SHARED_DIR}/tools/check_vectors.py $<TARGET_FILE:nvdla-sim>
    ${DLAC_SHARED_DIR}/nvdla/vectors)

set(DLAC_NVDLA_HW_DIR "" CACHE PATH "Folder with checkouts of nvdla/hw, whose traces the simulator plays")
dlac_add_test_needing(DLAC_NVDLA_HW_DIR Simulator.PassesNvidiasTraces ${Python3_EXECUTABLE}
    benchmarks/nvidia_traces.py $<TARGET_FILE:nvdla-sim> ${DLAC_NVDLA_HW_DIR})
