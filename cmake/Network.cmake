# The optional libraries of src/comm. UCX is loaded at run time, so only its headers are used here.

pkg_check_modules(openssl QUIET IMPORTED_TARGET openssl>=3)
lockstep_feature(with_tls LOCKSTEP_NETWORK "connections between tasks" openssl_FOUND libssl-dev)
if(with_tls)
  target_sources(lockstep_objects PRIVATE src/comm/connection/tls.c)
  lockstep_link_optional(openssl)
else()
  target_sources(lockstep_objects PRIVATE src/comm/connection/tls_absent.c)
endif()

pkg_check_modules(ucx QUIET ucx>=1.13)
lockstep_feature(with_ucx LOCKSTEP_NETWORK "shared memory and RDMA between tasks"
  ucx_FOUND libucx-dev openssl_FOUND libssl-dev)
if(with_ucx)
  target_sources(lockstep_objects PRIVATE src/comm/transport/ucx.c src/comm/transport/ucx_library.c)
  target_include_directories(lockstep_objects SYSTEM PRIVATE ${ucx_INCLUDE_DIRS})
else()
  target_sources(lockstep_objects PRIVATE src/comm/transport/ucx_absent.c)
endif()
