#!/usr/bin/env bash
# usage: retrieval.sh speed | quality RATINGS
# Installs what retrieval.py needs, and runs it.
source "$(dirname "$0")/../scripts/common.sh"

scripts/packages.sh pypi
install_venv "$BUILD/retrieval/venv" bench/retrieval-requirements.txt
exec "$BUILD/retrieval/venv/bin/python" bench/retrieval.py "$BUILD/lockstep" "$@"
