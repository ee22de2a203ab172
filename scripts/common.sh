# shellcheck shell=bash
# Sourced by the other scripts. Moves to the repository's root, and makes BUILD absolute.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

BUILD=$(realpath -m "${BUILD:-build}")
export BUILD
JOBS=${JOBS:-$(nproc)}

# The system's Python sees Debian's packages, which one that is earlier on PATH may not.
PYTHON=/usr/bin/python3
[[ -x $PYTHON || -f /etc/debian_version ]] || PYTHON=$(command -v python3 || echo python3)

die() {
    echo "$0: $*" >&2
    exit 1
}

quietly() {
    local log
    log=$("$@" 2>&1) || die "'$*' failed: $log"
}

# follow PAGE TEXT
# Runs the manual's block of commands that holds TEXT, from the repository's root.
follow() {
    local block
    block=$(awk -v RS='```' -v text="$2" '/^sh\n/ && index($0, text) { print substr($0, 4) }' "$1")
    [[ -n $block ]] || die "$1 has no commands with '$2'"
    # shellcheck disable=SC2016 # the block's shell expands it
    quietly bash -euc "$(sed -E 's|\bbuild([ /])|"$BUILD"\1|' <<<"$block")"
}

# copy_as_repository DIR
# Of the sources as they are now, committed or not.
copy_as_repository() {
    mkdir "$1"
    cp -r .gitignore CMakeLists.txt LICENSE README.md bench cli cmake examples include loopback \
        pyproject.toml python serve src testing "$1"
    quietly git -C "$1" init --initial-branch main
    quietly git -C "$1" add .
    quietly git -C "$1" -c user.name=lockstep -c user.email= commit --message "A copy"
}

# configure DIR [CMAKE_OPTION...]
configure() {
    local tree=$1 log
    shift
    # A tree that was set up by hand keeps its generator.
    [[ -f $tree/CMakeCache.txt ]] || set -- -G Ninja "$@"
    set -- -DLOCKSTEP_DUCKDB="${LOCKSTEP_DUCKDB:-$BUILD/duckdb}" \
        -DLOCKSTEP_PJRT="${LOCKSTEP_PJRT:-$BUILD/pjrt}" "$@"
    log=$(cmake -S . -B "$tree" --no-warn-unused-cli "$@") || die "cmake failed: $log"
    sed -n 's/^-- lockstep: /  /p' <<<"$log"
}

# [TARGETS="TARGET..."] build_with_tests DIR [CMAKE_OPTION...]
build_with_tests() {
    configure "$@" -DLOCKSTEP_BUILD_TESTS=ON -DPYTHON="$PYTHON"
    local targets
    read -ra targets <<<"${TARGETS:-all}"
    compile "$1" --target "${targets[@]}"
}

# compile DIR [BUILD_OPTION...]
compile() {
    echo "Building in ${1#"$PWD"/}"
    if [[ -t 1 ]]; then
        cmake --build "$@" --parallel "$JOBS"
    else # a log needs the warnings, but not a line for each file
        cmake --build "$@" --parallel "$JOBS" | sed -E '/^\[[0-9]+\/[0-9]+\] /d'
    fi
}

# run_tests DIR [CTEST_OPTION...]
run_tests() {
    local tree=$1 status=0
    shift
    rm -f "$tree/results.xml"
    # One more than the cores, as the tests of clusters and timeouts mostly wait.
    ctest --test-dir "$tree" --parallel $((JOBS + 1)) --output-on-failure --no-tests=error \
        --test-output-size-passed 65536 --output-junit "$tree/results.xml" "$@" || status=1
    "$PYTHON" scripts/count_tests.py "$tree/results.xml" || status=1
    return $status
}

c_files() {
    find bench cli examples include loopback python serve src testing tests \
        -name '*.[ch]' -o -name '*.cpp' | sort
}

# install_venv DIR REQUIREMENTS
install_venv() {
    cmp -s "$2" "$1/requirements.txt" && return
    echo "Installing the packages of $2 in $1"
    "$PYTHON" -m venv "$1"
    "$1/bin/pip" install --quiet --disable-pip-version-check -r "$2"
    cp "$2" "$1/requirements.txt"
}

# install_wheels DIR PACKAGE...
# Only for their files, so without dependencies. The x86-64 build serves anywhere for a header.
install_wheels() {
    scripts/packages.sh pypi
    local tools
    tools=$(mktemp -d)
    "$PYTHON" -m venv "$tools"
    "$tools/bin/pip" install --quiet --disable-pip-version-check --no-deps --only-binary :all: \
        --platform manylinux_2_27_x86_64 --platform manylinux_2_31_x86_64 \
        --platform manylinux2010_x86_64 --target "$@"
    rm -rf "$tools"
}

# Debian 12 has no ruff, and other versions of either tool would judge the code differently.
install_python_tools() {
    local tools=$BUILD/tools
    install_venv "$tools" scripts/requirements.txt
    export PATH=$tools/bin:$PATH RUFF_CACHE_DIR=$tools/ruff-cache MYPY_CACHE_DIR=$tools/mypy-cache
}

# run_parts "PART..." [CHOSEN...]
# Runs the function part_NAME for each chosen part, or for all. A failure stops only its own part.
run_parts() {
    local known=$1 part status=0
    shift
    local chosen=("$@")
    (($#)) || read -ra chosen <<<"$known"
    for part in "${chosen[@]}"; do
        [[ " $known " == *" $part "* ]] || die "'$part' is not one of: $known"
    done
    for part in "${chosen[@]}"; do
        echo "--- $(basename "$0" .sh) $part"
        attempt "part_${part//-/_}"
        ((attempt_status == 0)) || status=1
    done
    return $status
}

# attempt COMMAND...
# Leaves the exit status in attempt_status, since `if` or `||` would turn off `set -e` in a function.
# In a run of stages.sh, a command that ran no tests, or failed outside them, counts as one test.
attempt() {
    local tally=${LOCKSTEP_TALLY:-/dev/null} before added
    before=$(wc -l <"$tally")
    set +e
    (
        set -e
        "$@"
    )
    attempt_status=$?
    set -e
    added=$(tail -n +$((before + 1)) "$tally")
    if ((attempt_status != 0)); then
        echo "FAILED: ${*#part_}" >&2
        grep -Eq '^[0-9]+ [1-9]' <<<"$added" || echo "0 1 0" >>"$tally"
    elif [[ -z $added ]]; then
        echo "1 0 0" >>"$tally"
    fi
}
