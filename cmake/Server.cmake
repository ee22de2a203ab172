# `lockstep serve`, as part of the command. It sees only the library's public headers.

pkg_check_modules(event QUIET IMPORTED_TARGET libevent_extra>=2.1 libevent_core libevent_openssl)
pkg_check_modules(simdjson QUIET IMPORTED_TARGET simdjson>=3)
set(cxx_FOUND TRUE)
if(event_FOUND AND simdjson_FOUND) # simdjson's interface is C++
  include(CheckLanguage)
  check_language(CXX)
  set(cxx_FOUND ${CMAKE_CXX_COMPILER})
endif()
lockstep_feature(with_server LOCKSTEP_SERVER "the server" event_FOUND libevent-dev
  openssl_FOUND libssl-dev simdjson_FOUND libsimdjson-dev cxx_FOUND g++)

target_include_directories(lockstep_cli PRIVATE serve)
if(NOT with_server)
  target_sources(lockstep_cli PRIVATE serve/absent.c)
  return()
endif()

enable_language(CXX)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

# The page's files become lists of bytes, for serve/api/page.c to include.
foreach(name page.html page.css page.js)
  set(source ${PROJECT_SOURCE_DIR}/serve/page/${name})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${name}.inc CONTENT "${bytes}\n")
endforeach()

file(GLOB_RECURSE server_sources CONFIGURE_DEPENDS serve/*.c serve/*.cpp)
list(FILTER server_sources EXCLUDE REGEX "/serve/absent[.]c$")
add_library(lockstep_server STATIC ${server_sources})
set_target_properties(lockstep_server PROPERTIES
  CXX_STANDARD 17 CXX_EXTENSIONS OFF CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(lockstep_server PRIVATE serve include ${PROJECT_BINARY_DIR}/generated)
target_compile_definitions(lockstep_server PRIVATE _GNU_SOURCE)
target_link_libraries(lockstep_server PRIVATE lockstep_static
  PkgConfig::packages PkgConfig::event PkgConfig::openssl PkgConfig::simdjson Threads::Threads m)
target_link_libraries(lockstep_cli INTERFACE lockstep_server)
if(NOT LOCKSTEP_SANITIZE) # or simdjson checks its own state at every token
  set_source_files_properties(serve/base/json.cpp PROPERTIES COMPILE_DEFINITIONS NDEBUG)
endif()
