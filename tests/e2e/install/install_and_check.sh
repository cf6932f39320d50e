#!/usr/bin/env bash
# Installs a finished build, moves the installation, and uses it from there.
set -euo pipefail
source "$(dirname "$0")/checks.sh"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cmake --install "$1" --prefix installed >/dev/null
mv installed moved
cp -r moved/share/dlac/examples .
check_commands "$scratch/moved/bin"
check_library "$scratch/moved"
