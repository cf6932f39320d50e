dlac_add_test_needing(DLAC_SHARED_DIR Export.GivesNvidiasBytesOnEveryVector
    ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/export_vectors.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${DLAC_SHARED_DIR})
