#!/usr/bin/env python3
"""Compare a pretrained timm network in int8 with ONNX Runtime's best static quantisation of it.

The pictures are random crops of the photographs in scikit-image and scikit-learn. Both calibrate on crops of some
photographs, and are measured on crops of the others: how many keep the float model's top class, and the relative L2
error of the outputs. A network without classes must keep each picture's nearest neighbour among the others.
"""

import logging
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import skimage.data
import sklearn.datasets
import timm
from numpy.typing import NDArray
from onnxruntime.quantization import CalibrationMethod, QuantType
from PIL import Image

from int8_tools import (
    Floats,
    Loadable,
    calibrate,
    parser_with_dlac,
    prepare_for_runtime,
    quantize_in_runtime,
    run_in_runtime,
)
from pretrained_photos import Classifier, describe, export

SKIMAGE, SKLEARN = Path(skimage.data.data_dir), Path(sklearn.datasets.__file__).with_name("images")
FOR_CALIBRATION = [SKLEARN / "china.jpg"] + [
    SKIMAGE / name for name in "astronaut.png coffee.png grass.png page.png ihc.png".split()
]
HELD_OUT = [SKLEARN / "flower.jpg"] + [
    SKIMAGE / name
    for name in (
        "chelsea.png motorcycle_left.png rocket.jpg camera.png coins.png brick.png gravel.png clock_motion.png "
        "hubble_deep_field.jpg retina.jpg moon.png cell.png text.png"
    ).split()
]
RUNTIME_METHODS = {
    "min-max": (CalibrationMethod.MinMax, {}),
    "entropy": (CalibrationMethod.Entropy, {}),
    "percentile 99.999": (CalibrationMethod.Percentile, {"CalibPercentile": 99.999}),
    "percentile 99.99": (CalibrationMethod.Percentile, {"CalibPercentile": 99.99}),
    "percentile 99.9": (CalibrationMethod.Percentile, {"CalibPercentile": 99.9}),
}
MOST_ERROR_RATIO = 0.6


class Result(NamedTuple):
    error: float
    kept: int


def crops(classifier: Classifier, photographs: list[Path], count: int) -> list[Floats]:
    rng = np.random.default_rng(0)
    pictures = [Image.open(path).convert("RGB") for path in photographs]
    tensors = []
    for index in range(count):
        picture = pictures[index % len(pictures)]
        side = int(min(picture.size) * rng.uniform(0.4, 1))
        left, top = (int(rng.integers(size - side + 1)) for size in picture.size)
        tensors.append(classifier.tensor(picture.resize(classifier.size, box=(left, top, left + side, top + side))))
    return tensors


def nearest_neighbours(embeddings: Floats, gallery: Floats) -> NDArray[np.int64]:
    """For each picture, the most similar other one in the gallery, by cosine."""
    similarities = embeddings @ (gallery / np.linalg.norm(gallery, axis=1, keepdims=True)).T
    np.fill_diagonal(similarities, -np.inf)
    return similarities.argmax(1)


def judge(outputs: Floats, expected: Floats, has_classes: bool) -> Result:
    ours, theirs = (x.argmax(1) if has_classes else nearest_neighbours(x, expected) for x in (outputs, expected))
    return Result(float(np.linalg.norm(outputs - expected) / np.linalg.norm(expected)), int(np.sum(ours == theirs)))


def cached(path: Path, compute: Callable[[], Floats]) -> Floats:
    if not path.exists():
        np.save(path, compute())
    return np.load(path)


def runtime_outputs(
    model: Path, samples: list[Floats], images: list[Floats], method: str, activations: QuantType
) -> Floats:
    def compute() -> Floats:
        with tempfile.TemporaryDirectory() as scratch:
            kind, extra = RUNTIME_METHODS[method]
            prepared = prepare_for_runtime(model, Path(scratch))
            quantized = quantize_in_runtime(
                prepared, samples, calibrate_method=kind, activation_type=activations, extra_options=extra
            )
            return run_in_runtime(quantized, images, as_written=True)

    return cached(model.with_name(f"{method}-{activations.name}-{len(samples)}-{len(images)}.npy"), compute)


def main() -> int:
    parser = parser_with_dlac(__doc__)
    parser.add_argument("--model", default="resnet18.a1_in1k", help="a timm model (default: %(default)s)")
    parser.add_argument("--config", default="nv_small", choices=["nv_full", "nv_large", "nv_small"])
    parser.add_argument("--samples", type=int, default=32, help="crops to calibrate on (default: %(default)s)")
    parser.add_argument("--crops", type=int, default=200, help="crops to count over (default: %(default)s)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the model and ONNX Runtime's results for reuse")
    parser.add_argument("--runtime-only", action="store_true", help="leave dlac out")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    has_classes = timm.get_pretrained_cfg(args.model).num_classes > 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)) / args.model
        folder.mkdir(parents=True, exist_ok=True)
        model = folder / "model.onnx"
        classifier = (describe if model.exists() else export)(args.model, model)
        samples, images = crops(classifier, FOR_CALIBRATION, args.samples), crops(classifier, HELD_OUT, args.crops)
        expected = cached(folder / f"float-{args.crops}.npy", lambda: run_in_runtime(model, images))

        def report(name: str, outputs: Floats) -> Result:
            result = judge(outputs, expected, has_classes)
            print(f"{name:40} keeps {result.kept:3} of {args.crops}; relative L2 {result.error:.4f}", flush=True)
            return result

        def try_runtime(method: str, activations: QuantType) -> Result:
            outputs = runtime_outputs(model, samples, images, method, activations)
            return report(f"ONNX Runtime, {method}, {activations.name}", outputs)

        # The two types round to nearly the same numbers, so only the best method gets both.
        unsigned = {method: try_runtime(method, QuantType.QUInt8) for method in RUNTIME_METHODS}
        theirs = [*unsigned.values(), try_runtime(min(unsigned, key=unsigned.__getitem__), QuantType.QInt8)]
        if args.runtime_only:
            return 0
        loadable = Loadable(args.dlac, model, calibrate(args.dlac, model, samples, folder), args.config)
        ours = report(f"dlac, {args.config}", np.stack(list(map(loadable, images))))
    most_kept, ratio = max(result.kept for result in theirs), ours.error / min(theirs).error
    print(f"dlac keeps {ours.kept} and ONNX Runtime at best {most_kept}; dlac has {ratio:.2f} of its least error")
    return int(ours.kept <= most_kept or ratio > MOST_ERROR_RATIO)


if __name__ == "__main__":
    sys.exit(main())
