# What `cmake --install` and `cpack` give. No installed file names the prefix, so it can be moved.

include(CMakePackageConfigHelpers)

# By name, so that whoever uses only the shared library needs none of their development files.
set(static_needs ${packages_LIBRARIES} farmhash ${optional_libraries} ${CMAKE_DL_LIBS} pthread m)
get_target_property(build_needs lockstep_static INTERFACE_LINK_LIBRARIES)
set_target_properties(lockstep_static PROPERTIES INTERFACE_LINK_LIBRARIES
  "$<BUILD_INTERFACE:${build_needs}>;$<INSTALL_INTERFACE:${static_needs}>")

set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/lockstep)
install(TARGETS lockstep lockstep_shared lockstep_static lockstep_testing EXPORT targets)
install(DIRECTORY include/lockstep TYPE INCLUDE)
install(EXPORT targets NAMESPACE lockstep:: FILE lockstep-config.cmake DESTINATION ${config_dir})
write_basic_package_version_file(lockstep-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/lockstep-config-version.cmake DESTINATION ${config_dir})

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM static_needs PREPEND -l)
list(JOIN static_needs " " static_flags)
configure_file(cmake/lockstep.pc.in lockstep.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/lockstep.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

# The command writes these itself, from its table of options, whenever it is built.
if(NOT CMAKE_CROSSCOMPILING AND NOT LOCKSTEP_SANITIZE)
  add_custom_command(TARGET lockstep POST_BUILD BYPRODUCTS lockstep.1 lockstep.bash
    COMMAND lockstep --man-page > lockstep.1
    COMMAND lockstep --bash-completion > lockstep.bash)
  install(FILES ${PROJECT_BINARY_DIR}/lockstep.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${PROJECT_BINARY_DIR}/lockstep.bash RENAME lockstep
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The lockstep project" CACHE STRING "The package's maintainer")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are loaded at run time, so no tool would find them.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libucx0, libcurl4, ca-certificates")
include(CPack)
