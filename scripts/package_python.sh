#!/usr/bin/env bash
# usage: package_python.sh [wheel] [bare-root] [git]
# Uses the Python package as its users get it, outside the checkout: the wheel, the wheel in a Debian
# that has only Python, and a build from a git URL. Each must give the weights of $BUILD/lockstep.
source "$(dirname "$0")/common.sh"

adult=$(realpath "${LOCKSTEP_TEST_DATA:?must name a directory that has adult/}/adult")
outside=$(mktemp -d)
as_root=(env "PATH=$PATH:/usr/sbin")
((EUID == 0)) || as_root=(sudo)
trap '"${as_root[@]}" rm -rf --one-file-system "$outside"' EXIT
unset PYTHONPATH LOCKSTEP_SITE_PACKAGES LOCKSTEP_PJRT_PLUGIN

prepare_trial() (
    mkdir "$outside/trial"
    cp tests/package/test_installed.py tests/cli/workbook.py "$adult"/{train,test}.csv.gz "$outside/trial"
    cd "$outside/trial"
    echo '{"label": "income", "hidden_units": [32], "ensemble": 1, "epochs": 2}' >job.json
    "$BUILD/lockstep" train train.csv.gz --config job.json --quiet --json >report.json
    "$BUILD/lockstep" predict model test.csv.gz --quiet >scores.csv
)

# Moves into a new virtual environment.
enter_venv() {
    "$PYTHON" -m venv "$outside/$1"
    export PATH=$outside/$1/bin:$PATH
}

# try CLASS...
try() {
    unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh \
        python "$outside/trial/test_installed.py" "$@"
}

# The CPU plugin stands in for what the extras `cuda` and `tpu` bring.
add_stand_in_plugins() {
    local site plugin
    site=$(python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
    for plugin in jax_plugins/xla_cuda13/xla_cuda_plugin.so libtpu/libtpu.so; do
        mkdir -p "$site/${plugin%/*}"
        ln -s "${LOCKSTEP_PJRT:-$BUILD/pjrt}/xla_cpu_pjrt.so" "$site/$plugin"
    done
}

part_wheel() {
    enter_venv wheel
    follow docs/installing.md "make wheel"
    quietly pip install "$(echo "$BUILD"/lockstep_trainer-*.whl)[parquet]"
    add_stand_in_plugins
    try Installation WithExtras Portable
}

part_bare_root() {
    local root=$outside/root
    scripts/packages.sh bare-root
    compgen -G "$BUILD/lockstep_trainer-*.whl" >/dev/null || quietly make wheel
    enter_venv downloader
    quietly pip download --dest "$outside/trial/wheels" "$BUILD"/lockstep_trainer-*.whl
    quietly "${as_root[@]}" debootstrap --variant=minbase --include=python3-venv \
        "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" "$root"
    "${as_root[@]}" cp -r "$outside/trial" "$root"
    # shellcheck disable=SC2016
    "${as_root[@]}" unshare --mount --net bash -ec '
        ip link set lo up
        for name in dev proc sys; do mount --rbind /$name "$0/$name"; done
        exec env -i PATH=/usr/bin:/usr/sbin chroot "$0" sh -ec "$1"
    ' "$root" '
        if ldconfig -p | grep -E "lib(archive|jansson|ucp)"; then exit 1; fi
        python3 -m venv /venv
        /venv/bin/pip install --quiet --no-index /trial/wheels/*.whl
        /venv/bin/python /trial/test_installed.py Installation WithoutExtras'
}

part_git() {
    copy_as_repository "$outside/source"
    enter_venv git
    quietly pip install "lockstep-trainer[parquet] @ git+file://localhost$outside/source"
    add_stand_in_plugins
    try Installation WithExtras
}

scripts/packages.sh python test
[[ -n ${LOCKSTEP_PJRT:-} ]] || scripts/pjrt.sh
scripts/build.sh
prepare_trial
run_parts "wheel bare-root git" "$@"
