file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(dlac_library SHARED ${sources})
dlac_unify_folders(dlac_library)
add_library(dlac::dlac ALIAS dlac_library)

target_link_libraries(dlac_library PRIVATE dlac_targets dlac_calibrate dlac_verify)
target_include_directories(dlac_library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(dlac_library PUBLIC cxx_std_20)
# A program may hold another LLVM, as one that imports PyTorch does, so ours must not show.
target_link_options(dlac_library PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(dlac_library PROPERTIES
    OUTPUT_NAME dlac
    EXPORT_NAME dlac
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
set_source_files_properties(Compiler.cpp PROPERTIES
    COMPILE_DEFINITIONS DLAC_VERSION="${PROJECT_VERSION}")
