add_test(NAME Frontend.models COMMAND Python3::Interpreter -B -m pytest -q -p no:cacheprovider
         ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(Frontend.models PROPERTIES
    ENVIRONMENT "DLAC=$<TARGET_FILE:dlac>;DLAC_SHARED_DIR=${DLAC_SHARED_DIR}")
