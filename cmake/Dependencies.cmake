# What no build can go without. One message names all that is missing, by its Debian package.

set(missing "")
macro(lockstep_require found package)
  if(NOT ${found})
    list(APPEND missing ${package})
  endif()
endmacro()

find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)
lockstep_require(PKG_CONFIG_FOUND pkg-config)

set(modules expat jansson libisal libutf8proc libxxhash libzstd yaml-0.1)
set(module_packages libexpat1-dev libjansson-dev libisal-dev libutf8proc-dev libxxhash-dev
  libzstd-dev libyaml-dev)
foreach(module package IN ZIP_LISTS modules module_packages)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(lockstep_${module} QUIET ${module})
  endif()
  lockstep_require(lockstep_${module}_FOUND ${package})
endforeach()

find_library(FARMHASH_LIBRARY farmhash)
lockstep_require(FARMHASH_LIBRARY libfarmhash-dev)
find_path(RANDOM123_INCLUDE_DIR Random123/threefry.h)
lockstep_require(RANDOM123_INCLUDE_DIR librandom123-dev)
find_path(LIBARCHIVE_INCLUDE_DIR archive_entry.h)
lockstep_require(LIBARCHIVE_INCLUDE_DIR libarchive-dev)
if(SKBUILD)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
  lockstep_require(Python_FOUND python3-dev)
endif()

if(missing)
  list(JOIN missing " " missing)
  # CMake does not wrap an indented line.
  message(FATAL_ERROR "lockstep needs packages that this machine lacks. On Debian or Ubuntu, run:\n"
    "  sudo apt-get install ${missing}\n")
endif()

pkg_check_modules(packages REQUIRED IMPORTED_TARGET ${modules})
target_link_libraries(PkgConfig::packages INTERFACE ${FARMHASH_LIBRARY})
