#!/usr/bin/env bash
# usage: build.sh [CMAKE_OPTION...]
# Builds the program, the libraries and the examples.
source "$(dirname "$0")/common.sh"

scripts/packages.sh build
configure "$BUILD" "$@"
compile "$BUILD" --target lockstep lockstep_shared lockstep_static lockstep_testing examples
