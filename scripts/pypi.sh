#!/usr/bin/env bash
# Installs the packages from PyPI that some tests use, in the venv $LOCKSTEP_PYPI, or else
# $BUILD/pypi. Without them those tests are skipped.
source "$(dirname "$0")/common.sh"

scripts/packages.sh pypi
install_venv "${LOCKSTEP_PYPI:-$BUILD/pypi}" scripts/test-requirements.txt
