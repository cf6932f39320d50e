"""LSTM, GRU, RNN and lookups on the engines. The reference is held to ONNX Runtime in tests/e2e/frontend."""

import json

import numpy as np
import pytest
from cases import SMALL, calibrate, noise, outputs, save
from onnx import helper

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
WIDTH, HIDDEN = 10, 12


def save_rnn(folder, op, steps=4, batch=2, states=False, lengths=None, symbolic=False, **attributes):
    ways, rows = 1 + (attributes.get("direction") == "bidirectional"), GATES[op] * HIDDEN
    batch_first = attributes.get("layout")
    inputs = {"x": noise(batch, steps, WIDTH) if batch_first else noise(steps, batch, WIDTH)}
    constants = {
        "w": noise(ways, rows, WIDTH, deviation=0.3),
        "r": noise(ways, rows, HIDDEN, deviation=0.3),
        "b": noise(ways, 2 * rows, deviation=0.3),
    }
    if lengths:
        constants["lengths"] = np.int32(lengths)
    operands, finals = ["x", "w", "r", "b", "lengths" if lengths else ""], ["h", "c"][: 1 + (op == "LSTM")]
    for seed, name in enumerate(finals if states else []):
        inputs[name + "0"] = noise(*((batch, ways) if batch_first else (ways, batch)), HIDDEN, seed=seed)
        operands.append(name + "0")
    if states and op == "LSTM":
        constants["peepholes"] = noise(ways, 3 * HIDDEN, deviation=0.5)
        operands.append("peepholes")
    node = helper.make_node(op, operands, ["y", *finals], "cell", hidden_size=HIDDEN, **attributes)
    save(folder, [node], inputs, constants, node.output, symbolic)


def save_lookup(folder, table, tokens, axis=0):
    nodes = [
        helper.make_node("Transpose", ["tokens"], ["steps"]),
        helper.make_node("Gather", ["table", "steps"], ["y"], "embed", axis=axis),
    ]
    save(folder, nodes, {"tokens": tokens}, {"table": table}, ["y"])


def largest_error(dlac, folder, *options):
    pairs = zip(outputs(dlac, folder, "got", *options), outputs(dlac, folder, "right", "-t", "reference"), strict=True)
    return max(np.linalg.norm(got - right) / np.linalg.norm(right) for got, right in pairs)


@pytest.mark.parametrize(
    ("op", "options"),
    [
        ("LSTM", {"batch": 1}),
        ("LSTM", {"direction": "bidirectional", "states": True, "clip": 1.5}),
        ("LSTM", {"direction": "reverse", "lengths": [4, 4], "input_forget": 1}),
        ("GRU", {"states": True, "layout": 1}),
        ("GRU", {"direction": "bidirectional", "linear_before_reset": 1}),
        ("GRU", {"lengths": [4, 2], "direction": "bidirectional"}),
        ("RNN", {"activations": ["Relu"], "steps": 1}),
    ],
)
def test_cells_run_in_both_precisions(dlac, tmp_path, op, options):
    save_rnn(tmp_path, op, **options)
    calibrate(dlac)
    assert largest_error(dlac, tmp_path) < 2e-3
    assert largest_error(dlac, tmp_path, *SMALL) < 0.04


def test_one_table_serves_any_length_and_the_fallback(dlac, tmp_path):
    save_rnn(tmp_path, "GRU", steps=20, symbolic=True, direction="bidirectional")
    calibrate(dlac)
    assert len(json.loads((tmp_path / "table.json").read_text())["ranges"]) < 100
    for steps in (3, 25):
        save_rnn(tmp_path, "GRU", steps=steps, symbolic=True, direction="bidirectional")
        assert largest_error(dlac, tmp_path, *SMALL) < 0.05
    assert largest_error(dlac, tmp_path, *SMALL, "--fallback", "c") < 0.03


@pytest.mark.parametrize("options", [(), SMALL])
def test_the_steps_share_their_weights(dlac, tmp_path, options):
    sizes = []
    for steps in (3, 12):
        save_rnn(tmp_path, "LSTM", steps=steps)
        if not sizes:
            calibrate(dlac)
        sizes.append(int(dlac("bench", "model.onnx", *options).split("constants: ")[1].split()[0]))
    assert sizes[0] == sizes[1]


def test_a_sequence_too_long_to_unroll_is_refused(dlac, tmp_path):
    save_rnn(tmp_path, "LSTM", steps=10_000)
    assert "LSTM 'cell': its 10000 steps would unroll to" in dlac("compile", "model.onnx", "-o", "out", status=2)


@pytest.mark.parametrize(("shape", "axis"), [((2048, 5), 0), ((3, 37, 2), 1)])
def test_a_lookup_gives_each_row_exactly(dlac, tmp_path, shape, axis):
    table, rows = np.float32(np.float16(noise(*shape))), shape[axis]
    tokens = np.int64([[0, 1, rows - 1], [-1, -rows, rows // 2]])
    save_lookup(tmp_path, table, tokens, axis)
    np.testing.assert_array_equal(outputs(dlac, tmp_path, "got")[0], np.take(table, tokens.T, axis))


def test_a_table_with_more_rows_than_fp16_counts_is_refused(dlac, tmp_path):
    save_lookup(tmp_path, noise(2049, 2), np.int64([[1, 2]]))
    assert "Gather 'embed': its table has 2049 rows" in dlac("compile", "model.onnx", "-o", "out", status=2)
