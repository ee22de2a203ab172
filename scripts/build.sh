#!/usr/bin/env bash
# Builds the program, the libraries and the example.
source "$(dirname "$0")/common.sh"

scripts/packages.sh build
configure "$BUILD"
compile "$BUILD" --target lockstep lockstep_shared lockstep_testing train_and_predict
