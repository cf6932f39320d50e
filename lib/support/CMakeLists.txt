find_path(JANSSON_INCLUDE_DIR jansson.h REQUIRED)
find_library(JANSSON_LIBRARY jansson REQUIRED)

dlac_add_library(dlac_support USES LLVMSupport Threads::Threads PRIVATE CLI11::CLI11 ${JANSSON_LIBRARY})
target_include_directories(dlac_support PUBLIC
    ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/include)
target_include_directories(dlac_support SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS} PRIVATE ${JANSSON_INCLUDE_DIR})
set_source_files_properties(CommandLine.cpp PROPERTIES
    COMPILE_DEFINITIONS DLAC_VERSION="${PROJECT_VERSION}" COMPILE_OPTIONS -O0)
