#!/usr/bin/env bash
# usage: emulate.sh [neon] [avx512] [same-bits]
# Tests every instruction set on any x86-64 machine with AVX2, whatever else it has.
source "$(dirname "$0")/common.sh"

build_neon() {
    scripts/sysroot.sh "$BUILD/sysroot"
    local TARGETS="lockstep tests_base tests_settings tests_graph tests_backend"
    build_with_tests "$BUILD/neon" --toolchain "$PWD/cmake/aarch64-linux-gnu.cmake" \
        -DLOCKSTEP_SYSROOT="$BUILD/sysroot" -DLOCKSTEP_WERROR=ON
}

# QEMU has no AVX-512, so these kernels go through SIMDe.
build_avx512() {
    local TARGETS="lockstep tests_backend"
    build_with_tests "$BUILD/avx512" -DLOCKSTEP_EMULATE_AVX512=ON
}

part_neon() {
    build_neon
    run_tests "$BUILD/neon" --tests-regex '^(base|settings|graph|backend)/'
}

part_avx512() {
    build_avx512
    run_tests "$BUILD/avx512" --tests-regex '^backend/'
}

# The two x86 entries check that the program picks its kernels by the CPU that it finds.
part_same_bits() {
    build_with_tests "$BUILD"
    build_neon
    build_avx512
    local others=(
        "neon=qemu-aarch64 -L /usr/aarch64-linux-gnu $BUILD/neon/lockstep"
        "avx512=$BUILD/avx512/lockstep"
        "avx2=qemu-x86_64 -cpu max $BUILD/lockstep"
        "scalar=qemu-x86_64 -cpu Nehalem $BUILD/lockstep"
    )
    LOCKSTEP_OTHER_BUILDS=$(IFS=';' && echo "${others[*]}")
    export LOCKSTEP_OTHER_BUILDS LOCKSTEP_NO_SKIP=1
    run_tests "$BUILD" --tests-regex '^cli/(same_bits|hosts)$'
}

[[ $(uname -m) == x86_64 ]] || die "emulation is set up for x86-64 machines only"
scripts/packages.sh test emulate
run_parts "neon avx512 same-bits" "$@"
