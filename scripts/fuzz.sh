#!/usr/bin/env bash
# usage: fuzz.sh [TARGET...]
# Runs libFuzzer on each parser, for FUZZ_SECONDS. An input that breaks one is left in
# $BUILD/fuzz/found; once it is mended, keep that in tests/fuzz/inputs.
source "$(dirname "$0")/common.sh"

tree=$BUILD/fuzz
# CI must not fail by chance, so without a time each takes the same few inputs.
length=(-seed=1 -runs=1000)
[[ -z ${FUZZ_SECONDS:-} ]] || length=(-max_total_time="$FUZZ_SECONDS")

fuzz() {
    local log=$tree/$1.log scratch
    mkdir -p "$tree/corpus/$1" "$tree/found"
    scratch=$(mktemp -d -p /dev/shm)
    local status=0
    TMPDIR=$scratch LOCKSTEP_FUZZ_TARGET=$1 setarch -R "$tree/tests/fuzzer" "${length[@]}" \
        -timeout=25 -rss_limit_mb=4096 -artifact_prefix="$tree/found/$1-" \
        "$tree/corpus/$1" "tests/fuzz/inputs/$1" >"$log" 2>&1 || status=1
    rm -rf "$scratch"
    if ((status == 0)); then echo "$1: $(tail -n 1 "$log")"; else grep -v '^#[0-9]' "$log" | tail -n 40; fi
    return $status
}

scripts/packages.sh test fuzz
CC=clang CXX=clang++ configure "$tree" -DLOCKSTEP_BUILD_TESTS=ON -DPYTHON="$PYTHON" -DLOCKSTEP_PJRT= \
    -DCMAKE_C_FLAGS=-w -DLOCKSTEP_SANITIZE=fuzzer-no-link,address,undefined
compile "$tree" --target fuzzer
(($#)) || mapfile -t all < <(ls tests/fuzz/inputs)
failed=0
for target in "$@" "${all[@]}"; do
    attempt fuzz "$target"
    ((attempt_status == 0)) || failed=1
done
((failed == 0))
