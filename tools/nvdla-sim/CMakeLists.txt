include(CheckLinkerFlag)

# Loading shared libraries takes as long as simulating a small network, and cannot use a second core.
set(system_libraries -ljansson -ljpeg -lz -ltinfo)
check_linker_flag(CXX "-static;${system_libraries}" DLAC_HAS_STATIC_LIBRARIES)
if(DLAC_SANITIZE OR NOT DLAC_HAS_STATIC_LIBRARIES)
  dlac_add_program(nvdla-sim USES dlac_sim)
  return()
endif()

# These are named as files, since their targets would bring the shared libraries along.
set(archives dlac_sim dlac_loadable dlac_support LLVMSupport LLVMDemangle)
list(TRANSFORM archives REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archive_files)
dlac_add_program(nvdla-sim USES ${archive_files} ${system_libraries} Threads::Threads -static)
add_dependencies(nvdla-sim ${archives})
target_include_directories(nvdla-sim SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_include_directories(nvdla-sim PRIVATE $<TARGET_PROPERTY:dlac_sim,INTERFACE_INCLUDE_DIRECTORIES>)
