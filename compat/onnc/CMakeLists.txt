dlac_add_subdirectories()

# ONNC's users link it by this name.
add_library(onnc-rt STATIC runtime/table.c runtime/memory_file.c)
target_include_directories(onnc-rt PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/runtime>)
set_target_properties(onnc-rt PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
