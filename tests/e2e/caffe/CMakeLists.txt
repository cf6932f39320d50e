dlac_add_test_needing(DLAC_ONNXRUNTIME_PYTHON Caffe ${DLAC_ONNXRUNTIME_PYTHON} -B -m pytest -q -rs -p no:cacheprovider
    ${CMAKE_CURRENT_SOURCE_DIR} --programs ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
