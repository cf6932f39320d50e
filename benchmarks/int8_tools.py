"""What the int8 benchmarks share: dlac's way from samples to results, and ONNX Runtime's."""

import argparse
import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray
from onnxruntime import quantization

ROOT = Path(__file__).resolve().parent.parent

Floats: TypeAlias = NDArray[np.float32]


def parser_with_dlac(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--dlac", type=Path, default=ROOT / "build/bin/dlac", help="default: build/bin/dlac")
    return parser


def call(*command: object) -> str:
    run = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if run.returncode:
        sys.exit(f"{' '.join(map(str, command))} ended with status {run.returncode}:\n{run.stdout}{run.stderr}")
    return run.stdout


def calibrate(dlac: Path, model: Path, samples: Sequence[Floats], folder: Path) -> Path:
    data = folder / "calibration"
    data.mkdir(parents=True, exist_ok=True)
    np.save(data / "samples.npy", np.stack(samples))
    call(dlac, "calibrate", model, "--data", data, "-o", folder / "table.json", "--threads", 1)
    return folder / "table.json"


class Loadable:
    """A classifier in int8, driven as an application would: from what `dlac inspect` says of it."""

    def __init__(self, dlac: Path, model: Path, table: Path, config: str) -> None:
        self.simulator, self.config, self.path = dlac.with_name("nvdla-sim"), config, table.with_name(f"{config}.nvdla")
        call(dlac, "compile", model, "--config", config, "--precision", "int8", "--calibration", table, "-o", self.path)
        self.input, self.output = json.loads(call(dlac, "inspect", self.path, "--json"))["tensors"]

    @staticmethod
    def offsets(tensor: dict[str, int], channels: int, height: int, width: int, pixel_bytes: int) -> NDArray[np.int64]:
        c, y, x = np.ogrid[:channels, :height, :width]
        surface, lane = np.divmod(c * tensor["element_stride"], pixel_bytes)
        return surface * tensor["surface_stride"] + y * tensor["line_stride"] + x * pixel_bytes + lane

    def __call__(self, image: Floats) -> Floats:
        """Run one NCHW image under the simulator's strict rules, and return the scores."""
        atom = 8 if self.config == "nv_small" else 32
        width = self.input["element_stride"]
        pixel_bytes = self.input["shape"][1] * width if self.input["category"] == "image" else atom
        stored = image[0].astype(np.float16)
        if "scale" in self.input:
            steps = np.rint(image[0] / np.float32(self.input["scale"])) + self.input["zero_point"]
            stored = steps.clip(-128, 127).astype(np.int8)
        buffer = np.zeros(self.input["size"] // width, stored.dtype)
        channels, rows, columns = stored.shape
        buffer[self.offsets(self.input, channels, rows, columns, pixel_bytes) // width] = stored
        buffer.tofile(self.path.with_suffix(".in"))
        options = ["--config", self.config, "--strict", "--threads", 1]
        call(self.simulator, self.path, "--input", self.path.with_suffix(".in"), "--output-prefix", self.path, *options)
        is_int8 = "scale" in self.output
        scores = np.fromfile(f"{self.path}0.bin", np.int8 if is_int8 else np.float16).astype(np.float32)
        scores = scores[: self.output["shape"][1]]
        return (scores - self.output["zero_point"]) * self.output["scale"] if is_int8 else scores


def run_in_runtime(model: Path, images: Sequence[Floats], *, as_written: bool = False) -> Floats:
    """One row of scores for each image. As written, a quantised model is free of its kernels' 16-bit saturation."""
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if as_written:
        options.add_session_config_entry("session.disable_quant_qdq", "1")
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return np.stack([session.run(None, {session.get_inputs()[0].name: image})[0].ravel() for image in images])


class Samples(quantization.CalibrationDataReader):
    def __init__(self, name: str, samples: Sequence[Floats]) -> None:
        self.feeds = ({name: sample} for sample in samples)

    def get_next(self) -> dict[str, Floats] | None:
        return next(self.feeds, None)


def prepare_for_runtime(model: Path, folder: Path) -> Path:
    """What ONNX Runtime's manual advises before quantising: BatchNorm folded, and shapes inferred."""
    proto = onnx.load(model)
    weights = {tensor.name for tensor in proto.graph.initializer}
    (image,) = [value for value in proto.graph.input if value.name not in weights]
    if proto.opset_import[0].version < 13:  # per-channel scales need it
        proto = onnx.version_converter.convert_version(proto, 13)
    del proto.graph.input[:]
    proto.graph.input.append(image)
    proto.ir_version = max(proto.ir_version, 7)
    onnx.save(proto, folder / "source.onnx")
    quantization.quant_pre_process(folder / "source.onnx", folder / "prepared.onnx", skip_symbolic_shape=True)
    return folder / "prepared.onnx"


def quantize_in_runtime(prepared: Path, samples: Sequence[Floats], **options: object) -> Path:
    """ONNX Runtime's static quantisation with per-channel weights. The options are quantize_static's."""
    (image,) = onnx.load(prepared).graph.input
    quantized = prepared.with_name("quantized.onnx")
    quantization.quantize_static(prepared, quantized, Samples(image.name, samples), per_channel=True, **options)
    return quantized
