function(add_comparison name)
  dlac_add_test_needing(DLAC_ONNXRUNTIME_PYTHON OnnxRuntime.${name} ${DLAC_ONNXRUNTIME_PYTHON} -B ${ARGN})
  set_tests_properties(OnnxRuntime.${name} PROPERTIES ENVIRONMENT DLAC=$<TARGET_FILE:dlac>)
endfunction()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(pytest -m pytest -q -p no:cacheprovider)
add_comparison(operators ${pytest} tests/e2e/frontend/test_against_runtime.py)
add_comparison(ortFiles ${pytest} tests/e2e/frontend/test_ort_files.py)
add_comparison(graphs ${pytest} ${here}/test_random_graphs.py)
add_comparison(wideRanges ${here}/check_ranges.py $<TARGET_FILE:dlac> --count 100)
add_comparison(partlyQuantised benchmarks/int8_partial.py --dlac $<TARGET_FILE:dlac> --models 24)
add_comparison(constraints ${here}/check_constraints.py $<TARGET_FILE:dlac> --count 60)

foreach(group numerics driver nvdla)
  file(GLOB cases ${DLAC_SHARED_DIR}/hard/${group}/*)
  dlac_add_test_needing(DLAC_SHARED_DIR HardCases.${group}
      ${Python3_EXECUTABLE} ${DLAC_SHARED_DIR}/tools/check_hard_cases.py $<TARGET_FILE:dlac> ${cases})
endforeach()
