"""The operators of ai.onnx.ml, with random attributes beside ONNX Runtime, and their labels and refusals."""

import itertools
import json
import random
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import dlac, floats, refusal, save, write_case

runtime = pytest.importorskip("onnxruntime")
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
FEATURES = 4


class Draw(random.Random):
    def numbers(self, count, least=-1.0, most=1.0):
        return [self.uniform(least, most) for _ in range(count)]

    def maybe(self, value):
        return self.choice([value, None])

    def rows(self, *types):
        return (floats(9, FEATURES, seed=self.getrandbits(32)) * 2).astype(self.choice([np.float32, *types]))

    def steps(self, *types):
        """Rows that often equal a threshold, or are missing or infinite."""
        x = np.reshape(self.choices([*range(-2, 3), 0.5, 1 + 1e-12, np.nan, np.inf, -np.inf], k=520), (-1, FEATURES))
        kind = self.choice([np.float32, *types])
        return (np.nan_to_num(x, posinf=9, neginf=-9) if kind == np.int64 else x).astype(kind)

    def labels(self, count):
        return self.sample(range(-3, 20), count)

    def threshold(self):
        return self.choice([-2.0, -1.0, 0.0, 0.5, 1.0, 2.0, np.inf, -np.inf])


# Each generator gives an operator, its inputs and its attributes.


def linear(d):
    columns = d.randint(1, 4)
    attributes = {"coefficients": d.numbers(columns * FEATURES), "intercepts": d.numbers(columns)}
    attributes["post_transform"] = d.choice(TRANSFORMS)
    if d.random() < 0.3:
        return "LinearRegressor", [d.rows()], attributes | {"targets": columns}
    x = d.rows(np.float64, np.int64)
    return "LinearClassifier", [d.choice([x, x[0]])], attributes | {"classlabels_ints": d.labels(max(columns, 2))}


def probit(d):
    attributes = {"coefficients": d.numbers(8, -0.03, 0.03), "intercepts": [0.2, 0.7], "targets": 2}
    return "LinearRegressor", [d.rows()], attributes | {"post_transform": "PROBIT"}


def svm(d):
    sizes = [d.randint(1, 3) for _ in range(d.randint(2, 5))]
    count, pairs = sum(sizes), len(sizes) * (len(sizes) - 1) // 2
    attributes = {"kernel_type": d.choice(["LINEAR", "POLY", "RBF", "SIGMOID"])}
    attributes |= {"kernel_params": [0.3, 0.5, d.choice([2.0, 3.0])], "support_vectors": d.numbers(count * FEATURES)}
    if d.random() < 0.3:
        attributes |= {"n_supports": count, "coefficients": d.numbers(count), "one_class": d.randint(0, 1)}
        return "SVMRegressor", [d.rows()], attributes | {"rho": d.numbers(1)}
    attributes |= {"vectors_per_class": sizes, "coefficients": d.numbers(count * (len(sizes) - 1))}
    attributes |= {"rho": d.numbers(pairs), "classlabels_ints": d.labels(len(sizes))}
    if d.random() < 0.5:
        attributes |= {"prob_a": d.numbers(pairs, -3, -1), "prob_b": d.numbers(pairs)}
    return "SVMClassifier", [d.rows(np.float64, np.int64)], attributes | {"post_transform": d.choice(TRANSFORMS)}


def forest(d, prefix, choose_targets, least=-1.0):
    nodes, leaves = [], []

    def grow(tree, number, depth):
        if depth == 0 or d.random() < 0.2:
            nodes.append((tree, number, "LEAF", 0, 0.0, 0, 0, 0))
            leaves.extend((tree, number, target, d.uniform(least, 0.3 + abs(least))) for target in choose_targets())
            return
        children = d.sample([next(numbers), next(numbers)], 2)
        nodes.append((tree, number, d.choice(MODES), d.randrange(FEATURES), d.threshold(), *children, d.randint(0, 1)))
        for child in children:
            grow(tree, child, depth - 1)

    for tree in range(d.choice([1, 3, 11])):
        numbers = itertools.count(1)
        grow(tree, 0, 4)
    names = "treeids nodeids modes featureids values truenodeids falsenodeids missing_value_tracks_true".split()
    names = [f"nodes_{name}" for name in names] + [
        f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")
    ]
    columns = [*zip(*nodes, strict=True), *zip(*leaves, strict=True)]
    return dict(zip(names, map(list, columns), strict=True)) | {"post_transform": d.choice(TRANSFORMS)}


def tree_regressor(d):
    count, x = d.randint(1, 3), d.steps(np.float64)
    base = d.maybe(d.numbers(count))
    # A leaf may leave a target out, or name it twice.
    attributes = forest(d, "target", lambda: d.choices(range(count), k=d.randint(1, 3)))
    attributes |= {"n_targets": count, "aggregate_function": d.choice(["SUM", "AVERAGE", "MIN", "MAX"])}
    if x.dtype == np.float64:
        attributes["nodes_values_as_tensor"] = numpy_helper.from_array(np.float64(attributes.pop("nodes_values")))
    return "TreeEnsembleRegressor", [x], attributes | {"base_values": base}


def tree_classifier(d):
    count, least = d.choice([2, 2, 4]), d.choice([0.0, -1.0])
    if count == 2:
        targets = d.choice([[0], [0], [1], [0, 1]])
        attributes = forest(d, "class", lambda: targets, least)
        attributes["base_values"] = d.maybe(d.numbers(d.randint(1, 2))) if targets == [0] else None
    else:
        attributes = forest(d, "class", lambda: d.sample(range(count), d.randint(1, 2)), least)
        attributes["base_values"] = d.maybe(d.numbers(count))
    return (
        "TreeEnsembleClassifier",
        [d.steps(np.float64, np.int64)],
        attributes | {"classlabels_int64s": d.labels(count)},
    )


def tree_ensemble(d):
    """Each tree has three branches and four leaves."""
    # ONNX Runtime truncates a fraction before it looks in some sets.
    x, trees = np.floor(d.steps(np.float64)), d.randint(1, 10)
    modes = d.choices(range(7), [1] * 6 + [4], k=3 * trees)
    sets = [[*d.sample(range(-2, 3), d.randint(1, 4)), np.nan] for mode in modes if mode == 6]

    def tensor(numbers):
        return numpy_helper.from_array(np.array(numbers, x.dtype))

    attributes = {
        "tree_roots": list(range(0, 3 * trees, 3)),
        "nodes_modes": numpy_helper.from_array(np.uint8(modes)),
        "nodes_featureids": d.choices(range(FEATURES), k=3 * trees),
        "nodes_splits": tensor([d.threshold() for _ in modes]),
        "nodes_truenodeids": [n for t in range(trees) for n in (3 * t + 1, 4 * t, 4 * t + 2)],
        "nodes_falsenodeids": [n for t in range(trees) for n in (3 * t + 2, 4 * t + 1, 4 * t + 3)],
        "nodes_trueleafs": [0, 1, 1] * trees,
        "nodes_falseleafs": [0, 1, 1] * trees,
        "nodes_missing_value_tracks_true": d.maybe(d.choices([0, 1], k=3 * trees)),
        "membership_values": tensor(sum(sets, [])) if sets else None,
        "leaf_targetids": d.choices(range(3), k=4 * trees),
        "leaf_weights": tensor(d.numbers(4 * trees)),
    }
    choices = {"aggregate_function": d.randrange(4), "post_transform": d.randrange(4)}
    return "TreeEnsemble", [x], attributes | choices | {"n_targets": 3}


def preparation(d):
    width, whole = d.choice([1, FEATURES]), d.rows().astype(np.int64)
    with_zeros = d.rows(np.float64, np.int64)
    with_zeros[0] = 0
    missing = {"imputed_value_floats": d.numbers(width), "replaced_value_float": d.choice([1.0, np.nan])}
    floats_to_ints = {"keys_floats": [0.5, np.nan, -1.0, 0.5, np.inf], "values_int64s": d.labels(5)}
    ints_to_floats = {"keys_int64s": [2, 2**60, -1], "values_floats": d.numbers(3), "default_float": d.maybe(7.0)}
    tensors = {
        "keys_tensor": np.float64([1 + 1e-12, 2]),
        "values_tensor": np.int64([5, 6]),
        "default_tensor": np.int64([9]),
    }
    return d.choice(
        [
            ("Scaler", [d.rows(np.float64, np.int64)], {"offset": d.numbers(width), "scale": d.numbers(width)}),
            ("Normalizer", [with_zeros], {"norm": d.choice(["MAX", "L1", "L2"])}),
            ("Binarizer", [np.round(d.rows())], {"threshold": d.maybe(1.0)}),
            ("Imputer", [d.steps()], missing),
            ("Imputer", [whole], {"imputed_value_int64s": d.labels(width), "replaced_value_int64": 1}),
            ("OneHotEncoder", [d.rows(np.float64, np.int64)], {"cats_int64s": [1, -2, 0, 7]}),
            ("LabelEncoder", [d.steps()], floats_to_ints | {"default_int64": d.maybe(50)}),
            ("LabelEncoder", [whole + d.choice([0, 2**60])], ints_to_floats),
            (
                "LabelEncoder",
                [np.float64(d.steps(np.float64))],
                {k: numpy_helper.from_array(v) for k, v in tensors.items()},
            ),
            ("ArrayFeatureExtractor", [d.choice([whole, whole[0]]), np.int64([[3, 0], [0, 1]])], {}),
            ("FeatureVectorizer", [whole, whole + 1], {"inputdimensions": [d.randint(1, 6), d.randint(1, 6)]}),
        ]
    )


def node(op, inputs, outputs, **attributes):
    return helper.make_node(
        op, inputs, outputs, domain="" if op in ("Cast", "Identity") else "ai.onnx.ml", **attributes
    )


def port(name, array):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def model_of(nodes, inputs, outputs, version=4, initializers=()):
    outputs = [helper.make_empty_tensor_value_info(out) if isinstance(out, str) else out for out in outputs]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", version)]
    graph = helper.make_graph(nodes, "g", inputs, outputs, initializers)
    return helper.make_model(graph, ir_version=9, opset_imports=opsets)


def run_runtime(model, arrays):
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    feeds = {port.name: array for port, array in zip(model.graph.input, arrays, strict=True)}
    return runtime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def drawn(generate, seed):
    """A node, its ports and its inputs."""
    op, arrays, attributes = generate(Draw(seed))
    stem = f"{generate.__name__}{seed}"
    ports = [port(f"{stem}_x{index}", array) for index, array in enumerate(arrays)]
    outputs = [f"{stem}_y{index}" for index in range(2 if op.endswith("Classifier") else 1)]
    return node(op, [each.name for each in ports], outputs, **attributes), ports, arrays


def assert_passes(folder, *options):
    result = dlac("test", folder, *options)
    assert result.returncode == 0, "\n".join(line for line in result.stdout.splitlines() if "PASS" not in line)


@pytest.mark.parametrize("generate", [linear, probit, svm, tree_regressor, tree_classifier, tree_ensemble, preparation])
def test_agrees_with_onnx_runtime(tmp_path, generate):
    for seed in range(3 if generate is probit else 60):
        one, ports, arrays = drawn(generate, seed)
        model = model_of([one], ports, one.output, 5 if generate is tree_ensemble else 4)
        write_case(tmp_path / f"{one.op_type}_{seed}", model, (arrays, run_runtime(model, arrays)))
    assert_passes(tmp_path, "--target", "reference")


def test_the_c_agrees_for_any_batch(tmp_path):
    parts = [drawn(generate, seed) for generate in (linear, svm, tree_regressor, tree_classifier) for seed in range(4)]
    nodes, ports, arrays = zip(*((one, ports[0], x) for one, ports, (x,) in parts if x.ndim == 2), strict=True)
    for each in ports:
        each.type.tensor_type.shape.dim[0].dim_param = "N"
    model = model_of(nodes, ports, [name for one in nodes for name in one.output])
    batches = [[np.resize(x, (rows, FEATURES)) for x in arrays] for rows in (1, 130)]
    write_case(tmp_path, model, *((batch, run_runtime(model, batch)) for batch in batches))
    assert_passes(tmp_path, "--target", "c", "--dim", "N=1..200")


NAMES = ["pear", 'a "fig"*/', "apple"]
X = np.float32([[0, 1, 3], [5, 1, 0]])
STRINGS = helper.make_tensor_value_info("label", TensorProto.STRING, [2])
MAPS = helper.make_value_info(
    "maps",
    helper.make_sequence_type_proto(
        helper.make_map_type_proto(TensorProto.STRING, helper.make_tensor_type_proto(TensorProto.FLOAT, []))
    ),
)
CLASSIFIER = node(
    "LinearClassifier", ["x"], ["best", "scores"],
    coefficients=np.eye(3).ravel().tolist(), intercepts=[0.0] * 3, classlabels_strings=NAMES,
)  # fmt: skip
FRUIT = model_of(
    [
        CLASSIFIER,
        node("Cast", ["best"], ["label"], to=8),
        node("ZipMap", ["scores"], ["maps"], classlabels_strings=NAMES),
    ],
    [port("x", X)],
    [STRINGS, MAPS],
)


@pytest.mark.parametrize(
    ("labels", "shift", "status"), [("apple pear", 0, 0), ("pear pear", 0, 1), ("apple pear", 1, 1)]
)
def test_stored_strings_and_maps_are_compared(tmp_path, labels, shift, status):
    write_case(tmp_path, FRUIT, ([X], [np.array(labels.split(), object)]))
    maps = [dict(sorted(zip(NAMES, np.roll(row, shift), strict=True))) for row in X]
    stored = onnx.SequenceProto(elem_type=onnx.SequenceProto.MAP, map_values=map(numpy_helper.from_dict, maps))
    (tmp_path / "test_data_set_0/output_1.pb").write_bytes(stored.SerializeToString())
    result = dlac("test", tmp_path, "--target", "reference")
    assert result.returncode == status, result.stdout + result.stderr


def test_the_names_of_classes_are_shown(tmp_path):
    path = save(tmp_path, FRUIT)
    assert [each["labels"] for each in json.loads(dlac("inspect", path, "--json").stdout)["outputs"]] == [NAMES] * 2
    assert "gives the indices of 'pear', " in dlac("compile", path, "--target", "c", "-o", tmp_path).stderr
    source = (
        '#include "model.h"\n#include <stdio.h>\nconst char *n[] = MODEL_OUTPUT_0_LABELS;\nint main() { puts(n[1]); }'
    )
    subprocess.run(["cc", "-xc", "-", "-o", "show"], input=source, text=True, cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "show"], text=True) == NAMES[1] + "\n"


@pytest.mark.parametrize(
    "nodes",
    [
        [node("ArrayFeatureExtractor", ["names", "x"], ["label"])],
        [node("CategoryMapper", ["x"], ["label"], cats_int64s=[7, 2, 1], cats_strings=NAMES, default_string="other")],
        [node("LabelEncoder", ["x"], ["label"], keys_int64s=[7, 2, 1], values_strings=NAMES)],
        [
            node("LabelEncoder", ["x"], ["name"], keys_int64s=[0, 2], values_strings=["apple", "plum"]),
            node("CategoryMapper", ["name"], ["label"], cats_int64s=[4, 5, 6], cats_strings=NAMES, default_int64=9),
        ],
    ],
)
def test_numbers_map_to_strings_and_back(tmp_path, nodes):
    x = np.int64([2, 0, 1])
    model = model_of(
        nodes, [port("x", x)], ["label"], initializers=[numpy_helper.from_array(np.array(NAMES, object), "names")]
    )
    write_case(tmp_path, model, ([x], run_runtime(model, [x])))
    assert_passes(tmp_path, "--target", "reference")


def stump(**changes):
    nodes = {"treeids": [0] * 3, "nodeids": [0, 1, 2], "modes": ["BRANCH_LT", "LEAF", "LEAF"], "featureids": [0] * 3}
    nodes |= {"values": [1.0] * 3, "truenodeids": [1, 0, 0], "falsenodeids": [2, 0, 0]}
    leaves = {"target_treeids": [0], "target_nodeids": [1], "target_ids": [0], "target_weights": [1.0], "n_targets": 1}
    attributes = {f"nodes_{name}": values for name, values in nodes.items()} | leaves | changes
    return [node("TreeEnsembleRegressor", ["x"], ["y"], **attributes)]


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        (stump(nodes_truenodeids=[0, 0, 0]), "form a cycle"),
        (stump(nodes_falsenodeids=[5, 0, 0]), "tree 0 has no node 5"),
        (stump(nodes_featureids=[3, 0, 0]), "the feature 3, outside 0..2"),
        (stump(target_ids=[1]), "the target 1, outside 0..0"),
        (stump(nodes_values=[1.0]), "has 3 entries, but needs 1"),
        (stump(nodes_missing_value_tracks_true=[1]), "has 1 entries, but needs 3"),
        (stump(nodes_modes=["BRANCH", "LEAF", "LEAF"]), "'BRANCH', which is no mode"),
        ([node("LinearRegressor", ["x"], ["y"], coefficients=[1.0])], "coefficients has 1 entries, but needs 3"),
        (
            [CLASSIFIER, node("Cast", ["best"], ["y"], to=1)],
            "Cast 'y': string tensors are supported only as class labels",
        ),
        ([node("OneHotEncoder", ["x"], ["y"], cats_strings=NAMES)], "only as class labels"),
    ],
)
def test_faults_are_explained(tmp_path, nodes, words):
    assert words in refusal(tmp_path, model_of(nodes, [port("x", X)], ["y"]))


def test_an_unknown_category_stops_the_run_unless_it_gives_zeros(tmp_path):
    model = model_of([node("OneHotEncoder", ["x"], ["y"], cats_int64s=[0, 1, 3], zeros=0)], [port("x", X)], ["y"])
    np.save(tmp_path / "x.npy", X)
    result = dlac("run", save(tmp_path, model), "--target", "c", "--input", tmp_path / "x.npy", "-o", tmp_path)
    assert result.returncode == 2 and "a category is unknown" in result.stderr
