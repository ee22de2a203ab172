cmake_minimum_required(VERSION 3.22)
project(lockstep VERSION 0.2.0 LANGUAGES C
  DESCRIPTION "Trains neural models with the same bits on any number of cores")

option(LOCKSTEP_BUILD_TESTS "Build the tests" OFF)
option(LOCKSTEP_INSTALL "Add the rules to install and to package" ${PROJECT_IS_TOP_LEVEL})
option(LOCKSTEP_PORTABLE_WHEEL "Build for the wheel of scripts/wheel.sh" OFF)
option(LOCKSTEP_WERROR "Treat warnings as errors" OFF)
option(LOCKSTEP_EMULATE_AVX512 "Run the AVX-512 kernels through SIMDe, for tests" OFF)
set(LOCKSTEP_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Assertions guard our own invariants outside the hot loops, so a release keeps them.
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wcast-qual -Wdouble-promotion
  "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>"
  -Wformat=2 -Wundef -Wvla -Wwrite-strings
  -Wno-missing-field-initializers $<$<BOOL:${LOCKSTEP_WERROR}>:-Werror>)
if(LOCKSTEP_SANITIZE)
  add_compile_options(-g1 -fsanitize=${LOCKSTEP_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${LOCKSTEP_SANITIZE})
endif()

include(GNUInstallDirs)
set(public_headers $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

include(cmake/Dependencies.cmake)

# What the library's own sources, and the tests of its inside, are compiled with.
add_library(lockstep_internal INTERFACE)
target_include_directories(lockstep_internal INTERFACE include src)
target_include_directories(lockstep_internal SYSTEM INTERFACE ${RANDOM123_INCLUDE_DIR})
target_compile_definitions(lockstep_internal
  INTERFACE _GNU_SOURCE LS_VERSION_STRING="${PROJECT_VERSION}")
# The same bits need every operation rounded as it is written, whatever CFLAGS say.
target_compile_options(lockstep_internal
  INTERFACE -fno-fast-math -ffp-contract=off -fno-math-errno)
target_link_libraries(lockstep_internal INTERFACE PkgConfig::packages Threads::Threads m)

include(cmake/Kernels.cmake)

# The kernels, the optional features and the tests' reference are added elsewhere.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/(backend/(cpu/kernels|pjrt|reference)|export/onnx)/")
list(FILTER sources EXCLUDE REGEX "/src/comm/(transport/ucx|connection/tls)[^/]*$")
list(FILTER sources EXCLUDE REGEX "/src/remote/http/curl_library[.]c$")
add_library(lockstep_objects OBJECT ${sources})
target_link_libraries(lockstep_objects PRIVATE lockstep_internal)

add_library(lockstep_shared SHARED $<TARGET_OBJECTS:lockstep_objects> ${kernel_objects})
add_library(lockstep_static STATIC $<TARGET_OBJECTS:lockstep_objects> ${kernel_objects})
set_target_properties(lockstep_shared PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
foreach(library lockstep_shared lockstep_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME lockstep)
  target_include_directories(${library} PUBLIC ${public_headers})
  target_link_libraries(${library} PRIVATE PkgConfig::packages Threads::Threads m)
endforeach()

include(cmake/Archive.cmake)

include(cmake/Features.cmake)
set(optional_libraries "")
pkg_check_modules(hwloc QUIET IMPORTED_TARGET hwloc>=2.5)
lockstep_feature(with_hwloc LOCKSTEP_HWLOC "the CPU's topology" hwloc_FOUND libhwloc-dev)
if(with_hwloc)
  set_source_files_properties(src/inspect/devices.c PROPERTIES COMPILE_DEFINITIONS LS_HAVE_HWLOC)
  lockstep_link_optional(hwloc)
endif()
include(cmake/Network.cmake)
include(cmake/ObjectStorage.cmake)
include(cmake/Onnx.cmake)
include(cmake/Parquet.cmake)
include(cmake/Pjrt.cmake)

add_library(lockstep_loopback OBJECT loopback/loopback.c)
target_compile_definitions(lockstep_loopback PRIVATE _GNU_SOURCE)

# It links neither form of the library, so that its user can choose.
file(GLOB testing_sources CONFIGURE_DEPENDS testing/*.c)
add_library(lockstep_testing STATIC ${testing_sources} $<TARGET_OBJECTS:lockstep_loopback>)
target_include_directories(lockstep_testing PUBLIC ${public_headers} PRIVATE loopback)
target_compile_definitions(lockstep_testing PRIVATE _GNU_SOURCE)
# So that a C++ framework's exception can be stopped inside a task's process.
set_source_files_properties(testing/task.c PROPERTIES COMPILE_OPTIONS -fexceptions)

# All of the command but its main(), as the Python package holds it too.
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.c)
list(FILTER cli_sources EXCLUDE REGEX "/cli/main[.]c$")
add_library(lockstep_cli OBJECT ${cli_sources})
target_sources(lockstep_cli INTERFACE $<TARGET_OBJECTS:lockstep_loopback>)
target_include_directories(lockstep_cli PUBLIC cli PRIVATE include loopback)
target_compile_definitions(lockstep_cli PRIVATE _GNU_SOURCE)

include(cmake/Server.cmake)

add_executable(lockstep cli/main.c)
target_compile_definitions(lockstep PRIVATE _GNU_SOURCE)
target_link_libraries(lockstep PRIVATE lockstep_cli lockstep_static)

# The same names whether the project is fetched or installed.
function(publish target name type)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  cmake_language(CALL add_${type} lockstep::${name} ALIAS ${target})
endfunction()
publish(lockstep_shared lockstep library)
publish(lockstep_static static library)
publish(lockstep_testing testing library)
publish(lockstep command executable)

if(PROJECT_IS_TOP_LEVEL)
  add_custom_target(examples)
  foreach(example train_and_predict two_tower convolution custom_loop serve)
    add_executable(${example} examples/${example}.c)
    target_link_libraries(${example} PRIVATE lockstep_shared)
    add_dependencies(examples ${example})
  endforeach()

  include(cmake/Benchmarks.cmake)
  if(NOT CMAKE_CROSSCOMPILING)
    include(cmake/Python.cmake)
  endif()
  if(LOCKSTEP_PORTABLE_WHEEL)
    include(cmake/PortableWheel.cmake)
  endif()
endif()

if(LOCKSTEP_INSTALL)
  include(cmake/Install.cmake)
endif()

if(LOCKSTEP_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
