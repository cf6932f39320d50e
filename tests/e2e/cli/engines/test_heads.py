"""The decoding of detectors, whose boxes in pixels lie beside scores, wholly on the engines."""

import numpy as np
import pytest
from cases import SMALL, calibrate, noise, outputs, save
from onnx import helper

CHANNELS, SIDE, CLASSES = 8, 6, 5
CELLS = SIDE * SIDE
GRID = np.float32(np.meshgrid(range(SIDE), range(SIDE)))


class Graph:
    """Calling it adds a node, whose operands are results or constants."""

    def __init__(self):
        self.nodes, self.constants = [], {}

    def operand(self, value):
        if isinstance(value, str):
            return value
        name, array = f"c{len(self.constants)}", np.asarray(value)
        self.constants[name] = array if array.dtype.kind == "i" else np.float32(array)
        return name

    def __call__(self, op, *operands, **attributes):
        self.nodes.append(helper.make_node(op, map(self.operand, operands), [f"t{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def predict(self, count):
        return self("Conv", "x", noise(count, CHANNELS, 1, 1, deviation=0.4), noise(count))

    def part(self, x, axis, begin, end):
        return self("Slice", x, [begin], [end], [axis])


def yolo_v5(g):
    y = g("Reshape", g.predict(3 * (4 + CLASSES)), [1, 3, -1, SIDE, SIDE])
    y = g("Sigmoid", g("Transpose", y, perm=[0, 1, 3, 4, 2]))
    centre = g("Mul", g("Add", g("Mul", g.part(y, 4, 0, 2), 2.0), GRID.transpose(1, 2, 0) - 0.5), 32.0)
    size = g("Mul", g("Pow", g("Mul", g.part(y, 4, 2, 4), 2.0), 2.0), 60 + 20 * noise(3, 1, 1, 2))
    return g("Reshape", g("Concat", centre, size, g.part(y, 4, 4, 4 + CLASSES), axis=4), [1, 3 * CELLS, -1]), 2


def yolo_v8(g):
    bins = g("Transpose", g("Reshape", g.predict(64), [1, 4, 16, CELLS]), perm=[0, 2, 1, 3])
    sides = g("Reshape", g("Conv", g("Softmax", bins, axis=1), np.arange(16.0).reshape(1, 16, 1, 1)), [1, 4, CELLS])
    anchors = GRID.reshape(1, 2, CELLS) + 0.5
    low, high = g("Sub", anchors, g.part(sides, 1, 0, 2)), g("Add", anchors, g.part(sides, 1, 2, 4))
    boxes = g("Mul", g("Concat", g("Div", g("Add", low, high), 2.0), g("Sub", high, low), axis=1), 32.0)
    return g("Concat", boxes, g("Sigmoid", g("Reshape", g.predict(CLASSES), [1, -1, CELLS])), axis=1), 1


def ssd(g):
    offsets, logits = (
        g("Reshape", g("Transpose", g.predict(2 * count), perm=[0, 2, 3, 1]), [1, -1, count]) for count in (4, CLASSES)
    )
    centres, sizes = 100 + 50 * noise(2 * CELLS, 2), 60 + 20 * noise(2 * CELLS, 2, seed=1)
    centre = g("Add", g("Mul", g.part(offsets, 2, 0, 2), 0.1 * sizes), centres)
    half = g("Mul", g("Exp", g("Min", g("Mul", g.part(offsets, 2, 2, 4), 0.2), 4.0)), sizes / 2)
    return g("Concat", g("Sub", centre, half), g("Add", centre, half), g("Softmax", logits, axis=2), axis=2), 2


@pytest.mark.parametrize("head", [yolo_v5, yolo_v8, ssd])
def test_boxes_and_scores_both_keep_their_digits(dlac, tmp_path, head):
    graph = Graph()
    result, axis = head(graph)
    save(tmp_path, graph.nodes, {"x": noise(1, CHANNELS, SIDE, SIDE)}, graph.constants, [result])
    calibrate(dlac)
    (right,) = outputs(dlac, tmp_path, "right", "-t", "reference")
    for options, bound in (((), 2e-3), (SMALL, 0.03)):
        (got,) = outputs(dlac, tmp_path, "got", *options, "--keep", "kept")
        for ours, theirs in zip(np.split(got, [4], axis), np.split(right, [4], axis), strict=True):
            assert np.linalg.norm(ours - theirs) < bound * np.linalg.norm(theirs)
        assert ": emu" not in dlac("inspect", "kept/model.nvdla")


def test_a_constant_mask_that_would_drown_the_logits_is_refused_in_int8(dlac, tmp_path):
    g = Graph()
    g.constants["mask"] = np.tril(np.ones((SIDE, SIDE), bool))
    scores = g("Softmax", g("Where", "mask", g.predict(2), -1e4))
    save(tmp_path, g.nodes, {"x": noise(1, CHANNELS, SIDE, SIDE)}, g.constants, [scores])
    calibrate(dlac)
    assert "255 steps of that are too coarse" in dlac("compile", "model.onnx", *SMALL, "-o", "out", status=2)
