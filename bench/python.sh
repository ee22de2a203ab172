#!/usr/bin/env bash
# usage: python.sh SCRIPT [ARGUMENT...]
# Runs a benchmark that needs the Python package and its peers, which it installs first.
source "$(dirname "$0")/../scripts/common.sh"

scripts/packages.sh test pypi
peers=${LOCKSTEP_PEERS:-$BUILD/python-peers}
install_venv "$peers" bench/python-requirements.txt
configure "$BUILD" -DLOCKSTEP_PYTHON=ON
compile "$BUILD" --target lockstep lockstep_shared lockstep_python bench_serve
PYTHONPATH=$BUILD/python exec "$peers/bin/python" -B "$@" --build "$BUILD"
