dlac_add_program(dlac-opt USES dlac_targets dlac_verify)
target_sources(dlac-opt PRIVATE ${PROJECT_SOURCE_DIR}/tools/dlac/Flags.cpp)
