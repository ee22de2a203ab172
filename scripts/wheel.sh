#!/usr/bin/env bash
# Builds $BUILD/lockstep_trainer-*.whl, which has the Python package, the command and their libraries.
source "$(dirname "$0")/common.sh"

work=$BUILD/wheel

# unpack WHEEL
# Prints the directory that it fills.
unpack() {
    rm -rf "$work/unpacked"
    wheel unpack --dest "$work/unpacked" "$1" >/dev/null
    echo "$work"/unpacked/*
}

# add_ucx DIR
# UCX is loaded at run time, and finds its modules by its own name and place, so auditwheel can
# neither see nor rename it. The modules for RDMA stay out, as they need the system's drivers.
add_ucx() {
    local name
    for name in libuc{p,t,s,m}.so.0 libnuma.so.1 ucx/libuct_cma.so.0; do
        install -D "$(cc -print-file-name="$name")" "$1/$name"
        # shellcheck disable=SC2016 # the loader expands it
        patchelf --set-rpath "$([[ $name == */* ]] && echo '$ORIGIN/..' || echo '$ORIGIN')" "$1/$name"
    done
}

# add_licences TREE
# Of each library in the tree, and of what is compiled into the module.
add_licences() {
    local licences name package files=(/usr/include/{archive.h,event.h,expat.h,Random123/threefry.h,onnx/onnx.proto})
    licences=$(echo "$1"/*.dist-info)/licenses
    while read -r name; do
        files+=("*/$(sed -E 's/-[0-9a-f]{8}[.]/./' <<<"$name")") # without auditwheel's hash
    done < <(find "$1" -name 'lib*.so*' -printf '%f\n')
    dpkg-query --search "${files[@]}" | cut -d: -f1 | sort -u | while read -r package; do
        install -D -m 644 "/usr/share/doc/$package/copyright" "$licences/$package.txt"
        dpkg-query --show --showformat '${Package}: ${source:Package} ${source:Version}\n' "$package"
    done >"$licences/debian-sources.txt"
    # Debian's files refer to these for the full texts.
    grep -ohP '/usr/share/common-licenses/[\w.-]*\w' "$licences"/*.txt | sort -u |
        xargs install -D -m 644 -t "$licences/common-licenses"
    # PJRT's header has the licence that we do, and this notice.
    sed '/\*\//q' "$pjrt/include/pjrt_c_api.h" >"$licences/pjrt.txt"
}

scripts/packages.sh python wheel
[[ -n ${LOCKSTEP_PJRT:-} ]] || scripts/pjrt.sh
pjrt=${LOCKSTEP_PJRT:-$BUILD/pjrt}
install_venv "$work/tools" scripts/wheel-requirements.txt
PATH=$work/tools/bin:$PATH
rm -rf "$work"/{plain,whole,repaired} "$BUILD"/lockstep_trainer-*.whl
mkdir "$work/whole"

echo "Building in ${work#"$PWD"/}"
# hwloc would load the system's plugins, which are made for the system's copy of it.
CMAKE_BUILD_PARALLEL_LEVEL=$JOBS quietly pip wheel . --no-deps --no-build-isolation \
    --wheel-dir "$work/plain" --config-settings=build-dir="$work/tree" \
    --config-settings=cmake.define.LOCKSTEP_{{PORTABLE_WHEEL,NETWORK,ONNX,SERVER,ACCELERATORS}=ON,HWLOC=OFF,PJRT="$pjrt"}

tree=$(unpack "$work"/plain/*.whl)
add_ucx "$tree/lockstep/ucx"
quietly wheel pack --dest-dir "$work/whole" "$tree"
quietly auditwheel repair --wheel-dir "$work/repaired" "$work"/whole/*.whl
tree=$(unpack "$work"/repaired/*.whl)
add_licences "$tree"
quietly wheel pack --dest-dir "$BUILD" "$tree"
echo "Built $(realpath --relative-base . "$BUILD"/lockstep_trainer-*.whl)"
