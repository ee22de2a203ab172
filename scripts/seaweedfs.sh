#!/usr/bin/env bash
# Installs SeaweedFS, the S3 server of the tests and the benchmark, in $LOCKSTEP_SEAWEEDFS or else
# $BUILD/seaweedfs. Debian has no package of it, so it comes from conda-forge.
source "$(dirname "$0")/common.sh"

# 4.18 takes no second write for 15 seconds after it starts.
package=seaweedfs=4.09
prefix=${LOCKSTEP_SEAWEEDFS:-$BUILD/seaweedfs}
! compgen -G "$prefix/conda-meta/${package/=/-}*.json" >/dev/null || exit 0

client=$(command -v micromamba || command -v mamba || command -v conda) ||
    die "installing SeaweedFS takes micromamba, mamba or conda; see https://mamba.readthedocs.io"
echo "Installing $package in $prefix"
quietly "$client" create --yes --override-channels --channel conda-forge --prefix "$prefix" "$package"
