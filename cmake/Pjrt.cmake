# TPUs and GPUs. A PJRT plugin is loaded at run time, so only the header is used here. LOCKSTEP_PJRT
# is a directory that scripts/pjrt.sh has filled, or any other that has pjrt_c_api.h.

set(LOCKSTEP_PJRT "" CACHE PATH "Where PJRT's header is, if not in a standard place")
# The last is where pip puts it, for a build of the Python package.
find_path(pjrt_headers pjrt_c_api.h HINTS ${LOCKSTEP_PJRT}
  PATH_SUFFIXES include xla/pjrt/c xla_plugins/xla_cpu_pjrt/include NO_CACHE)
lockstep_feature(with_pjrt LOCKSTEP_ACCELERATORS "TPUs and GPUs"
  pjrt_headers "pjrt_c_api.h (make pjrt)")

file(GLOB_RECURSE pjrt_sources CONFIGURE_DEPENDS src/backend/pjrt/*.c)
if(NOT with_pjrt)
  list(FILTER pjrt_sources INCLUDE REGEX "/absent[.]c$")
endif()
target_sources(lockstep_objects PRIVATE ${pjrt_sources})
if(NOT with_pjrt)
  return()
endif()

set_source_files_properties(src/backend/pjrt/absent.c PROPERTIES COMPILE_DEFINITIONS LS_HAVE_PJRT)
target_include_directories(lockstep_internal SYSTEM INTERFACE ${pjrt_headers})
