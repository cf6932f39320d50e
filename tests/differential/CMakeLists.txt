add_test(NAME WideRanges
    COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/check_ranges.py $<TARGET_FILE:dlac>
            --count 100 --truth reference)

foreach(group numerics driver)
  file(GLOB cases ${DLAC_SHARED_DIR}/hard/${group}/*)
  dlac_add_shared_test(HardCases.${group}
      ${Python3_EXECUTABLE} ${DLAC_SHARED_DIR}/tools/check_hard_cases.py $<TARGET_FILE:dlac> ${cases})
endforeach()
