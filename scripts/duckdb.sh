#!/usr/bin/env bash
# Installs DuckDB, which reads Parquet, in $BUILD/duckdb, where the next build finds it. Debian has
# no package of it, so it comes from conda-forge.
source "$(dirname "$0")/common.sh"

# The tests' build checks our declarations against the header, which is the oldest that we support.
# The library is newer, because 1.0 crashes on some damaged files. From 1.4 on it needs a later C++
# library than Debian 12's, and so cannot be loaded into a program that already has that one.
header=libduckdb-devel=0.10.3
library=libduckdb=1.3.0
prefix=$BUILD/duckdb
[[ $(cat "$prefix/packages.txt" 2>/dev/null) != "$header $library" ]] || exit 0

client=$(command -v micromamba || command -v mamba || command -v conda) ||
    die "installing DuckDB takes micromamba, mamba or conda; see https://mamba.readthedocs.io"
create=("$client" create --yes --override-channels --channel conda-forge --prefix)
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT

echo "Installing $header and $library in $prefix"
rm -rf "$prefix"
log=$("${create[@]}" "$staging/header" "$header" 2>&1 &&
    "${create[@]}" "$prefix" "$library" 2>&1) || die "$client failed: $log"
install -D -m 644 "$staging/header/include/duckdb.h" "$prefix/include/duckdb.h"
echo "$header $library" >"$prefix/packages.txt"
