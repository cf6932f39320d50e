"""Writes Caffe's two files, and runs them in OpenCV."""

import cv2
import numpy as np


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def blob(array, form="float"):
    array = np.asarray(array, np.float32)
    shape = field(7, field(1, b"".join(map(varint, array.shape))))
    if form == "four axes":
        shape = b"".join(field(axis + 1, size) for axis, size in enumerate((1,) * (4 - array.ndim) + array.shape))
    if form == "double":
        return shape + field(8, array.astype("<f8").tobytes())
    if form == "unpacked":
        return shape + b"".join(varint(5 << 3 | 5) + number.tobytes() for number in array.ravel())
    if form.startswith("raw"):
        return shape + field(10, ["f8", "f4", "f2"].index(form[4:])) + field(12, array.astype(form[4:]).tobytes())
    return shape + field(5, array.tobytes()) + field(6, bytes(array.nbytes)) * (form == "with gradients")


def stored_layer(name, arrays, syntax=2, form="float", bottoms="x", tops=""):
    blobs = [blob(array, form) for array in arrays]
    if syntax == 0:
        return field(2, field(1, field(1, name) + b"".join(field(50, each) for each in blobs)))
    in_net, *numbers = (2, 4, 2, 3, 6) if syntax == 1 else (100, 1, 3, 4, 7)
    lists = zip(numbers, [[name], bottoms.split(), tops.split(), blobs], strict=True)
    return field(in_net, b"".join(field(number, each) for number, values in lists for each in values))


def caffemodel(weights, **options):
    return field(1, "net") + b"".join(stored_layer(name, arrays, **options) for name, arrays in weights.items())


def layer(kind, settings="", bottoms="x", tops="y", name=None):
    blobs = [f'bottom: "{each}"' for each in bottoms.split()] + [f'top: "{each}"' for each in tops.split()]
    return f'layer {{\n  name: "{name or tops.split()[0]}" type: "{kind}" {" ".join(blobs)}\n  {settings}\n}}\n'


def dims(shape):
    return " ".join(f"dim: {size}" for size in shape)


def input_layer(name, shape):
    return layer("Input", f"input_param {{ shape {{ {dims(shape)} }} }}", "", name)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def write(folder, text, weights, stem="net", **options):
    (folder / f"{stem}.prototxt").write_text(text)
    (folder / f"{stem}.caffemodel").write_bytes(caffemodel(weights, **options))
    return folder / f"{stem}.prototxt"


def in_opencv(prototxt, inputs):
    net = cv2.dnn.readNetFromCaffe(str(prototxt), str(prototxt.with_suffix(".caffemodel")))
    for name, array in inputs.items():
        net.setInput(array, name)
    return net.forward(net.getUnconnectedOutLayersNames())


def assert_close(got, expected, bound=1e-4):
    """OpenCV adds and drops axes of size 1."""
    got, expected = np.squeeze(got).astype(np.float64), np.squeeze(expected).astype(np.float64)
    assert got.shape == expected.shape
    assert np.linalg.norm(got - expected) <= bound * np.linalg.norm(expected)


# A classifier with a layer of each usual kind, most of them in place.
CLASSIFIER = (
    layer("Convolution", "convolution_param { num_output: 8 kernel_size: 3 pad: 1 }", "x", "conv")
    + layer("BatchNorm", "", "conv", "conv", "norm")
    + layer("Scale", "scale_param { bias_term: true }", "conv", "conv", "scale")
    + layer("ReLU", "relu_param { negative_slope: 0.25 }", "conv", "conv", "leaky")
    + layer("Pooling", "pooling_param { pool: MAX kernel_size: 3 stride: 2 }", "conv", "pool")
    + layer("InnerProduct", "inner_product_param { num_output: 10 }", "pool", "scores")
)
CLASSIFIER_WEIGHTS = {
    "conv": [normal(8, 3, 3, 3) / 50, normal(8)],
    "norm": [normal(8, seed=1) / 4, np.full(8, 0.2), [2]],
    "scale": [1 + normal(8, seed=2) / 8, normal(8, seed=3)],
    "scores": [normal(10, 128) / 100, normal(10)],
}
