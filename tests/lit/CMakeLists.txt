file(GLOB llvm_folders /usr/lib/llvm-*)
find_program(DLAC_FILECHECK FileCheck HINTS ${LLVM_TOOLS_BINARY_DIR} ${llvm_folders} PATH_SUFFIXES bin)
find_file(DLAC_LIT NAMES lit.py lit HINTS ${llvm_folders} PATH_SUFFIXES build/utils/lit bin)

if(DLAC_FILECHECK AND DLAC_LIT)
  add_test(NAME Lit COMMAND ${Python3_EXECUTABLE} ${DLAC_LIT} -sv -j1 --no-progress-bar ${CMAKE_CURRENT_SOURCE_DIR}
      -Dprograms=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} -Dfilecheck=${DLAC_FILECHECK} -Dscratch=${CMAKE_CURRENT_BINARY_DIR})
else()
  # It fails, so that the passes are never left untested unnoticed.
  add_test(NAME Lit COMMAND sh -c "echo 'lit and FileCheck were not found; install llvm-14-tools'; exit 1")
endif()
