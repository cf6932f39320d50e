#!/usr/bin/env python3
"""Compare Caffe networks with OpenCV's reader on seeded inputs. Needs a 4.x opencv-python-headless."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import onnx

BOUND = 1e-4


def detections(rows: np.ndarray) -> np.ndarray:
    """OpenCV fills a fixed shape with zeros, and has another order."""
    return np.array(sorted((row for row in rows[0, 0] if row[2] > 0), key=lambda row: (row[0], row[1], -row[2])))


def largest_errors(dlac: Path, prototxt: str, weights: str, targets: list[str], scale: float) -> list[float]:
    model = [prototxt, "--caffemodel", weights]
    ports = json.loads(subprocess.check_output([dlac, "inspect", *model, "--json"]))["inputs"]
    random = np.random.default_rng(1)
    inputs = {}
    net = cv2.dnn.readNetFromCaffe(prototxt, weights)
    net.enableWinograd(False)
    for port in ports:
        shape = [1, *map(int, re.findall(r",(\d+)", port["type"]))]
        inputs[port["name"]] = random.uniform(-scale, scale, shape).astype(np.float32)
        net.setInput(inputs[port["name"]], port["name"])
        model += ["--input-shape", f"{port['name']}={'x'.join(map(str, shape))}"]
    names = net.getUnconnectedOutLayersNames()
    expected = net.forward(names)
    errors = []
    for target in targets:
        with tempfile.TemporaryDirectory() as folder:
            np.savez(f"{folder}/inputs.npz", **inputs)  # type: ignore[arg-type]
            flags = ["--target", target, "--threads", "1", "--output-dir", folder, "--input", f"{folder}/inputs.npz"]
            subprocess.run([dlac, "run", *model, *flags], check=True, stdout=subprocess.DEVNULL)
            each = []
            for index, (name, theirs) in enumerate(zip(names, expected, strict=True)):
                ours = onnx.numpy_helper.to_array(onnx.load_tensor(f"{folder}/output_{index}.pb"))
                if net.getLayer(name).type == "DetectionOutput":
                    ours, theirs = detections(ours), detections(theirs)
                each.append(float(np.linalg.norm(ours - theirs.reshape(ours.shape)) / np.linalg.norm(theirs)))
            errors.append(max(each))
    return errors


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dlac", type=Path, default=Path(__file__).parents[2] / "build/bin/dlac")
    parser.add_argument("--targets", default="reference,c")
    parser.add_argument(
        "--network", nargs=3, action="append", required=True, metavar=("PROTOTXT", "CAFFEMODEL", "LARGEST_INPUT")
    )
    options = parser.parse_args()
    failures = 0
    for prototxt, weights, scale in options.network:
        errors = largest_errors(options.dlac, prototxt, weights, options.targets.split(","), float(scale))
        print(weights, *(f"{error:.1e}" for error in errors), flush=True)
        failures += not all(error <= BOUND for error in errors)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
