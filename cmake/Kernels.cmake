# Compiles the kernels once for each instruction set of the target, into the list `kernel_objects`.

file(GLOB kernel_sources CONFIGURE_DEPENDS src/backend/cpu/kernels/*.c)
set(kernel_objects "")

# Sanitized kernels take minutes to compile. That buys nothing for a fuzzer, as they parse nothing,
# nor for those that this CPU cannot run.
set(unsanitized "")
if(LOCKSTEP_SANITIZE MATCHES fuzzer)
  set(unsanitized scalar avx2 avx512 native neon)
elseif(LOCKSTEP_SANITIZE AND NOT LOCKSTEP_EMULATE_AVX512)
  file(STRINGS /proc/cpuinfo cpu_flags REGEX "^flags" LIMIT_COUNT 1)
  if(NOT cpu_flags MATCHES avx512f)
    set(unsanitized avx512 native)
  endif()
endif()

function(add_kernels isa)
  string(TOUPPER ${isa} upper)
  add_library(kernels_${isa} OBJECT ${kernel_sources})
  target_link_libraries(kernels_${isa} PRIVATE lockstep_internal)
  target_compile_definitions(kernels_${isa}
    PRIVATE LS_ISA=${isa} LS_ISA_NAME="${isa}" LS_SIMD_${upper})
  # Unoptimised, the tiles unroll into frames too large for a thread's stack.
  target_compile_options(kernels_${isa} PRIVATE -O2 -ftree-vectorize ${ARGN})
  if(isa IN_LIST unsanitized)
    target_compile_options(kernels_${isa} PRIVATE -fno-sanitize=all)
  elseif(LOCKSTEP_SANITIZE MATCHES address AND NOT isa STREQUAL scalar)
    # This one check makes the tiles four times slower. The scalar build of the same source has it.
    target_compile_options(kernels_${isa} PRIVATE -fno-sanitize-address-use-after-scope)
  endif()
  set(kernel_objects ${kernel_objects} $<TARGET_OBJECTS:kernels_${isa}> PARENT_SCOPE)
endfunction()

add_kernels(scalar)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # Without this, a prefetch for writing only reads. CPUs that lack the instruction ignore it.
  target_compile_options(lockstep_internal INTERFACE -mprfchw)
  add_kernels(avx2 -mavx2 -mfma -mbmi)
  if(LOCKSTEP_EMULATE_AVX512)
    target_compile_definitions(lockstep_internal INTERFACE LS_SIMD_EMULATED)
    add_kernels(avx512 -mavx2 -mfma -Wno-psabi)
  else()
    set(avx512 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mbmi -mprefer-vector-width=512)
    add_kernels(avx512 ${avx512})
    set(kernel_sources src/backend/cpu/kernels/bf16.c)
    add_kernels(native ${avx512} -mavx512bf16)
    target_compile_definitions(kernels_native PRIVATE LS_SIMD_AVX512 LS_SIMD_BF16)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_kernels(neon)
endif()
