#!/usr/bin/env bash
# Keeps the server under load for SOAK_SECONDS, ten minutes by default, while its model is replaced.
source "$(dirname "$0")/common.sh"

scripts/packages.sh http-load
scripts/build.sh
attempt "$PYTHON" -B bench/serve_soak.py --lockstep "$BUILD/lockstep" --seconds "${SOAK_SECONDS:-600}"
((attempt_status == 0))
