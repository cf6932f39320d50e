#!/usr/bin/env python3
"""Compile a Caffe classifier with nvdla_compiler for nv_small, and count on nvdla-sim how many labelled pictures it
gets right, beside NVIDIA's loadable of it. Both get the same int8 numbers: the picture over the table's scale."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

ATOM = 8


def classify(programs: Path, loadable: Path, pictures: np.ndarray, folder: Path) -> np.ndarray:
    port = json.loads(subprocess.check_output([programs / "dlac", "inspect", loadable, "--json"]))["tensors"][0]
    channels, rows, columns = np.ogrid[tuple(map(slice, pictures.shape[1:]))]
    places = rows * port["line_stride"] + columns * (4 if port["category"] == "image" else ATOM) + channels
    simulate: list[str | Path] = [
        programs / "nvdla-sim",
        loadable,
        "--config",
        "nv_small",
        "--threads",
        "1",
        "--input",
        "in",
    ]
    classes = []
    for picture in pictures:
        buffer = np.zeros(port["size"], np.int8)
        buffer[places] = picture
        buffer.tofile(folder / "in")
        subprocess.run([*simulate, "--output-prefix", "out"], cwd=folder, check=True, capture_output=True)
        classes.append(np.fromfile(folder / "out0.bin", np.int8)[:10].argmax())
    return np.array(classes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["prototxt", "caffemodel", "table", "nvidia_loadable"]:
        parser.add_argument(name, type=lambda path: Path(path).resolve())
    parser.add_argument("data", help="an .npz of 'pictures', NCHW as the network takes them, and 'labels' of 0..9")
    parser.add_argument(
        "--programs", type=lambda path: Path(path).resolve(), default=Path(__file__).parents[2] / "build/bin"
    )
    parser.add_argument("--limit", type=int, help="take only the first so many")
    options = parser.parse_args()
    pictures, labels = (np.load(options.data)[key][: options.limit] for key in ["pictures", "labels"])
    steps = np.rint(pictures / json.loads(options.table.read_text())["data"]["scale"]).clip(-128, 127)
    net = cv2.dnn.readNetFromCaffe(str(options.prototxt), str(options.caffemodel))
    floats = []
    for batch in np.array_split(pictures, max(len(pictures) // 100, 1)):
        net.setInput(batch)
        floats += list(net.forward().argmax(1))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        flags = ["--prototxt", options.prototxt, "--caffemodel", options.caffemodel, "--calibtable", options.table]
        subprocess.run(
            [options.programs / "nvdla_compiler", *flags, "--configtarget", "nv_small"], cwd=folder, check=True
        )
        ours, theirs = (
            classify(options.programs, loadable, steps, folder)
            for loadable in [folder / "fast-math.nvdla", options.nvidia_loadable]
        )
    for name, classes in {"OpenCV in floats": np.array(floats), "NVIDIA's loadable": theirs, "dlac's": ours}.items():
        print(f"{name}: {np.sum(classes == labels)} of {len(labels)} right, {np.sum(classes == floats)} as in floats")
    return int(np.sum(ours == labels) < np.sum(theirs == labels))


if __name__ == "__main__":
    sys.exit(main())
