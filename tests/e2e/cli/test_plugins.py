"""Runs the programs of examples/custom_operator and examples/accelerator."""

import subprocess

import numpy as np
from mixed_models import error_of, save_two_layers, save_with_softmax, softmax
from onnx import helper

MAIN = """#include "model.h"
#include <stdio.h>
static _Alignas(64) char weights[MODEL_WEIGHT_BYTES], arena[MODEL_ARENA_BYTES];
static _Alignas(64) char x[MODEL_INPUT_0_BYTES], y[MODEL_OUTPUT_0_BYTES];
int main(void) {
  return !fread(weights, sizeof weights, 1, fopen("out/model.weights", "rb")) ||
         !fread(x, sizeof x, 1, fopen("x.bin", "rb")) ||
         model_run(weights, arena, (const void *[]){x}, (void *[]){y}) || !fwrite(y, sizeof y, 1, stdout);
}
"""


def output_without_dlac(folder):
    (folder / "main.c").write_text(MAIN)
    subprocess.run(["cc", "-O1", "-Iout", "main.c", "out/model.c", "-lm"], cwd=folder, check=True)
    return np.frombuffer(subprocess.check_output(["./a.out"], cwd=folder), np.float32)


def snake(inputs=("a",)):
    return helper.make_node("Snake", inputs, ["b"], "middle", domain="com.example", alpha=0.5)


def test_a_custom_operator_is_compiled_into_the_model(dlac, tmp_path):
    save_two_layers(tmp_path, snake())
    assert "plug-in" in dlac("compile", "model.onnx", "--target", "c", "-o", "out", status=2)
    assert "PASS" in dlac("model.onnx", "c", "out", program="custom_operator")
    assert error_of(output_without_dlac(tmp_path), lambda a: a + np.sin(a / 2) ** 2 * 2) < 1e-4


def test_a_custom_operator_runs_between_two_loadables(dlac, tmp_path):
    save_two_layers(tmp_path, snake())
    assert "Snake 'middle' -> 'b'" in dlac("model.onnx", "nvdla", "out", program="custom_operator")
    assert len(list(tmp_path.glob("out/*.nvdla"))) == 2


def test_a_plugins_refusal_names_the_node(dlac, tmp_path):
    save_two_layers(tmp_path, snake(["a", "a"]))
    printed = dlac("model.onnx", "c", "out", program="custom_operator", status=2)
    assert "Snake 'middle': it takes one float tensor" in printed


def test_an_accelerator_gets_the_nodes_that_it_claims(dlac, tmp_path):
    save_with_softmax(tmp_path)
    assert "PASS" in dlac("model.onnx", "out", program="accelerator")
    source = (tmp_path / "out/model.c").read_text()
    assert (source.count("  unit_dense("), source.count("  unit_relu("), source.count("void unit_relu")) == (2, 1, 1)
    assert error_of(output_without_dlac(tmp_path), softmax) < 1e-4
