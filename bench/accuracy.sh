#!/usr/bin/env bash
# usage: accuracy.sh [ARGUMENT...]
# Fetches what accuracy.py needs, and runs it. R's packages are only unpacked, for their tables.
source "$(dirname "$0")/../scripts/common.sh"

scripts/packages.sh pypi
install_venv "$BUILD/accuracy/venv" bench/accuracy-requirements.txt
if [[ ! -d $BUILD/accuracy/tables ]]; then
    (
        cd "$BUILD/accuracy"
        apt-get -qq download r-cran-mlbench r-cran-kernlab
        for archive in *.deb; do
            dpkg-deb --extract "$archive" unpacked
        done
        mv unpacked tables
    )
fi
exec "$BUILD/accuracy/venv/bin/python" bench/accuracy.py --lockstep "$BUILD/lockstep" \
    --packages "$BUILD/accuracy/tables" "$@"
