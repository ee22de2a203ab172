#!/usr/bin/env bash
# Formats the C and the Python in place.
source "$(dirname "$0")/common.sh"

scripts/packages.sh format
c_files | xargs clang-format -i
install_python_tools
ruff check --quiet --select I --fix .
ruff format .
