#!/usr/bin/env python3
"""Classify five photographs with a pretrained timm network on each target, and compare with ONNX Runtime.

The network is downloaded from the Hugging Face Hub and exported with PyTorch's default settings. dlac gets
the photographs as image files, so its decoding and normalisation are checked too.
"""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnx
import onnxruntime as ort
import skimage.data
import timm
import torch
from numpy.typing import NDArray
from onnx import numpy_helper
from PIL import Image, ImageOps

ROOT = Path(__file__).resolve().parent.parent
PHOTOGRAPHS = ["astronaut.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg"]
TARGETS = ["nvdla", "c"]

Floats: TypeAlias = NDArray[np.float32]


@dataclass
class Classifier:
    """An exported network and the pictures that it expects. The mean and deviation apply to pixels in 0..1."""

    path: Path
    size: tuple[int, int]  # width, height
    mean: tuple[float, ...]
    std: tuple[float, ...]

    def tensor(self, picture: Image.Image) -> Floats:
        pixels = (np.asarray(picture) / 255 - self.mean) / self.std
        return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)


def describe(name: str, path: Path) -> Classifier:
    """The pictures that the network expects, at most 256 pixels wide: a transformer's positions are resampled."""
    config = timm.get_pretrained_cfg(name)
    side = config.input_size[-1] if config.input_size[-1] <= 256 else 224
    return Classifier(path, (side, side), config.mean, config.std)


def export(name: str, path: Path) -> Classifier:
    """Stops if the exported model does not give PyTorch's results: some exporters' optimisers corrupt weights."""
    classifier = describe(name, path)
    sized = {"img_size": classifier.size} if timm.get_pretrained_cfg(name).fixed_input_size else {}
    network = timm.create_model(name, pretrained=True, **sized).eval()
    image = classifier.tensor(load_photograph(PHOTOGRAPHS[0], classifier.size))
    torch.onnx.export(network, (torch.from_numpy(image),), path, external_data=False, verbose=False)
    with torch.no_grad():
        expected = network(torch.from_numpy(image)).numpy()
    session = ort.InferenceSession(path, providers=["CPUExecutionProvider"])
    (exported,) = session.run(None, {session.get_inputs()[0].name: image})
    if (error := np.linalg.norm(exported - expected) / np.linalg.norm(expected)) > 1e-4:
        path.unlink()
        sys.exit(f"the export of {name} is off from PyTorch by {error:.2g}; try another version of onnxscript")
    return classifier


def load_photograph(name: str, size: tuple[int, int]) -> Image.Image:
    return ImageOps.fit(Image.open(Path(skimage.data.data_dir) / name).convert("RGB"), size)


def run_dlac(dlac: Path, classifier: Classifier, target: str, picture: Path) -> Floats:
    outputs = picture.with_suffix(f".{target}")
    command = [str(dlac), "run", str(classifier.path), "--target", target, "--input", str(picture)]
    command += ["--mean", ",".join(map(str, classifier.mean)), "--std", ",".join(map(str, classifier.std))]
    run = subprocess.run([*command, "--output-dir", str(outputs)], capture_output=True, text=True, check=False)
    if run.returncode:
        sys.exit(f"dlac run --target {target} ended with status {run.returncode} on {picture.name}:\n{run.stderr}")
    return numpy_helper.to_array(onnx.load_tensor(outputs / "output_0.pb"))


def count_agreements(dlac: Path, classifier: Classifier, folder: Path) -> int:
    """Print a row per photograph and target, and return how many have ONNX Runtime's top class."""
    session = ort.InferenceSession(classifier.path, providers=["CPUExecutionProvider"])
    print(f"{'photograph':16} {'target':6} {'class':>5} {'ONNX Runtime':>12} {'relative L2':>11}")
    agreements = 0
    for name in PHOTOGRAPHS:
        picture, path = load_photograph(name, classifier.size), (folder / name).with_suffix(".png")
        picture.save(path)
        (expected,) = session.run(None, {session.get_inputs()[0].name: classifier.tensor(picture)})
        for target in TARGETS:
            scores = run_dlac(dlac, classifier, target, path)
            error = np.linalg.norm(scores - expected) / np.linalg.norm(expected)
            print(f"{path.stem:16} {target:6} {scores.argmax():5} {expected.argmax():12} {error:11.1e}", flush=True)
            agreements += int(scores.argmax() == expected.argmax())
    return agreements


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="resnet18.a1_in1k", help="a timm model (default: %(default)s)")
    parser.add_argument("--dlac", type=Path, default=ROOT / "build/bin/dlac", help="default: build/bin/dlac")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the model, pictures and outputs in DIR")
    args = parser.parse_args()
    if not args.dlac.is_file():
        parser.error(f"{args.dlac} does not exist; build dlac, or pass --dlac")
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        agreements = count_agreements(args.dlac.resolve(), export(args.model, folder / "model.onnx"), folder)
    runs = len(PHOTOGRAPHS) * len(TARGETS)
    print(f"{agreements} of {runs} runs give ONNX Runtime's top class")
    return int(agreements != runs)


if __name__ == "__main__":
    sys.exit(main())
