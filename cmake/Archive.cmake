# libarchive reads zip, tar, bzip2 and xz. It is loaded at run time, so only its headers are used
# here, and no tool would find that the package needs it.

target_include_directories(lockstep_internal SYSTEM INTERFACE ${LIBARCHIVE_INCLUDE_DIR})
foreach(library lockstep_shared lockstep_static)
  target_link_libraries(${library} PRIVATE ${CMAKE_DL_LIBS})
endforeach()
set(CPACK_DEBIAN_PACKAGE_DEPENDS libarchive13)
