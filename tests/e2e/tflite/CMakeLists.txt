dlac_add_test_needing(DLAC_ONNXRUNTIME_PYTHON Frontend.tflite ${DLAC_ONNXRUNTIME_PYTHON} -B -m pytest -q -rs
    -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(Frontend.tflite PROPERTIES ENVIRONMENT "DLAC=$<TARGET_FILE:dlac>")
