# A program without the sanitizers cannot link a library that has them.
if(NOT DLAC_SANITIZE)
  add_test(NAME Install
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_and_check.sh ${PROJECT_BINARY_DIR})
endif()
