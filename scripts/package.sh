#!/usr/bin/env bash
# usage: package.sh [prefix] [fetch] [deb]
# Trains with lockstep as its users get it, outside the checkout. `deb` installs the package on this
# machine, and then removes it.
source "$(dirname "$0")/common.sh"

outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT

# Moves to a new directory that has a stranger's project.
go_outside() {
    mkdir "$outside/$1"
    cp tests/package/CMakeLists.txt examples/train_and_predict.c "$outside/$1"
    cd "$outside/$1"
}

# train_with_cmake [CMAKE_OPTION...]
train_with_cmake() {
    quietly cmake -S . -B tree -G Ninja "$@"
    quietly cmake --build tree --parallel "$JOBS" --target with_lockstep with_static
    quietly tree/with_lockstep shared-model
    quietly tree/with_static static-model
    cmp <(cat shared-model/checkpoint-*) <(cat static-model/checkpoint-*)
}

train_with_pkg_config() {
    local flags
    read -ra flags < <(pkg-config --cflags --libs lockstep)
    quietly cc train_and_predict.c "${flags[@]}" -o by-hand
    LD_LIBRARY_PATH=$(pkg-config --variable libdir lockstep) quietly ./by-hand model-by-hand
    read -ra flags < <(pkg-config --static --cflags --libs lockstep)
    quietly cc train_and_predict.c "${flags[@]/-llockstep/-l:liblockstep.a}" -o by-hand
    quietly ./by-hand static-model-by-hand
}

# train_with_command PROGRAM
train_with_command() {
    seq 200 | awk 'BEGIN { print "x,y" } { print $1 "," ($1 > 100) }' >rows.csv
    quietly "$1" train rows.csv --label y --model-dir model --epochs 2
    [[ $("$1" predict model rows.csv | wc -l) == 201 ]]
}

part_prefix() {
    HOME=$outside follow docs/installing.md "cmake --install"
    go_outside prefix
    mv ../.local moved
    [[ -s moved/share/man/man1/lockstep.1 ]]
    train_with_cmake -DCMAKE_PREFIX_PATH="$PWD/moved"
    PKG_CONFIG_PATH=$(dirname "$(find "$PWD/moved" -name lockstep.pc)") train_with_pkg_config
    train_with_command moved/bin/lockstep
}

part_fetch() {
    local source=$outside/source
    copy_as_repository "$source"
    go_outside fetch
    train_with_cmake -DGIT_URL="file://$source" -DGIT_TAG=main
}

part_deb() {
    # A removed package keeps a record, which lists no files.
    if dpkg-query --listfiles lockstep 2>/dev/null | grep -x /usr/bin/lockstep >/dev/null; then
        die "lockstep is installed already; remove it first"
    fi
    local as_root=(env)
    ((EUID == 0)) || as_root=(sudo)
    rm -f "$BUILD"/lockstep_*.deb
    quietly make deb
    go_outside deb
    cp "$BUILD"/lockstep_*.deb .
    # shellcheck disable=SC2064 # the array is gone by then
    trap "${as_root[*]} dpkg --purge lockstep >/dev/null" EXIT
    quietly "${as_root[@]}" apt install ./lockstep_*.deb
    train_with_cmake
    train_with_pkg_config
    train_with_command /usr/bin/lockstep
    dpkg-deb --contents lockstep_*.deb | grep -c 'man1/lockstep.1\|completions/lockstep' | grep -qx 2
}

scripts/packages.sh package
scripts/build.sh
run_parts "prefix fetch deb" "$@"
