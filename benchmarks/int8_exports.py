#!/usr/bin/env python3
"""Write test folders again in each form that ONNX Runtime's quantiser exports, for `dlac test`.

The expected outputs are ONNX Runtime's. A folder that it cannot quantise is left out, with a note.
"""

import argparse
import json
import logging
import shutil
import sys
from pathlib import Path

import onnx
import onnxruntime as ort
from onnx import numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static

from int8_tools import Floats

# The form, the type of activations, the type of weights, and whether each kernel has its own scale.
FORMS = {
    "qdq_s8": (QuantFormat.QDQ, QuantType.QInt8, QuantType.QInt8, True),
    "qdq_u8": (QuantFormat.QDQ, QuantType.QUInt8, QuantType.QUInt8, False),
    "qlinear_s8": (QuantFormat.QOperator, QuantType.QUInt8, QuantType.QInt8, True),
    "qlinear_u8": (QuantFormat.QOperator, QuantType.QUInt8, QuantType.QUInt8, False),
}


class OneSample(CalibrationDataReader):
    def __init__(self, feed: dict[str, Floats]) -> None:
        self.feeds = iter([feed])

    def get_next(self) -> dict[str, Floats] | None:
        return next(self.feeds, None)


def output_step(model: onnx.ModelProto) -> float:
    """The largest step of an output. Each must come straight from a DequantizeLinear."""
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    scales = {node.output[0]: node.input[1] for node in model.graph.node if node.op_type == "DequantizeLinear"}
    return max(float(numpy_helper.to_array(constants[scales[output.name]])) for output in model.graph.output)


def export(case: Path, form: str, folder: Path) -> None:
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    data_set, model = folder / "test_data_set_0", folder / "model.onnx"
    shutil.copytree(case / data_set.name, data_set, dirs_exist_ok=True, copy_function=shutil.copyfile)
    data_set.chmod(0o755)
    ports = ort.InferenceSession(case / model.name, options).get_inputs()
    feed = {p.name: numpy_helper.to_array(onnx.load_tensor(data_set / f"input_{i}.pb")) for i, p in enumerate(ports)}
    layout, activations, weights, per_channel = FORMS[form]
    source = onnx.load(case / model.name)
    quantize_static(source, model, OneSample(feed), layout, None, per_channel, False, activations, weights)
    if layout == QuantFormat.QOperator:
        # Without VNNI, uint8 times int8 saturates at 16 bits. The runtime's exact mode is a pass of this level.
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.add_session_config_entry("session.x64quantprecision", "1")
    for index, output in enumerate(ort.InferenceSession(model, options).run(None, feed)):
        onnx.save_tensor(numpy_helper.from_array(output), data_set / f"output_{index}.pb")
    (folder / "case.json").write_text(json.dumps({"quant_step": output_step(onnx.load(model))}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out_dir", type=Path)
    parser.add_argument("cases", type=Path, nargs="+", help="folders in ONNX's backend-test layout")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    for case in args.cases:
        for form in FORMS:
            folder = args.out_dir / f"{case.name}.{form}"
            try:
                export(case, form, folder)
            except Exception as error:  # the quantiser and the runtime raise many kinds
                print(f"left out {folder.name}: {error!r:.100}", file=sys.stderr)
                shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
