from pathlib import Path

import onnx
from onnx import helper, numpy_helper

DIGITS = Path(__file__).parents[3] / "examples/digits"
DIGITS_MODEL = DIGITS / "model.onnx"
SEVEN = numpy_helper.to_array(onnx.load_tensor(str(DIGITS / "test_data_set_0/input_0.pb")))
SEVEN_SCORES = numpy_helper.to_array(onnx.load_tensor(str(DIGITS / "test_data_set_0/output_0.pb")))


def tensor(name, shape, element=onnx.TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, element, shape)


def one_node(op_type, inputs, outputs, **attributes):
    node = helper.make_node(op_type, [port.name for port in inputs], [port.name for port in outputs], **attributes)
    graph = helper.make_graph([node], "test", inputs, outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 16)])


def relu(shape):
    return one_node("Relu", [tensor("x", shape)], [tensor("y", shape)])
