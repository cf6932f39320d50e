#!/usr/bin/env bash
# Builds the last commit as a .deb, a wheel and a CMake installation, and installs it with pip from
# its git URL. It then deletes the sources and the builds, and checks that each one still works.
# Given a folder, it leaves the packages there.
set -euo pipefail
keep=${1:+$(realpath "$1")}
project=$(realpath "$(dirname "$0")/..")
source "$project/tests/e2e/install/checks.sh"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
mkdir tmp
export TMPDIR=$scratch/tmp CCACHE_BASEDIR=$scratch CCACHE_NOHASHDIR=1
pip_build=(--quiet --no-cache-dir --config-settings=build-dir=build)

git clone --quiet "$project" source
cp -r source/examples .
cmake -S source -B source/build -G Ninja -DDLAC_BUILD_TESTS=OFF >/dev/null
cmake --build source/build >/dev/null
cmake --install source/build --prefix prefix >/dev/null
cpack --config source/build/CPackConfig.cmake -B packages >/dev/null
dpkg-deb --extract packages/dlac_*.deb deb
rm -rf source/build

for environment in from_wheel from_git; do
  python3 -m venv $environment
done
from_wheel/bin/pip wheel "${pip_build[@]}" --no-deps --wheel-dir packages ./source
from_wheel/bin/pip install --quiet packages/dlac-*.whl
from_git/bin/pip install "${pip_build[@]}" "git+file://$scratch/source"
rm -rf source tmp/*

for prefix in prefix deb/usr; do
  check_commands "$scratch/$prefix/bin"
  check_library "$scratch/$prefix"
  echo "ok: $prefix"
done
for environment in from_wheel from_git; do
  check_environment "$scratch/$environment"
  echo "ok: $environment"
done
du -h packages/dlac*
[[ -z $keep ]] || cp packages/dlac* "$keep"
