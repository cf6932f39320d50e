"""Networks whose channels differ much in size, as trained ones do."""

import json

import numpy as np
import pytest
from onnx import helper, numpy_helper
from small_models import read_tensor, save_model

SMALL = ["--config", "nv_small"]


class Network:
    """Each tensor has a size for each channel, which the weights that read it take back."""

    def __init__(self):
        self.rng, self.nodes, self.sizes = np.random.default_rng(0), [], {"x": np.ones(8)}

    def add(self, op, *inputs, sizes=None, **attributes):
        name = f"{op}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        self.sizes[name] = self.sizes.get(inputs[0]) if sizes is None and inputs else sizes
        return name

    def constant(self, values):
        return self.add("Constant", value=numpy_helper.from_array(np.asarray(values, np.float32)))

    def unequal(self, count, least=0.4, most=24):
        return self.rng.permutation(np.geomspace(least, most, count))

    def weights(self, x, sizes):
        channels = len(self.sizes[x])
        return self.rng.normal(0, channels**-0.5, (len(sizes), channels)) * sizes[:, None] / self.sizes[x]

    def bias(self, sizes):
        return self.constant(self.rng.normal(0, 0.1, len(sizes)) * sizes)

    def conv(self, x, sizes):
        return self.add(
            "Conv", x, self.constant(self.weights(x, sizes)[..., None, None]), self.bias(sizes), sizes=sizes
        )

    def dense(self, x, sizes):
        product = self.add("MatMul", x, self.constant(self.weights(x, sizes).T), sizes=sizes)
        return self.add("Add", product, self.bias(sizes))

    def depthwise(self, x, sizes):
        weights = self.rng.normal(0, 1 / 3, (len(sizes), 1, 3, 3)) * (sizes / self.sizes[x])[:, None, None, None]
        return self.add(
            "Conv", x, self.constant(weights), self.bias(sizes), sizes=sizes, group=len(sizes), pads=[1] * 4
        )

    def swish(self, x, hard):
        gate = self.add("HardSigmoid", x, alpha=1 / 6) if hard else self.add("Sigmoid", x)
        return self.add("Mul", x, gate)

    def save(self, dlac, folder, y, shape):
        self.nodes.append(helper.make_node("Identity", [y], ["y"]))
        save_model(folder / "model.onnx", self.nodes, {"x": shape}, {"y": shape})
        (folder / "data").mkdir()
        samples = self.rng.uniform(-1.7, 1.7, (17, *shape)).astype(np.float32)
        np.save(folder / "data/samples.npy", samples[1:])
        np.save(folder / "x.npy", samples[0])
        dlac("calibrate", "model.onnx", "--data", "data", "-o", "table.json")


def residual(net):
    stream = net.unequal(16)
    x = net.add("Relu", net.conv("x", stream))
    branch = net.conv(net.add("Relu", net.conv(x, net.unequal(24))), stream)
    x = net.add("MaxPool", net.add("Relu", net.add("Add", x, branch)), kernel_shape=[3, 3], pads=[1] * 4)
    other = net.add("LeakyRelu", net.conv(x, net.unequal(8)))
    joined = net.add("Concat", x, other, axis=1, sizes=np.concatenate([stream, net.sizes[other]]))
    return net.conv(joined, np.ones(8)), (1, 8, 32, 32)


def perceptron(net):
    stream = net.unequal(32)
    x = net.dense("x", stream)
    x = net.add("Add", x, net.dense(net.add("Relu", net.dense(x, net.unequal(48))), stream))
    return net.dense(x, np.ones(8)), (2, 300, 8)


def inverted_residual(net, hard=False, channels=32):
    x = net.swish(net.conv("x", net.unequal(channels)), hard)
    x = net.swish(net.depthwise(x, net.sizes[x]), hard)
    squeezed = net.add("Relu", net.conv(net.add("GlobalAveragePool", x), np.ones(8)))
    gated = net.add("Mul", x, net.add("Sigmoid", net.conv(squeezed, np.ones(channels))))
    return net.conv(gated, np.ones(8)), (1, 8, 32, 32)


def hard_inverted_residual(net):
    return inverted_residual(net, hard=True)


def error_of(dlac, folder, *options):
    results = []
    for how in [["--target", "reference"], ["--calibration", "table.json", *options]]:
        dlac("run", "model.onnx", "--input", "x.npy", "--output-dir", "out", *how)
        results.append(read_tensor(folder / "out/output_0.pb"))
    return np.linalg.norm(results[1] - results[0]) / np.linalg.norm(results[0])


@pytest.mark.parametrize("build", [residual, perceptron, inverted_residual, hard_inverted_residual])
def test_small_channels_keep_their_digits_and_verify_still_sees_them(dlac, tmp_path, build):
    net = Network()
    net.save(dlac, tmp_path, *build(net))
    assert error_of(dlac, tmp_path, *SMALL) < 0.05
    rows = dlac("verify", "model.onnx", *SMALL, "--calibration", "table.json", "--input", "x.npy").splitlines()
    assert sum(row.startswith("ok") and "->" in row for row in rows) >= 6


def test_each_run_of_channels_has_a_table_at_no_further_pass(dlac, tmp_path):
    net = Network()
    net.save(dlac, tmp_path, *inverted_residual(net))
    layers = dlac("bench", "model.onnx", *SMALL, "--calibration", "table.json").splitlines()
    assert sum("table of" in layer for layer in layers) > 4
    assert sum("Conv '" in layer for layer in layers) == 5
    assert not any("Mul '" in layer and "conv" in layer for layer in layers)


def test_what_still_loses_much_runs_in_fp16_where_there_is_any(dlac, tmp_path):
    net = Network()
    net.save(dlac, tmp_path, *inverted_residual(net, channels=16))
    assert error_of(dlac, tmp_path, "--precision", "int8") < 0.05
    layers = dlac("bench", "model.onnx", "--precision", "int8", "--calibration", "table.json")
    assert "conver" in layers


def test_a_table_of_version_2_still_equalises(dlac, tmp_path):
    net = Network()
    x = net.add("Relu", net.conv("x", net.unequal(16)))
    net.save(dlac, tmp_path, net.conv(net.add("Relu", net.depthwise(x, np.ones(16))), np.ones(8)), (1, 8, 32, 32))
    table = json.loads((tmp_path / "table.json").read_text())
    table["version"] = 2
    table["channels"] = {
        name: {"means": entry["means"], "magnitudes": np.maximum(np.negative(entry["min"]), entry["max"]).tolist()}
        for name, entry in table["channels"].items()
        if "loadings" in entry
    }
    (tmp_path / "table.json").write_text(json.dumps(table))
    assert error_of(dlac, tmp_path, *SMALL) < 0.03


def test_ranges_that_are_widened_by_hand_hold_larger_data(dlac, tmp_path):
    net = Network()
    x = net.add("Relu", net.conv("x", net.unequal(16, most=2)))
    net.save(dlac, tmp_path, net.conv(x, np.ones(8)), (1, 8, 32, 32))
    table = json.loads((tmp_path / "table.json").read_text())
    table["ranges"] = {name: {end: 4 * old[end] for end in old} for name, old in table["ranges"].items()}
    (tmp_path / "table.json").write_text(json.dumps(table))
    np.save(tmp_path / "x.npy", 4 * np.load(tmp_path / "x.npy"))
    assert error_of(dlac, tmp_path, *SMALL) < 0.03
