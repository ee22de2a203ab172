# For the wheel that carries its libraries. auditwheel copies in those that the module is linked
# with; these are the ones that it would miss.

# The shared libarchive is loaded at run time, and brings 35 MB of ICU and libxml2 that we never call.
# auditwheel counts on the system for expat, which small containers lack.
get_target_property(libraries PkgConfig::packages INTERFACE_LINK_LIBRARIES)
list(TRANSFORM libraries REPLACE "libexpat[.]so$" libexpat.a)
set_target_properties(PkgConfig::packages PROPERTIES
  INTERFACE_LINK_LIBRARIES "-l:libarchive.a;${libraries};bz2;lzma;nettle;z")
set_source_files_properties(src/data/io/archive_library.c
  PROPERTIES COMPILE_DEFINITIONS LS_LIBARCHIVE_IS_LINKED)
target_sources(lockstep_python PRIVATE python/wheel/arc4random.c)

# The shared libevent needs glibc 2.36.
if(with_server)
  set_target_properties(PkgConfig::event PROPERTIES
    INTERFACE_LINK_LIBRARIES "-l:libevent_extra.a;-l:libevent_openssl.a;-l:libevent_core.a")
  target_sources(lockstep_python PRIVATE python/wheel/stderr.c)
  target_link_options(lockstep_python PRIVATE LINKER:--wrap=stderr)
endif()

# scripts/wheel.sh puts it there.
set_source_files_properties(src/comm/transport/ucx_library.c
  PROPERTIES COMPILE_DEFINITIONS LS_BUNDLED_UCX="$ORIGIN/ucx/libucp.so.0")
