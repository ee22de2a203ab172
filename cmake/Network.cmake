# The optional libraries of src/comm. UCX is loaded at run time, so only its headers are used here.

pkg_check_modules(sodium QUIET IMPORTED_TARGET libsodium)
lockstep_feature(with_sodium LOCKSTEP_NETWORK "connections between tasks" sodium_FOUND libsodium-dev)
if(with_sodium)
  set_source_files_properties(src/comm/connection/handshake.c
    PROPERTIES COMPILE_DEFINITIONS LS_HAVE_SODIUM)
  lockstep_link_optional(sodium)
endif()

pkg_check_modules(ucx QUIET ucx>=1.13)
lockstep_feature(with_ucx LOCKSTEP_NETWORK "all-reduce between tasks"
  ucx_FOUND libucx-dev sodium_FOUND libsodium-dev)
if(with_ucx)
  target_sources(lockstep_objects PRIVATE src/comm/transport/ucx.c)
  set_source_files_properties(src/comm/collective/join.c PROPERTIES COMPILE_DEFINITIONS LS_HAVE_UCX)
  target_include_directories(lockstep_objects SYSTEM PRIVATE ${ucx_INCLUDE_DIRS})
endif()
