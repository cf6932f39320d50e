# Checks of an installed dlac, as its user would make them. They run in the current folder, where
# `examples` is a copy of the project's.

expect_seven() {
  "$@" | tee /dev/stderr | grep -q 'top class 7'
}

# check_commands BIN: the programs in that folder compile and run the example for both targets.
check_commands() {
  local target
  for target in nvdla c; do
    "$1/dlac" compile examples/digits/model.onnx --target $target -o out/digits_$target
    expect_seven "$1/dlac" run examples/digits/model.onnx --target $target \
      --input examples/digits/seven.png --output-dir out --keep out/kept_$target
  done
  cc -c out/digits_c/model.c -o out/model.o
  "$1/nvdla-sim" out/digits_nvdla --input out/kept_nvdla/input_0.bin --output-prefix out/raw_
  cmp out/raw_0.bin out/kept_nvdla/output_0.bin
  "$1/onnc" -mquadruple clang examples/digits/model.onnx -o out/service.c
  "$1/onni" examples/digits/model.onnx examples/digits/test_data_set_0/input_0.pb
  echo 'input: "x" input_dim: [1, 3, 4, 4] layer { type: "ReLU" bottom: "x" top: "y" }' >out/net.prototxt
  printf '\n\3net' >out/net.caffemodel
  "$1/nvdla_compiler" --prototxt out/net.prototxt --caffemodel out/net.caffemodel --cprecision fp16 -o out
  "$1/nvdla-sim" fast-math.nvdla --check
  rm -r out fast-math.nvdla
}

# check_library PREFIX: so does a project that finds the CMake package there.
check_library() {
  local target
  cmake -S examples/library -B out -G Ninja -DCMAKE_PREFIX_PATH="$1" >/dev/null
  cmake --build out >/dev/null
  for target in nvdla c; do
    expect_seven out/classify examples/digits/model.onnx $target out/digits_$target
  done
  rm -r out
}

# check_environment FOLDER: so do the commands, the package and the library of a Python environment.
check_environment() {
  local target
  check_commands "$1/bin"
  for target in nvdla c; do
    expect_seven "$1/bin/python" examples/library/classify.py examples/digits/model.onnx $target out/digits_$target
  done
  rm -r out
  check_library "$("$1/bin/python" -c 'import dlac; print(*dlac.__path__)')"
}
