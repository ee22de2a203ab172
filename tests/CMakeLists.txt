# Every */test_*.c is a cmocka program, and every cli/test_*.py runs the command as a user would,
# as every python/test_*.py does the Python package.
# A test that cannot run here prints its reason and exits with 77. Those labelled "threaded" also
# run under TSan, and those labelled "quick" make up `make test-quick`.

pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c ../src/backend/reference/*.c
  comm/task_group.c comm/stream_pair.c comm/suite_*.c fuzz/graph.c fuzz/connection.c
  fuzz/seal.c fuzz/targets.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC . ../loopback)
target_compile_definitions(test_support PUBLIC GOLDEN_DIR="${CMAKE_CURRENT_SOURCE_DIR}/golden")
set_property(SOURCE comm/task_group.c fuzz/targets.c APPEND PROPERTY COMPILE_DEFINITIONS
  $<$<BOOL:${with_tls}>:LS_HAVE_TLS> $<$<BOOL:${with_ucx}>:LS_HAVE_UCX>)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  target_compile_definitions(test_support PRIVATE UNDER_EMULATOR)
endif()
target_link_libraries(test_support
  PUBLIC lockstep_internal lockstep_testing lockstep_static PkgConfig::cmocka)

set(threaded base/pool backend/same_bits distribute/loop score/threads cli/same_bits
  cli/signals cli/strategies testing/tasks)
list(APPEND threaded comm/local comm/connection comm/accept comm/rpc cli/evaluator score/serving data/readers
  cli/json cli/streaming score/importance data/frame data/chunks data/fit backend/pull_push cli/server_faults
  score/explain)
list(APPEND threaded cli/serve_operations cli/object_faults)

# A test is quick unless it is in pjrt/ or listed here, as it takes more than about 3 s.
set(slow backend/same_bits conformance/estimator conformance/custom_loop testing/tasks
  train/faults cli/accelerator cli/accelerator_errors cli/accuracy cli/cluster_faults cli/docs
  cli/fashion_mnist cli/file_safety cli/holdout cli/hosts cli/labels cli/large cli/launch
  cli/accelerator_setup cli/metrics cli/multi_worker cli/onnx cli/optimizers cli/parquet cli/report cli/server_faults
  cli/servers python/frames python/interrupts python/notebook python/ray python/sklearn)
list(APPEND slow python/examples python/layer_references)
list(APPEND slow cli/elastic cli/elastic_soak python/elastic)
list(APPEND slow cli/object_faults cli/seaweedfs)

# The tests in pjrt/, and the conformance suite on accelerators, need a plugin.
set(plugin ${LOCKSTEP_PJRT}/xla_cpu_pjrt.so)
if(NOT with_pjrt OR NOT EXISTS ${plugin} OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(plugin "")
endif()
# The tests compile hundreds of programs and run each briefly, so this saves four fifths of the time.
set(quick_compiles --xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false
  --xla_cpu_parallel_codegen_split_count=1)
list(JOIN quick_compiles " " quick_compiles)

function(register name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
  # A task with no token makes a secret there, and not in the home directory.
  set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT XDG_CONFIG_HOME=${PROJECT_BINARY_DIR}/config)
  if(name IN_LIST threaded OR name MATCHES "^conformance/")
    set_property(TEST ${name} APPEND PROPERTY LABELS threaded)
  endif()
  if(NOT name IN_LIST slow AND NOT name MATCHES "^pjrt/")
    set_property(TEST ${name} APPEND PROPERTY LABELS quick)
  endif()
  if(name MATCHES "^pjrt/|^cli/(accelerator|docs)|^python/examples|^python/model_fn")
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT LOCKSTEP_PJRT_PLUGIN=${plugin}
      "XLA_FLAGS=${quick_compiles}")
  endif()
endfunction()

add_library(fake_clock OBJECT comm/fake_clock.c)
target_link_libraries(fake_clock PRIVATE test_support)

file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
foreach(source ${programs})
  string(REGEX REPLACE "(.*)/test_(.*)[.]c" "\\1/\\2" name ${source})
  string(REPLACE "/" "_" program test_${name})
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE test_support)
  register(${name} ${program})
  get_filename_component(directory ${source} DIRECTORY)
  if(NOT TARGET tests_${directory})
    add_custom_target(tests_${directory})
  endif()
  add_dependencies(tests_${directory} ${program})
  if(name MATCHES "^comm/")
    target_sources(${program} PRIVATE $<TARGET_OBJECTS:fake_clock>)
    target_link_options(${program} PRIVATE
      -Wl,--wrap=ls_now,--wrap=ls_sleep_milliseconds,--wrap=ls_thread_start)
  endif()
  foreach(group accelerators accelerator-clusters)
    if(name MATCHES "^conformance/(.*)")
      set(variant pjrt/${group}/${CMAKE_MATCH_1})
      register(${variant} ${program})
      set_property(TEST ${variant} APPEND PROPERTY ENVIRONMENT LOCKSTEP_TEST_GROUP=${group})
    endif()
  endforeach()
endforeach()

# This one counts and fails the library's calls to the system.
foreach(call malloc calloc realloc posix_memalign mmap pwrite fsync renameat)
  if(TARGET test_train_faults)
    target_link_options(test_train_faults PRIVATE -Wl,--wrap=${call})
  endif()
endforeach()

foreach(call malloc calloc realloc)
  target_link_options(test_data_read_faults PRIVATE -Wl,--wrap=${call})
endforeach()

if(TARGET test_score_serving)
  foreach(call malloc calloc realloc posix_memalign free open read mmap pthread_create)
    target_link_options(test_score_serving PRIVATE -Wl,--wrap=${call})
  endforeach()
endif()

# Only clang has libFuzzer. Elsewhere its entry is just compiled, and so checked.
if(LOCKSTEP_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer fuzz/fuzzer.c)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  add_library(fuzzer OBJECT fuzz/fuzzer.c)
endif()
target_link_libraries(fuzzer PRIVATE test_support)

if(with_server)
  add_library(fuzz_request OBJECT fuzz/request.c)
  target_include_directories(fuzz_request PRIVATE ../serve ../include)
  target_compile_definitions(fuzz_request PRIVATE _GNU_SOURCE)
  set_property(SOURCE fuzz/targets.c APPEND PROPERTY COMPILE_DEFINITIONS LS_HAVE_SERVER)
  foreach(program fuzzer test_fuzz_inputs)
    target_link_libraries(${program} PRIVATE fuzz_request lockstep_server)
  endforeach()
endif()

if(plugin)
  add_library(shim_plugin MODULE pjrt/shim_plugin.c)
  target_link_libraries(shim_plugin PRIVATE lockstep_internal ${CMAKE_DL_LIBS})
  add_library(one_gpu MODULE pjrt/one_gpu.c)
  target_link_libraries(one_gpu PRIVATE ${CMAKE_DL_LIBS})
  target_include_directories(one_gpu SYSTEM PRIVATE ${pjrt_headers})
  add_library(cuda_driver MODULE pjrt/cuda_driver.c)
  add_executable(compile_for pjrt/compile_for.c)
  target_link_libraries(compile_for PRIVATE lockstep_internal lockstep_static)
endif()

if(NOT CMAKE_CROSSCOMPILING)
  add_executable(custom_model cli/custom_model.c)
  target_link_libraries(custom_model PRIVATE lockstep_static)
  find_program(PYTHON python3 REQUIRED)
  file(GLOB scripts CONFIGURE_DEPENDS cli/test_*.py)
  if(LOCKSTEP_SANITIZE) # the manual links its programs as a user would, without the runtime
    list(FILTER scripts EXCLUDE REGEX test_docs)
  endif()
  foreach(script ${scripts})
    string(REGEX REPLACE ".*/test_(.*)[.]py" "cli/\\1" name ${script})
    register(${name} ${CMAKE_COMMAND} -E env LOCKSTEP_BUILD=${PROJECT_BINARY_DIR}
      LOCKSTEP_SANITIZE=${LOCKSTEP_SANITIZE} ${PYTHON} -B ${script})
  endforeach()
  # Python is not built with a sanitizer, so its runtime must come first. Python itself leaks.
  set(python_environment PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR}/cli
    GLIBC_TUNABLES=glibc.malloc.tcache_count=0) # freed blocks in that cache would look like leaks
  if(LOCKSTEP_SANITIZE MATCHES address)
    execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
      OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
    list(APPEND python_environment "LD_PRELOAD=${runtime} libstdc++.so.6" PYTHONMALLOC=malloc
      LSAN_OPTIONS=detect_leaks=0)
  endif()
  file(GLOB scripts CONFIGURE_DEPENDS python/test_*.py)
  if(LOCKSTEP_SANITIZE) # these mostly run other people's code
    list(FILTER scripts EXCLUDE REGEX "test_(sklearn|notebook|ray|layer_references|examples)")
  endif()
  foreach(script ${scripts})
    string(REGEX REPLACE ".*/test_(.*)[.]py" "python/\\1" name ${script})
    register(${name} ${CMAKE_COMMAND} -E env LOCKSTEP_BUILD=${PROJECT_BINARY_DIR}
      LOCKSTEP_SANITIZE=${LOCKSTEP_SANITIZE} ${python_environment} ${PYTHON} -B ${script})
  endforeach()
  if(NOT LOCKSTEP_SANITIZE)
    set_tests_properties(python/examples PROPERTIES TIMEOUT 2400) # for `make test-full`
    register(package/features ${PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/package/test_features.py)
  endif()
endif()
