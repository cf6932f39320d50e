#!/usr/bin/env python3
"""Compare int8 on nv_full and nv_small with ONNX Runtime's static quantisation, on the zoo's table models.

Both get the same calibration images. The error is relative L2 against the float model, over other images.
"""

import json
import logging
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
import onnx

from int8_tools import (
    ROOT,
    Floats,
    Loadable,
    calibrate,
    parser_with_dlac,
    prepare_for_runtime,
    quantize_in_runtime,
    run_in_runtime,
)

sys.path.append(str(ROOT / "zoo"))
from make_zoo import sample

CONFIGS = ["nv_full", "nv_small"]
MOST_RATIO = 1.25


def draw_images(case: Path, count: int) -> list[Floats]:
    shape = onnx.load_tensor(case / "test_data_set_0/input_0.pb").dims
    port = onnx.helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, shape)
    rng = np.random.default_rng([zlib.crc32(case.name.encode()), 8])
    return [sample(port, rng) for _ in range(count)]


def runtime_scores(model: Path, samples: list[Floats], images: list[Floats], saved: Path) -> Floats:
    """The float model's scores, and the quantised one's."""
    if not saved.exists():
        with tempfile.TemporaryDirectory() as folder:
            quantized = quantize_in_runtime(prepare_for_runtime(model, Path(folder)), samples)
            theirs = run_in_runtime(quantized, images, as_written=True)
        saved.parent.mkdir(parents=True, exist_ok=True)
        np.save(saved, [run_in_runtime(model, images), theirs])
    return np.load(saved)


def main() -> int:
    parser = parser_with_dlac(__doc__)
    parser.add_argument("zoo", type=Path, help="a folder that zoo/make_zoo.py wrote")
    parser.add_argument("names", nargs="*", help="default: all 43")
    parser.add_argument("--samples", type=int, default=4, help="images to calibrate on (default: %(default)s)")
    parser.add_argument("--images", type=int, default=4, help="images to measure on (default: %(default)s)")
    parser.add_argument("--cache", type=Path, metavar="DIR", help="keep ONNX Runtime's results for the next run")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    models = json.loads((ROOT / "zoo/models.json").read_text())["models"]
    print(f"{'model':30} {'ONNX Runtime':>12}" + "".join(f" {config:>9} {'ratio':>5}" for config in CONFIGS))
    ratios = []
    for name in args.names or [name for name, facts in models.items() if facts["group"] == "table"]:
        model, drawn = args.zoo / name / "model.onnx", draw_images(args.zoo / name, args.samples + args.images)
        samples, images = drawn[: args.samples], drawn[args.samples :]
        with tempfile.TemporaryDirectory() as scratch:
            saved = (args.cache or Path(scratch)) / f"{name}-{args.samples}-{args.images}.npy"
            expected, theirs = runtime_scores(model, samples, images, saved)
            table = calibrate(args.dlac, model, samples, Path(scratch))
            ours = [list(map(Loadable(args.dlac, model, table, config), images)) for config in CONFIGS]
        yardstick, *errors = (
            np.linalg.norm(scores - expected) / np.linalg.norm(expected) for scores in [theirs, *ours]
        )
        ratios.append([error / yardstick for error in errors])
        print(f"{name:30} {yardstick:12.4f}" + "".join(f" {e:9.4f} {e / yardstick:5.2f}" for e in errors), flush=True)
    for config, column in zip(CONFIGS, np.transpose(ratios), strict=True):
        print(f"{config}: median ratio {np.median(column):.2f}, worst {column.max():.2f}, limit {MOST_RATIO}")
    return int(np.max(ratios) > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
