#!/bin/sh
# Builds the digits network for nv_small, beside an RV32 core and beside a Cortex-A53.
# Usage: build.sh DLAC FOLDER. CPPFLAGS can set the addresses that board.c names.
set -eu
here=$(dirname "$0")
dlac=${1:?the path of dlac}
out=${2:?a folder for the output}
model=$here/../digits/model.onnx

"$dlac" calibrate "$model" --data "$here/../digits/test_data_set_0" -o "$out/ranges.json"
"$dlac" compile "$model" --config nv_small --calibration "$out/ranges.json" --runtime baremetal -o "$out"

# build NAME TOOL_PREFIX FLAGS
build() {
  flags="-std=c99 -Os -ffreestanding -Wall -Wextra -Werror $3"
  make -s -C "$out" -f dlac.mk libmodel.a CC="$2gcc" AR="$2ar" CFLAGS="$flags"
  mv "$out/libmodel.a" "$out/lib$1.a"
  "$2gcc" $flags ${CPPFLAGS:-} -nostdlib -static -T "$here/board.ld" -I "$out" \
    -Wl,--gc-sections,--build-id=none,--no-warn-rwx-segments \
    "$here/start.S" "$here/main.c" "$here/board.c" "$out/lib$1.a" -lgcc -o "$out/$1.elf"
  "$2size" "$out/$1.elf"
}

build rv32 riscv64-unknown-elf- '-march=rv32imac -mabi=ilp32'
# Until the MMU is on, memory takes no unaligned access.
build cortex-a53 aarch64-linux-gnu- '-mcpu=cortex-a53 -mstrict-align -fno-pie -fno-stack-protector'
