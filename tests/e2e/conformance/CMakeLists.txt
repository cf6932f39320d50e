find_path(DLAC_ONNX_TEST_DATA node/test_abs/model.onnx PATHS /usr/share/libonnx-testdata/data
          DOC "The data folder of ONNX's backend tests")

set(suites node simple pytorch-converted pytorch-operator)
list(TRANSFORM suites PREPEND ${DLAC_ONNX_TEST_DATA}/)
foreach(target reference c)
  dlac_add_test_needing(DLAC_ONNX_TEST_DATA conformance.${target}
      Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/check.py --dlac $<TARGET_FILE:dlac> --target ${target}
      --left ${CMAKE_CURRENT_SOURCE_DIR}/left-onnx-1.12.txt ${suites})
endforeach()
