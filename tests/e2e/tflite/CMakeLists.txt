add_test(NAME Frontend.tflite COMMAND Python3::Interpreter -B -m pytest -q -rs -p no:cacheprovider
         ${CMAKE_CURRENT_SOURCE_DIR})
# pytest exits with 5 where it skips every file, for want of LiteRT.
set_tests_properties(Frontend.tflite PROPERTIES ENVIRONMENT "DLAC=$<TARGET_FILE:dlac>" SKIP_RETURN_CODE 5)
