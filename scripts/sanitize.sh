#!/usr/bin/env bash
# usage: sanitize.sh [address] [thread]
# Runs the tests under ASan with UBSan, and the threaded ones under TSan.
source "$(dirname "$0")/common.sh"

# GCC 12's sanitizers take the 16 bytes before a loaded library's thread-local block for its
# bounds, whenever the block happens to lie 16 bytes into a page, and then crash.
LEAVE_TLS_ALONE=intercept_tls_get_addr=0

part_address() {
    build_with_tests "$BUILD/address" -DLOCKSTEP_SANITIZE=address,undefined
    export ASAN_OPTIONS=$LEAVE_TLS_ALONE:${ASAN_OPTIONS:-}
    export UBSAN_OPTIONS=${UBSAN_OPTIONS:-print_stacktrace=1}
    # These spend minutes in the plugin's compiler or on large files, so they wait for `make test-full`.
    local left_out=(--exclude-regex '^pjrt/.*/estimator$|^cli/large$')
    [[ -z ${LOCKSTEP_TEST_FULL:-} ]] || left_out=()
    run_tests "$BUILD/address" "${left_out[@]}"
}

part_thread() {
    build_with_tests "$BUILD/thread" -DLOCKSTEP_SANITIZE=thread
    export TSAN_OPTIONS=$LEAVE_TLS_ALONE:suppressions=$PWD/tests/tsan.supp:${TSAN_OPTIONS:-halt_on_error=1}
    run_tests "$BUILD/thread" --label-regex threaded
}

# GCC 12's sanitizers cannot cope with the wider address randomisation of recent kernels.
if setarch -R true 2>/dev/null; then
    ctest() { setarch -R ctest "$@"; }
fi

scripts/packages.sh test
run_parts "address thread" "$@"
