#!/usr/bin/env bash
# Builds everything and runs the tests. Those that need outside data take its folder as the
# argument, and are listed as skipped without it.
set -euo pipefail
shared=${1:+$(realpath "$1")}
cd "$(dirname "$0")/.."

scripts/install-packages.sh build test
# Debian has no ONNX Runtime.
peer=build/onnxruntime
/usr/bin/python3 -m venv $peer
$peer/bin/pip install --quiet --no-compile --requirement scripts/packages/test-python.txt
# Debian's Python is the one that sees the packages just installed.
cmake --preset default -DDLAC_SHARED_DIR="$shared" -DPython3_EXECUTABLE=/usr/bin/python3 \
  -DDLAC_ONNXRUNTIME_PYTHON="$PWD/$peer/bin/python"
cmake --build --preset default
ctest --preset default --parallel "$(nproc)"
