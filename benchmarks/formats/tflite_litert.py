#!/usr/bin/env python3
"""Compare TFLite files with LiteRT's reference kernels. Needs ai-edge-litert and Pillow.

Inputs are seeded noise. With --tiny, the files of a checkout of mlcommons/tiny also get its own samples.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from PIL import Image

BOUND = 1e-4


def numbers_in_c(path: Path) -> np.ndarray:
    body = path.read_text(errors="replace").split("= {", 1)[1]
    return np.array(re.findall(r"-?\d+(?:\.\d*)?(?:e-?\d+)?", body), np.float32)


def tiny_samples(checkout: Path, model: Path) -> np.ndarray | None:
    """The real numbers that the repository has for a model's task."""
    submissions, training = checkout / "benchmark/reference_submissions", checkout / "benchmark/training"
    if "anomaly_detection" in model.parts:
        return np.fromfile(next(submissions.glob("anomaly_detection/datasets/dcase01/*_librosa.bin")), np.float32)
    if "keyword_spotting" in model.parts:
        port = Interpreter(str(training / "keyword_spotting/trained_models/kws_ref_model.tflite")).get_input_details()[
            0
        ]
        scale, zero = port["quantization"]
        return (numbers_in_c(submissions / "keyword_spotting/kws/kws_input_data.cc") - zero) * scale
    if "streaming_wakeword" in model.parts:
        return np.load(training / "streaming_wakeword/calibration_samples.npz")["specs"]
    if "visual_wake_words" in model.parts:
        # Grey pictures from -1 to 1, for an older model.
        return np.repeat(numbers_in_c(training / "visual_wake_words/trained_models/vww/vww_inputs.cc") / 2 + 0.5, 3)
    return None


def pictures_for(port: dict[str, Any], pictures: list[Path]) -> list[list[np.ndarray]]:
    """A quantised input covers the range of the pixels. Of the float ones, only CIFAR's take them as they are."""
    _, height, width, _ = port["shape"]
    offset = -128 if port["dtype"] == np.int8 else 0
    pixels = [np.asarray(Image.open(path).convert("RGB").resize((width, height)), np.float32) for path in pictures]
    divisor = 255 if port["dtype"] == np.float32 and height > 32 else 1
    return [[(each[None] / divisor + offset).astype(port["dtype"])] for each in pixels]


def stored(real: np.ndarray, port: dict[str, Any]) -> np.ndarray:
    scale, zero = port["quantization"]
    if np.issubdtype(port["dtype"], np.integer) and scale:
        real = np.clip(np.round(real / scale) + zero, np.iinfo(port["dtype"]).min, np.iinfo(port["dtype"]).max)
    return real.astype(port["dtype"])


def noise(random: np.random.Generator, port: dict[str, Any]) -> np.ndarray:
    if not np.issubdtype(port["dtype"], np.integer):
        return random.uniform(size=port["shape"]).astype(port["dtype"])
    limits = np.iinfo(port["dtype"])
    return random.integers(limits.min, limits.max, port["shape"], port["dtype"], endpoint=True)


def first_state(dlac: Path, model: Path, input_count: int) -> list[np.ndarray]:
    """Whatever inputs the model has besides its own are its state, which starts as zeros."""
    summary = subprocess.run([dlac, "inspect", model, "--json"], check=True, capture_output=True, text=True).stdout
    state = []
    for port in json.loads(summary)["inputs"][input_count:]:
        element, sizes = port["type"].rstrip("]").split("[")
        dtype = element if element == "bool" else f"{element[0]}{int(element[1:]) // 8}"
        state.append(np.zeros([int(size) for size in sizes.split(",") if size], dtype))
    return state


def run(dlac: Path, model: Path, feeds: list[np.ndarray], flags: list[str]) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        for index, feed in enumerate(feeds):
            np.save(f"{folder}/{index}.npy", feed)
            flags = [*flags, "--input", f"{folder}/{index}.npy"]
        subprocess.run(
            [dlac, "run", model, "--threads", "1", "--output-dir", folder, *flags],
            check=True,
            capture_output=True,
            text=True,
        )
        files = [f"{folder}/output_{index}.pb" for index in range(len(list(Path(folder).glob("*.pb"))))]
        return [onnx.numpy_helper.to_array(onnx.load_tensor(file)) for file in files]


def error_of(got: np.ndarray, expected: np.ndarray, port: dict[str, Any]) -> float:
    """The relative L2 error, from the zero point."""
    wide = expected.astype(np.float64)
    return float(np.linalg.norm(got - wide) / (np.linalg.norm(wide - port["quantization"][1]) or 1))


def measure(arguments: argparse.Namespace, model: Path) -> bool:
    kernels = OpResolverType.AUTO if arguments.any_kernels else OpResolverType.BUILTIN_REF
    litert = Interpreter(str(model), experimental_op_resolver_type=kernels, num_threads=1)
    litert.allocate_tensors()
    inputs, outputs = litert.get_input_details(), litert.get_output_details()
    real = tiny_samples(arguments.tiny, model) if arguments.tiny else None
    samples = [] if real is None else [[sample] for sample in stored(real, inputs[0]).reshape(-1, *inputs[0]["shape"])]
    if len(inputs) == 1 and len(inputs[0]["shape"]) == 4 and inputs[0]["shape"][3] == 3:
        samples += pictures_for(inputs[0], arguments.pictures)
    samples, random = samples[: arguments.samples], np.random.default_rng(1)
    real_count = len(samples)
    samples += [[noise(random, port) for port in inputs] for _ in range(arguments.noise)]
    expected = []
    for feeds in samples:
        litert.reset_all_variables()
        for port, feed in zip(inputs, feeds, strict=True):
            litert.set_tensor(port["index"], feed)
        litert.invoke()
        expected.append([litert.get_tensor(port["index"]) for port in outputs])

    # The layers of an integer model have zero points, but the weights of a dynamic-range model have none.
    is_integer = any(tensor["quantization"][1] for tensor in litert.get_tensor_details())
    agrees, cells, state = True, [], first_state(arguments.dlac, model, len(inputs))
    for target in arguments.target:
        on_nvdla = target.startswith("nv_")
        if on_nvdla and not is_integer:
            continue
        flags = ["--target", "nvdla", "--config", target] if on_nvdla else ["--target", target]
        # Each run in C calls a compiler.
        chosen = samples[:real_count] if on_nvdla and real_count else samples[-3:] if target == "c" else samples
        wanted = expected[-len(chosen) :] if target == "c" else expected
        results = [run(arguments.dlac, model, feeds + state, flags) for feeds in chosen]
        worst = max(
            error_of(*each) for pair in zip(results, wanted, strict=False) for each in zip(*pair, outputs, strict=False)
        )
        cell = f"{target} {worst:.1e}" if worst else f"{target} equal"
        if not on_nvdla:
            agrees &= worst <= (0 if is_integer else BOUND)
        elif "anomaly_detection" not in model.parts:
            same = sum(got[0].argmax() == right[0].argmax() for got, right in zip(results, wanted, strict=False))
            agrees &= same == len(results)
            cell += f", top class {same}/{len(results)}"
        cells.append(cell)
    print("ok " if agrees else "BAD", f"{model.name:48} {real_count:2} real  ", "; ".join(cells), flush=True)
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--dlac", type=Path, default=Path("build/bin/dlac"))
    parser.add_argument("--tiny", type=Path, help="a checkout of mlcommons/tiny, all of whose files are the default")
    parser.add_argument("--pictures", nargs="+", type=Path, default=[], help="samples for models of RGB pictures")
    parser.add_argument("--target", nargs="+", default=["reference", "c"], help="or an NVDLA, such as nv_small")
    parser.add_argument("--samples", type=int, default=45, help="the most real samples for a model")
    parser.add_argument("--noise", type=int, default=1, help="how many inputs of noise")
    parser.add_argument("--any-kernels", action="store_true", help="for an operator that only XNNPACK has")
    arguments = parser.parse_args()
    models = arguments.models or sorted(arguments.tiny.rglob("*.tflite") if arguments.tiny else [])
    good = 0
    for model in models:
        try:
            good += measure(arguments, model)
        except subprocess.CalledProcessError as error:
            print("BAD", model.name, error.stderr.strip(), flush=True)
        except (RuntimeError, ValueError) as error:
            print("BAD", model.name, "LiteRT does not run it:", str(error).splitlines()[0], flush=True)
    print(f"{good} of {len(models)} agree")
    return 0 if 0 < good == len(models) else 1


if __name__ == "__main__":
    sys.exit(main())
