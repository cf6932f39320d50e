import subprocess

import numpy as np
import pytest
from caffe_files import assert_close, in_opencv, input_layer, layer, normal, write
from layer_cases import CASES


def expected_of(case, model):
    return case.expected(*case.inputs.values()) if case.expected else in_opencv(model, case.inputs)


@pytest.mark.parametrize(
    "name, target",
    [(name, "reference") for name in CASES] + [(name, "c") for name in ["classifier", "lstm exposed", "unpool"]],
)
def test_a_layer_computes_what_caffe_does(run, tmp_path, name, target):
    case = CASES[name]
    model = write(tmp_path, case.text(), case.weights)
    for got, expected in zip(run(model, case.inputs, target=target).values(), expected_of(case, model), strict=True):
        assert_close(got, expected)


def test_caffe_itself_gives_the_same_shapes_and_numbers(request, run, tmp_path):
    if not request.config.getoption("caffe"):
        pytest.skip("--caffe is not given")
    for name, case in CASES.items():
        if case.in_caffe:
            model = write(tmp_path, case.text(), case.weights)
            got = run(model, case.inputs)
            files = [model, model.with_suffix(".caffemodel"), tmp_path / "inputs.npz", tmp_path / "caffe.npz"]
            subprocess.run([request.config.getoption("caffe"), *files], check=True)
            expected = np.load(files[-1])
            assert {top: got[top].shape for top in got} == {top: expected[top].shape for top in expected}, name
            for top in got:
                assert_close(got[top], expected[top])


def detector(folder, images, settings, shares_boxes=True):
    """Three classes on 5x4 cells of four boxes."""
    inputs = {
        "image": normal(images, 3, 50, 40),
        "cells": normal(images, 1, 5, 4),
        "offsets": normal(images, 80 * (4 if shares_boxes else 12)) / 2,
        "scores": np.random.default_rng(1).random((images, 80 * 3), np.float32),
    }
    priors = "prior_box_param { min_size: 12 max_size: 20 aspect_ratio: 2 clip: false variance: [0.1, 0.1, 0.2, 0.2] }"
    text = "".join(input_layer(name, array.shape) for name, array in inputs.items())
    text += layer("PriorBox", priors, "cells image", "priors")
    text += layer("DetectionOutput", f"detection_output_param {{ num_classes: 3 {settings} }}", "offsets scores priors")
    return write(folder, text, {}), inputs


USUAL = (
    "share_location: true background_label_id: 0 confidence_threshold: 0.3 nms_param { nms_threshold: 0.3 top_k: 30 }"
)


@pytest.mark.parametrize(
    "images, settings, target",
    [
        (1, USUAL + " code_type: CENTER_SIZE keep_top_k: 12", "reference"),
        (2, USUAL + " code_type: CENTER_SIZE keep_top_k: 12", "c"),
        (2, USUAL + " code_type: CORNER keep_top_k: 200", "reference"),
        (1, USUAL + " code_type: CENTER_SIZE keep_top_k: 50 clip: true", "reference"),
        (
            2,
            "share_location: false background_label_id: 1 code_type: CENTER_SIZE keep_top_k: 40"
            " confidence_threshold: 0.5 nms_param { nms_threshold: 0.45 }",
            "reference",
        ),
    ],
)
def test_detections_are_those_of_opencv(run, tmp_path, images, settings, target):
    model, inputs = detector(tmp_path, images, settings, "share_location: true" in settings)
    got = run(model, inputs, target=target)["y"]
    # OpenCV fills the rest of a fixed shape with zeros, and need not keep Caffe's order.
    rows = in_opencv(model, inputs)[0][0, 0]
    expected = sorted((row for row in rows if row[2] > 0), key=lambda row: (row[0], row[1], -row[2]))
    assert got.shape == (1, 1, len(expected), 7) and len(expected) >= 12
    assert_close(got, expected, 1e-5)


def test_without_detections_each_image_has_a_blank_row(run, tmp_path):
    model, inputs = detector(tmp_path, 2, "confidence_threshold: 1")
    assert run(model, inputs)["y"].tolist() == [[[[0] + [-1] * 6, [1] + [-1] * 6]]]


@pytest.mark.parametrize(
    "settings, box", [("", [0.22, 0.16, 0.48, 0.6]), ("variance_encoded_in_target: true", [0.4, -0.2, 0.8, 0.6])]
)
def test_corner_size_offsets_are_shares_of_the_prior(run, tmp_path, settings, box):
    inputs = {"offsets": np.float32([[1, -1, 2, 0]]), "scores": np.float32([[0.1, 0.9]])}
    inputs["priors"] = np.float32([[[0.2, 0.2, 0.4, 0.6], [0.1, 0.1, 0.2, 0.2]]])
    settings = f"detection_output_param {{ num_classes: 2 code_type: CORNER_SIZE {settings} }}"
    text = "".join(input_layer(name, array.shape) for name, array in inputs.items())
    text += layer("DetectionOutput", settings, " ".join(inputs))
    assert_close(run(write(tmp_path, text, {}), inputs)["y"], [0, 1, 0.9, *box])
