"""Builds small TFLite models with seeded contents, and holds dlac to LiteRT's reference kernels."""

import os
import subprocess

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
litert = pytest.importorskip("ai_edge_litert.interpreter")
flatbuffers = pytest.importorskip("flatbuffers")

SAME, VALID = 0, 1
NONE, RELU, RELU1, RELU6, TANH = range(5)
STORED_AS = {"int4": "int8", "resource": "int32"}
INTEGERS = ["int8", "uint8", "int16"]


def dlac(*arguments, status=0):
    done = subprocess.run([os.environ["DLAC"], *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


class Tensor:
    def __init__(self, stored, index, dtype):
        self.stored, self.index, self.dtype = stored, index, dtype
        self.shape, self.name = stored.shape, stored.name
        self.scale = stored.quantization.scale if stored.quantization else None
        self.zero = stored.quantization.zeroPoint if stored.quantization else None

    @property
    def like(self):
        """The arguments that give another tensor this one's type and parameters."""
        return {"dtype": self.dtype, "scale": self.scale, "zero": self.zero}


class Model:
    """Every result that no operator reads becomes an output."""

    def __init__(self, seed=0, parent=None):
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.results, self.outputs, self.feeds = {}, None, []
        if parent:
            self.random, self.file = parent.random, parent.file
        else:
            self.random, self.file = np.random.default_rng(seed), schema.ModelT()
            self.file.version, self.file.buffers = 3, [schema.BufferT()]
            self.file.operatorCodes, self.file.subgraphs = [], []
        self.index = len(self.file.subgraphs)
        self.file.subgraphs.append(self.graph)

    def tensor(self, shape, dtype="float32", scale=None, zero=None, axis=0, name="t", span=None):
        """With `span`, integers get seeded parameters that cover about that much."""
        stored = schema.TensorT()
        stored.shape, stored.name = list(shape), f"{name}{len(self.graph.tensors)}"
        stored.type = getattr(schema.TensorType, dtype.upper())
        if span and dtype in INTEGERS and scale is None:
            limits = np.iinfo(dtype)
            scale = span * self.random.uniform(0.7, 1.4) / (limits.max - limits.min)
            zero = 0 if dtype == "int16" else limits.min + self.random.integers(60, 190)
        if scale is not None:
            params = stored.quantization = schema.QuantizationParametersT()
            params.scale = np.atleast_1d(scale).astype("float32")
            params.zeroPoint = np.broadcast_to(0 if zero is None else zero, params.scale.shape).astype("int64")
            params.quantizedDimension = axis
        self.graph.tensors.append(stored)
        return Tensor(stored, len(self.graph.tensors) - 1, dtype)

    def numbers(self, shape, dtype):
        if dtype.startswith("float"):
            return self.random.normal(size=shape).astype(dtype)
        least, most = {"bool": (0, 1), "int4": (-7, 7), "int32": (-50, 50), "int64": (-50, 50)}.get(dtype) or (
            np.iinfo(dtype).min,
            np.iinfo(dtype).max,
        )
        return self.random.integers(least, most, shape, endpoint=True).astype(STORED_AS.get(dtype, dtype))

    def input(self, shape, dtype="float32", data=None, span=8, **params):
        tensor = self.tensor(shape, dtype, name="x", span=span, **params)
        self.graph.inputs.append(tensor.index)
        self.feeds.append(self.numbers(shape, dtype) if data is None else np.asarray(data, dtype))
        return tensor

    def constant(self, data, dtype="int32", **params):
        data = np.asarray(data, STORED_AS.get(dtype, dtype))
        tensor = self.tensor(data.shape, dtype, **params)
        if dtype == "int4":
            nibbles = np.append(data.ravel(), [0] * (data.size % 2)).astype("uint8") & 15
            data = nibbles[::2] | nibbles[1::2] << 4
        buffer = schema.BufferT()
        buffer.data = np.frombuffer(data.tobytes(), "uint8")
        tensor.stored.buffer = len(self.file.buffers)
        self.file.buffers.append(buffer)
        return tensor

    def weights(self, shape, dtype="float32", axis=None, size=0.3):
        """Of about that size. Integers have a scale for each index of `axis`, or else one."""
        data = self.numbers(shape, dtype)
        if dtype.startswith("float"):
            return self.constant(data * size, dtype)
        steps = {"int4": 4, "int16": 16384}.get(dtype, 64)
        scale = size / steps * self.random.uniform(0.5, 1.5, 1 if axis is None else shape[axis])
        data = np.maximum(data, -127) if dtype == "int8" else data
        return self.constant(data, dtype, scale=scale, zero=121 if dtype == "uint8" else 0, axis=axis or 0)

    def bias(self, count, x, weights, dtype=None):
        if x.dtype == "float32":
            return self.weights([count])
        scale = x.scale * weights.scale
        dtype = dtype or ("int64" if x.dtype == "int16" else "int32")
        return self.constant(self.random.normal(size=count) * 0.3 / scale, dtype, scale=scale)

    def variable(self, shape, dtype="float32", **params):
        tensor = self.tensor(shape, dtype, name="state", **params)
        tensor.stored.isVariable = True
        return tensor

    def op(self, kind, inputs, options=None, outputs=None, shape=(), **params):
        """Lists among the inputs become constants. The result is as the first input by default."""
        inputs = [x if x is None or isinstance(x, Tensor) else self.constant(x) for x in inputs]
        if outputs is None:
            outputs = [self.tensor(shape, name=kind, **(params or inputs[0].like))]
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, kind, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if kind == "BROADCAST_TO" else 1
        if code.builtinCode == schema.BuiltinOperator.CUSTOM:
            code.customCode, operator.customOptions = kind, list(options or b"")
        elif options:
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
        operator.opcodeIndex = len(self.file.operatorCodes)
        self.file.operatorCodes.append(code)
        operator.inputs = [x.index if x else -1 for x in inputs]
        operator.outputs = [y.index for y in outputs]
        self.graph.operators.append(operator)
        for index in operator.inputs:
            self.results.pop(index, None)
        self.results.update({y.index: y for y in outputs})
        self.graph.outputs = list(self.results)
        return outputs[0] if len(outputs) == 1 else outputs

    def give(self, *outputs):
        self.graph.outputs = [y.index for y in outputs]

    def serialize(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.file.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def save(self, folder):
        (folder / "model.tflite").write_bytes(self.serialize())
        return folder / "model.tflite"


def options(kind, **fields):
    table = getattr(schema, kind + "OptionsT")()
    for name, value in fields.items():
        name = {"activation": "fusedActivationFunction", "asymmetric": "asymmetricQuantizeInputs"}.get(name, name)
        assert hasattr(table, name), name
        setattr(table, name, value)
    return table


class LiteRt:
    """It keeps its state from one call to the next."""

    def __init__(self, contents, kernels="BUILTIN_REF"):
        self.interpreter = litert.Interpreter(
            model_content=contents, experimental_op_resolver_type=litert.OpResolverType[kernels], num_threads=1
        )
        self.names = [port["name"] for port in self.interpreter.get_output_details()]
        self.is_ready = False

    def __call__(self, feeds):
        ports = self.interpreter.get_input_details()
        if not self.is_ready:
            for port, feed in zip(ports, feeds, strict=False):
                self.interpreter.resize_tensor_input(port["index"], feed.shape)
            self.interpreter.allocate_tensors()
            self.is_ready = True
        for port, feed in zip(ports, feeds, strict=False):
            self.interpreter.set_tensor(port["index"], feed)
        self.interpreter.invoke()
        return [self.interpreter.get_tensor(port["index"]) for port in self.interpreter.get_output_details()]


def input_arguments(folder, feeds):
    arguments = []
    for index, feed in enumerate(feeds):
        np.save(folder / f"input{index}.npy", feed)
        arguments += ["--input", folder / f"input{index}.npy"]
    return arguments


def save_data_set(folder, feeds, outputs):
    (folder / "test_data_set_0").mkdir(exist_ok=True)
    for stem, arrays in [("input", feeds), ("output", outputs)]:
        for index, array in enumerate(arrays):
            onnx.save_tensor(numpy_helper.from_array(array), str(folder / "test_data_set_0" / f"{stem}_{index}.pb"))


def run(path, feeds, target="reference", *more):
    folder = path.parent / target
    dlac("run", path, "--target", target, *input_arguments(path.parent, feeds), "--output-dir", folder, *more)
    files = [folder / f"output_{index}.pb" for index in range(len(list(folder.glob("output_*.pb"))))]
    return [numpy_helper.to_array(onnx.load_tensor(str(file))) for file in files]


def difference(got, expected, tolerance):
    """Integers must be equal, and floats within a relative L2 error."""
    if expected.dtype.kind == "c":
        expected = np.stack([expected.real, expected.imag], -1)
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return f"is {got.dtype}{got.shape}, not {expected.dtype}{expected.shape}"
    if expected.dtype.kind != "f":
        wrong = got != expected
        return wrong.any() and f"has {wrong.sum()} of {wrong.size} wrong: {got[wrong][:4]}, not {expected[wrong][:4]}"
    error, size = (np.linalg.norm(x.astype("float64")) for x in (got - expected, expected))
    return not error <= tolerance * size and f"is off by {error} in {size}"


def assert_agree(names, outputs, expected, tolerance=1e-5):
    assert len(outputs) == len(expected) > 0
    faults = [(name, difference(*pair, tolerance)) for name, *pair in zip(names, outputs, expected, strict=False)]
    assert not any(fault for _, fault in faults), "\n".join(f"{name} {fault}" for name, fault in faults if fault)


def targets(in_c):
    """Each run in C calls a compiler, so only some tests make one unless DLAC_ALL_IN_C is set."""
    return ["reference", "c"] if in_c or os.environ.get("DLAC_ALL_IN_C") else ["reference"]


def check(model, folder, in_c=False, tolerance=1e-5, kernels="BUILTIN_REF"):
    path, truth = model.save(folder), LiteRt(model.serialize(), kernels)
    expected = truth(model.feeds)
    for target in targets(in_c):
        assert_agree(truth.names, run(path, model.feeds, target), expected, tolerance)


def refusal(model, folder):
    """What compiling a model, or the bytes of one, says."""
    path = folder / "model.tflite"
    path.write_bytes(model if isinstance(model, bytes) else model.serialize())
    message = dlac("compile", path, "--target", "c", "-o", folder / "out", status=2)
    assert "model.tflite" in message and not (folder / "out" / "model.c").exists()
    return message
