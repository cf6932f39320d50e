add_test(NAME CommandLine
    COMMAND ${Python3_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}
            --programs ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} --shared=${DLAC_SHARED_DIR})

foreach(target reference c)
  dlac_add_test_needing(DLAC_SHARED_DIR Cases.${target} $<TARGET_FILE:dlac> test ${DLAC_SHARED_DIR}/cases --target ${target})
endforeach()

add_test(NAME LoadableSizes
    COMMAND ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/benchmarks/loadable_sizes.py --dlac $<TARGET_FILE:dlac>)
