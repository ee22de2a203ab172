#!/usr/bin/env bash
# usage: gpu_check.sh [pack] [prove]
# Packs $BUILD/gpu-check.pyz, which tests and times a GPU on a machine that has only its driver and
# Python with JAX and PyTorch. The proof runs it on the CPU plugin, in roots that have little else.
source "$(dirname "$0")/common.sh"

archive=$BUILD/gpu-check.pyz
work=$BUILD/gpu-check
[[ $(uname -m) == x86_64 ]] || die "the archive is for x86-64, and must be packed there"

# Prints the paths of the shared libraries that these files need.
libraries_of() {
    ldd "$@" | awk '$2 == "=>" { print $3 }' | sort -u
}

# copy_glibc DIR
copy_glibc() {
    local name
    for name in ld-linux-x86-64.so.2 libc.so.6 libm.so.6 libdl.so.2 libpthread.so.0 librt.so.1 \
        libutil.so.1 libresolv.so.2 libstdc++.so.6 libgcc_s.so.1; do
        install -D "$(cc -print-file-name=$name)" "$1/$name"
    done
}

part_pack() {
    local tree=$work/archive programs ucx library source
    scripts/packages.sh test gpu-check
    [[ -n ${LOCKSTEP_PJRT:-} ]] || scripts/pjrt.sh
    programs=(lockstep bench_gpu_train tests/test_pjrt_agreement tests/libshim_plugin.so)
    for source in tests/conformance/test_*.c; do
        source=${source##*/test_}
        programs+=("tests/test_conformance_${source%.c}")
    done
    configure "$BUILD" -DLOCKSTEP_{ACCELERATORS,NETWORK,BUILD_TESTS}=ON -DPYTHON="$PYTHON"
    local targets=("${programs[@]##*/}")
    compile "$BUILD" --target "${targets[@]/libshim_plugin.so/shim_plugin}" one_gpu

    rm -rf "$tree"
    mkdir -p "$tree"/{build,lib}
    (cd "$BUILD" && cp --parents "${programs[@]}" "$tree/build")
    cp --parents bench/{gpu_*,peers,running}.py tests/cli/*.py "$tree"
    cp scripts/gpu_unpack.py "$tree/__main__.py"
    echo "$("$BUILD/lockstep" --version), commit $(git describe --always --dirty || echo unknown)" \
        >"$tree/version.txt"
    if [[ -f ${LOCKSTEP_TEST_DATA:-}/adult/train.csv.gz ]]; then
        install -D -t "$tree/data/adult" "$LOCKSTEP_TEST_DATA"/adult/{train,test}.csv.gz
    fi
    [[ -d $work/wheels/optax ]] || install_wheels "$work/wheels" optax==0.2.8 absl-py==2.5.0
    cp -r "$work/wheels" "$tree"

    copy_glibc "$tree/glibc"
    getconf GNU_LIBC_VERSION >"$tree/glibc/version.txt"
    cp "$(command -v patchelf)" "$tree/glibc"
    ucx=$(cc -print-file-name=libucp.so.0) # loaded at run time
    for library in "$ucx" $(libraries_of "$ucx" "${programs[@]/#/$BUILD/}"); do
        [[ -e $tree/glibc/${library##*/} ]] || cp "$library" "$tree/lib"
    done

    "$PYTHON" -m zipapp --compress --output "$archive" "$tree"
    local size
    size=$(stat -c %s "$archive")
    ((size < 40 << 20)) || die "$archive has $size bytes, which is over 40 MiB"
    echo "Packed $archive ($((size >> 20)) MiB). On the machine, run: python3 gpu-check.pyz"
}

# run_with_glibc LIBRARIES ARGUMENT...
# Runs the archive with no network, in a root that has only those libraries, BusyBox, the peers'
# Python without optax, and the CPU plugin where pip would put CUDA's.
run_with_glibc() {
    local libraries=$1 root=$work/root python peers plugins
    shift
    python=$(cd bench && "$PYTHON" -B -c 'import running; print(running.python_of("torch"))')
    peers=$(realpath "${python%/bin/python}")
    plugins=$root/site/jax_plugins/xla_cuda13
    rm -rf "$root"
    mkdir -p "$root"/{bin,dev,proc,sys,tmp,etc,usr,lib64,peers} "$plugins"
    echo "127.0.0.1 localhost" >"$root/etc/hosts"
    ln -s lib64 "$root/lib"
    ln -s ../lib64 "$root/usr/lib64"
    cp "$(command -v busybox)" "$root/bin"
    ln -s busybox "$root/bin/sh"
    ln -s busybox "$root/bin/unshare"
    cp "$archive" "$root"
    cp "$BUILD/tests/libone_gpu.so" "$plugins/xla_cuda_plugin.so"
    touch "$plugins/xla_cpu_pjrt.so"
    # There is no compiler for PyTorch. XLA's flags are those of tests/CMakeLists.txt.
    local settings=(PATH=/bin PYTHONPATH=/site HOME=/tmp TORCHDYNAMO_DISABLE=1
        "XLA_FLAGS=--xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false")
    # shellcheck disable=SC2016
    root=$root peers=$peers libraries=$libraries plugins=$plugins \
        cpu_plugin=${LOCKSTEP_PJRT:-$BUILD/pjrt}/xla_cpu_pjrt.so PATH=$PATH:/usr/sbin:/sbin \
        unshare --map-root-user --mount --net bash -ec '
            ip link set lo up
            for name in dev proc sys; do mount --rbind /$name "$root/$name"; done
            mount --bind -o ro "$libraries" "$root/lib64"
            mount --bind -o ro "$peers" "$root/peers"
            mount --bind -o ro "$cpu_plugin" "$plugins/xla_cpu_pjrt.so"
            for optax in "$root"/peers/lib/python3.*/site-packages/optax; do
                mount -t tmpfs none "$optax"
            done
            exec env -i "${@:2:$1}" "$(command -v chroot)" "$root" /peers/bin/python "${@:$1+2}"
        ' bash ${#settings[@]} "${settings[@]}" /gpu-check.pyz --trial --results /results "$@"
}

part_prove() {
    scripts/packages.sh bench gpu-check-proof
    local old=$work/old-glibc same=$work/same-glibc status=0
    [[ -d $old/conda-meta ]] || micromamba create --quiet --yes --prefix "$old" \
        --override-channels --channel conda-forge sysroot_linux-64=2.28
    run_with_glibc "$old"/x86_64-conda-linux-gnu/sysroot/lib64 --seconds 900
    grep -q 'glibc 2.28' "$work/root/results/report.md"

    copy_glibc "$same"
    run_with_glibc "$same" threads
    # A test that outlasts its stage is ended, and the next stage still runs.
    run_with_glibc "$same" --seconds 5 tests threads >/dev/null 2>&1 || status=$?
    ((status == 1))
    grep -q '\[out of time, ' "$work/root/results/log.txt"
    grep -q '"stage": "threads"' "$work/root/results/figures.jsonl"
}

run_parts "pack prove" "$@"
