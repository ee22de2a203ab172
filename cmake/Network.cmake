# The optional libraries of src/comm. UCX is loaded at run time, so only its headers are used here.

option(LOCKSTEP_NETWORK "Train across processes, if UCX and libsodium are installed" ON)
if(NOT LOCKSTEP_NETWORK)
  return()
endif()

pkg_check_modules(sodium IMPORTED_TARGET libsodium)
if(sodium_FOUND)
  set_source_files_properties(src/comm/connection/token.c PROPERTIES COMPILE_DEFINITIONS LS_HAVE_SODIUM)
  foreach(library lockstep_objects lockstep_shared lockstep_static)
    target_link_libraries(${library} PRIVATE PkgConfig::sodium)
  endforeach()
endif()

pkg_check_modules(ucx ucx>=1.13)
if(ucx_FOUND)
  set_source_files_properties(src/comm/transport/ucx.c src/comm/transport/ucx_library.c src/comm/transport/ucx_transfers.c
    PROPERTIES COMPILE_DEFINITIONS LS_HAVE_UCX)
  target_include_directories(lockstep_objects SYSTEM PRIVATE ${ucx_INCLUDE_DIRS})
  foreach(library lockstep_shared lockstep_static)
    target_link_libraries(${library} PRIVATE ${CMAKE_DL_LIBS})
  endforeach()
endif()
