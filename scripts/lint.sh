#!/usr/bin/env bash
# usage: lint.sh [format] [tidy] [python] [shell] [werror]
source "$(dirname "$0")/common.sh"

part_format() {
    c_files | xargs clang-format --dry-run --Werror
}

part_tidy() {
    configure "$BUILD/tidy" -DLOCKSTEP_BUILD_TESTS=ON -DPYTHON="$PYTHON"
    "$PYTHON" scripts/tidy.py "$BUILD/tidy" "$JOBS"
}

part_python() {
    install_python_tools
    local status=0
    ruff check . || status=1
    ruff format --diff . || status=1
    mypy || status=1
    return $status
}

part_shell() {
    shellcheck --external-sources --source-path=scripts .ci/run scripts/*.sh bench/*.sh
}

part_werror() {
    build_with_tests "$BUILD/werror" -DLOCKSTEP_WERROR=ON
}

scripts/packages.sh test lint
run_parts "format tidy python shell werror" "$@"
