#!/usr/bin/env bash
# usage: http.sh [ARGUMENT...]
# Times the server against FastAPI and ONNX Runtime, which it installs first.
source "$(dirname "$0")/../scripts/common.sh"

scripts/packages.sh http-load
peers=${LOCKSTEP_HTTP_PEERS:-$BUILD/http-peers}
install_venv "$peers" bench/http-requirements.txt
exec "$PYTHON" -B bench/serve_http.py --lockstep "$BUILD/lockstep" --python "$peers/bin/python" "$@"
