dlac_add_library(dlac_onnc_common USES dlac_targets dlac_verify)
target_sources(dlac_onnc_common PRIVATE ${PROJECT_SOURCE_DIR}/tools/dlac/Flags.cpp)
target_link_libraries(dlac_onnc_common PRIVATE $<TARGET_NAME_IF_EXISTS:LLVMTargetParser>)
