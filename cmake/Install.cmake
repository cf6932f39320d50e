# What `cmake --install`, CPack and pip install. dlac_add_program installs the programs.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/dlac)
install(TARGETS dlac_library onnc-rt EXPORT dlac INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/dlac TYPE INCLUDE)
install(FILES compat/onnc/runtime/onnc-runtime.h TYPE INCLUDE)
install(EXPORT dlac NAMESPACE dlac:: FILE dlacConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(dlacConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/dlacConfigVersion.cmake DESTINATION ${package_dir})

foreach(program dlac dlac-opt nvdla-sim onnc onni nvdla_compiler)
  install(FILES tools/completion.bash RENAME ${program}
      DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()

# A wheel has no symbolic links, so a versioned name would put the library in it three times.
if(SKBUILD)
  return()
endif()
set_target_properties(dlac_library PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
install(DIRECTORY docs/ TYPE DOC)
install(FILES LICENSE RENAME copyright TYPE DOC)
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/dlac PATTERN __pycache__ EXCLUDE)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The dlac authors")
set(CPACK_PACKAGE_DESCRIPTION "It holds the dlac, nvdla-sim, nvdla_compiler, onnc and onni commands and the C++ library.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# Running a model on the C target builds it first. GraphicsMagick is loaded at run time, which
# dpkg-shlibdeps does not see.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "gcc | c-compiler, libc6-dev | libc-dev, libgraphicsmagick-q16-3")
include(CPack)
