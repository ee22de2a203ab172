#!/usr/bin/env bash
# usage: test.sh [CTEST_OPTION...]
# Builds and runs the tests. With LOCKSTEP_NO_SKIP=1, a skipped test fails.
source "$(dirname "$0")/common.sh"

scripts/packages.sh test
build_with_tests "$BUILD"
run_tests "$BUILD" "$@"
