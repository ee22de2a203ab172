#!/usr/bin/env bash
# usage: packages.sh GROUP...
# Installs the Debian packages of these groups that are missing. Every list of packages is here.
source "$(dirname "$0")/common.sh"

build="build-essential cmake ninja-build pkg-config"
libraries="libjansson-dev libisal-dev libxxhash-dev librandom123-dev libfarmhash-dev libyaml-dev"
libraries+=" libzstd-dev libutf8proc-dev libarchive-dev libexpat1-dev"
# The cross build goes without these, which keeps that case compiling.
optional="libhwloc-dev libucx-dev libonnx-dev libprotobuf-c-dev protobuf-c-compiler"
optional+=" libevent-dev libssl-dev libsimdjson-dev libcurl4-openssl-dev"
declare -A groups=(
    [build]="$build $libraries $optional"
    [demo]="$build $libraries $optional dataset-fashion-mnist"
    [test]="$build $libraries $optional dataset-fashion-mnist libcmocka-dev python3 python3-dev python3-numpy iproute2 openmpi-bin groff-base chromium openssl curl util-linux"
    # For the tests that compare with PyTorch, which skip without it.
    [torch]="python3-torch"
    [bench]="python3 util-linux iproute2 time"
    [http-load]="wrk util-linux python3-venv"
    [bench-all-reduce]="$build $libraries $optional libopenmpi-dev openmpi-bin"
    [bench-kernels]="$build $libraries libdnnl-dev"
    [gpu-check]="patchelf python3-venv git"
    [gpu-check-proof]="busybox-static"
    [package]="$build $libraries $optional dpkg-dev file git"
    [python]="$build $libraries $optional python3-dev python3-venv git"
    [wheel]="libbz2-dev liblzma-dev nettle-dev zlib1g-dev"
    [bare-root]="debootstrap"
    # What the command loads at run time, which its package therefore does not bring to the image.
    [image]="libucx0 libcurl4 ca-certificates"
    [image-replay]="curl openssl iproute2"
    [slurm]="libmunge2 libhwloc15 libnuma1 liblz4-1 libpam0g libgcrypt20 iproute2 util-linux hostname python3"
    # Never installed, as that would start their daemons: slurm.sh unpacks them.
    [slurm-unpacked]="slurmctld slurmd slurm-client slurm-wlm-basic-plugins munge"
    [fuzz]="clang libclang-rt-dev util-linux"
    [pypi]="python3-venv util-linux"
    [format]="clang-format python3-venv"
    [lint]="clang-format clang-tidy shellcheck python3-venv libopenmpi-dev libdnnl-dev"
    [emulate]="libsimde-dev qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross"
    # Never installed: sysroot.sh unpacks the arm64 builds of these.
    [sysroot]="$libraries libcmocka-dev libjansson4 libisal2 libxxhash0 libfarmhash0 libyaml-0-2 libzstd1 libutf8proc2 libexpat1 libcmocka0"
)

list_only=false
if [[ ${1:-} == --list ]]; then
    list_only=true
    shift
fi
(($#)) || die "name one or more of: ${!groups[*]}"
names=""
for group; do
    names+=" ${groups[$group]:?is not a group of packages}"
done
mapfile -t wanted < <(xargs -n 1 <<<"$names" | sort -u)

if $list_only; then
    printf '%s\n' "${wanted[@]}"
    exit
fi
if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This system has no apt. Going on, assuming its equivalents of: ${wanted[*]}"
    exit
fi

missing=()
for package in "${wanted[@]}"; do
    state=$(dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null || true)
    grep -qx installed <<<"$state" || missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Installing missing packages: ${missing[*]}"
as_root=(env DEBIAN_FRONTEND=noninteractive)
if ((EUID != 0)); then
    command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo "${as_root[@]}")
fi
# One unreachable source fails the update, though the packages may well come from another.
"${as_root[@]}" apt-get update -qq || echo "apt-get update failed; trying to install anyway" >&2
"${as_root[@]}" apt-get install -qq --yes --no-install-recommends "${missing[@]}"
