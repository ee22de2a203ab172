# The benchmarks in C. Each is built on request, and only where its peer is installed.

add_executable(bench_serve EXCLUDE_FROM_ALL bench/serve.c)
target_compile_definitions(bench_serve PRIVATE _GNU_SOURCE)
target_link_libraries(bench_serve PRIVATE lockstep_shared)

add_executable(bench_gpu_train EXCLUDE_FROM_ALL bench/gpu_train.c)
target_compile_definitions(bench_gpu_train PRIVATE _GNU_SOURCE)
target_link_libraries(bench_gpu_train PRIVATE lockstep_static)

pkg_check_modules(mpi QUIET IMPORTED_TARGET ompi-c)
if(mpi_FOUND AND with_tls)
  add_executable(bench_all_reduce EXCLUDE_FROM_ALL bench/all_reduce.c)
  target_link_libraries(bench_all_reduce PRIVATE lockstep_internal lockstep_static PkgConfig::mpi)
endif()

find_library(DNNL_LIBRARY dnnl)
if(DNNL_LIBRARY)
  add_executable(bench_kernels EXCLUDE_FROM_ALL bench/kernels.c)
  target_link_libraries(bench_kernels PRIVATE lockstep_internal lockstep_static ${DNNL_LIBRARY})
endif()
