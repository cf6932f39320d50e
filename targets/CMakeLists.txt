dlac_add_subdirectories()

add_library(dlac_targets STATIC Builtin.cpp)
target_link_libraries(dlac_targets PUBLIC dlac_target PRIVATE dlac_target_c dlac_target_nvdla)
