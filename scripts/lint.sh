#!/usr/bin/env bash
# Checks the format and the lint rules of all code. It needs a finished build in build/.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/install-packages.sh lint
tools=build/lint-tools
/usr/bin/python3 -m venv $tools
$tools/bin/pip install --quiet --requirement scripts/packages/lint-python.txt

git ls-files -z '*.c' '*.cpp' '*.h' '*.inc' | xargs -0 clang-format-14 --dry-run --Werror
$tools/bin/ruff check .
$tools/bin/ruff format --check .
# A folder at a time, because scripts in different folders may share a name.
for folder in $(git ls-files '*.py' '*.pyi' ':!tests' | cut -d/ -f1 | sort -u); do
  $tools/bin/mypy --cache-dir=build/mypy "$folder"
done

# Clang cannot read LLVM 14's JSON.h as C++20, so it gets LLVM 15's headers. It parses a template where
# it is first used, which spares the checks most of the standard library.
tidy() {
  xargs -n 1 -P "$(nproc)" clang-tidy-14 -p build --quiet --extra-arg-before=-isystem/usr/lib/llvm-15/include \
    --extra-arg=-fdelayed-template-parsing "$@" 2> >(grep -v ' generated\.$' >&2)
}
# What the build compiles, most of it a folder at a time, and the sources that it leaves out.
units=$(grep -oP '"file": "\K[^"]+\.(cpp|cxx)' build/compile_commands.json | grep -v "^$PWD/build/.*\.cpp$" | sort -u)
covered=$({ echo "$units"; grep '\.cxx$' <<<"$units" | xargs grep -ohP '#include "\K[^"]+'; } | sort -u)
{ echo "$units"; git ls-files '*.cpp' | sed "s|^|$PWD/|" | sort | comm -23 - <(echo "$covered"); } |
  tidy --checks=-misc-unused-using-decls
# This check sees only the file that is compiled, not those that it includes. Such a file has no command of its own.
flags=(-I"$PWD" -I"$PWD/lib" -isystem"$PWD/build/lib/loadable" -DONNX_NAMESPACE=onnx -DONNX_ML=1)
git grep -lE '^\s*using [A-Za-z_:]+::\w+;' '*.cpp' |
  tidy --checks='-*,misc-unused-using-decls' "${flags[@]/#/--extra-arg=}"
