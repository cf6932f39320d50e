from pathlib import Path

import onnx
from onnx import helper, numpy_helper

PROJECT = Path(__file__).parents[3]
DIGITS = PROJECT / "examples/digits"


def save_model(path, nodes, inputs, outputs):
    """Inputs and outputs are float tensors, given as shapes by name."""

    def ports(shapes):
        return [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes.items()]

    graph = helper.make_graph(nodes, "test", ports(inputs), ports(outputs))
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), str(path))


def save_relu_case(folder, x, y, output="y"):
    save_model(folder / "model.onnx", [helper.make_node("Relu", ["x"], [output])], {"x": x.shape}, {output: x.shape})
    save_data_set(folder, [x], [y])


def save_data_set(folder, inputs, outputs):
    (folder / "test_data_set_0").mkdir(exist_ok=True)
    for stem, arrays in (("input", inputs), ("output", outputs)):
        for index, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), str(folder / f"test_data_set_0/{stem}_{index}.pb"))


def read_tensor(path):
    return numpy_helper.to_array(onnx.load_tensor(str(path)))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
