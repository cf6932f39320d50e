"""Small networks for each layer. OpenCV gives the expected outputs, unless it lacks the layer or departs from Caffe."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from caffe_files import CLASSIFIER, CLASSIFIER_WEIGHTS, input_layer, layer, normal

X = normal(2, 4, 7, 6)
Z = normal(2, 4, 7, 6, seed=1)


@dataclass
class Case:
    layers: str
    inputs: dict = field(default_factory=lambda: {"x": X})
    weights: dict = field(default_factory=dict)
    expected: Callable | None = None
    # Whether Caffe 1.0 runs it on a CPU.
    in_caffe: bool = True

    def text(self):
        return "".join(input_layer(name, array.shape) for name, array in self.inputs.items()) + self.layers


def one(kind, settings="", *blobs, inputs=None, tops="y", **options):
    inputs = inputs or {"x": X}
    return Case(layer(kind, settings, " ".join(inputs), tops), inputs, {"y": blobs} if blobs else {}, **options)


def fork(*arguments, **options):
    return one(*arguments, in_caffe=False, **options)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def per_channel(vector):
    return np.reshape(vector, (-1, 1, 1))


def windows(x, size, stride, pad=0):
    padded = np.pad(x, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    return np.lib.stride_tricks.sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]


def correlate(x, weights):
    return np.einsum("nchwij,kcij->nkhw", windows(x, weights.shape[-1], 1), weights)


def standardized(x, axes, inside=0.0, outside=0.0):
    return (x - x.mean(axes, keepdims=True)) / (np.sqrt(x.var(axes, keepdims=True) + inside) + outside)


def ranked(x, axis, count):
    """Among equals, the highest index is first."""
    return np.flip(np.argsort(x, axis, kind="stable"), axis).take(range(count), axis)


def convolution(settings, *shapes, kind="Convolution", **options):
    return one(kind, f"convolution_param {{ {settings} }}", *(normal(*shape) for shape in shapes), **options)


def pooling(settings, **options):
    return one("Pooling", f"pooling_param {{ {settings} }}", **options)


def pyramid(x):
    quarters = windows(x, 4, 4).mean((4, 5))
    return [np.concatenate([x.mean((2, 3)), quarters.reshape(len(x), -1)], 1)]


def with_mask(x):
    cells = windows(x, 2, 2).reshape(2, 4, 3, 3, 4)
    best = cells.argmax(4)
    return [cells.max(4), (2 * np.arange(3)[:, None] + best // 2) * 6 + 2 * np.arange(3) + best % 2]


def lstm_unit(c, gates, cont):
    i, f, o, g = np.split(gates, 4, -1)
    c = cont[..., None] * sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    return [c, sigmoid(o) * np.tanh(c)]


STEPS = {"x": normal(4, 2, 3, 2), "cont": np.float32([[1, 0], [1, 1], [0, 1], [1, 1]])}
LSTM = [normal(20, 6), normal(20), normal(20, 7), normal(20, 5)]
RNN = [normal(5, 6), normal(5), normal(5, 5), normal(5, 5, seed=1), normal(5, seed=1)]


def lstm(x, cont, static=None, h=None, c=None):
    exposed = h is not None
    h, c, rows = *((h[0], c[0]) if exposed else np.zeros((2, 2, 5))), []
    for step, goes_on in zip(x, cont, strict=True):
        gates = step.reshape(2, 6) @ LSTM[0].T + LSTM[1] + (goes_on[:, None] * h) @ LSTM[3].T
        c, h = lstm_unit(c, gates + (0 if static is None else static @ LSTM[2].T), goes_on)
        rows.append(h)
    return [np.stack(rows)] + [h, c] * exposed


def rnn(x, cont):
    h, rows = np.zeros((2, 5)), []
    for step, goes_on in zip(x, cont, strict=True):
        h = np.tanh(step.reshape(2, 6) @ RNN[0].T + RNN[1] + (goes_on[:, None] * h) @ RNN[2].T)
        rows.append(np.tanh(h @ RNN[3].T + RNN[4]))
    return [np.stack(rows)]


TWO = {"x": X, "z": Z}
THREE = {**TWO, "w": normal(2, 4, 7, 6, seed=2)}
TIES = {"x": np.round(X)}
EVEN = {"x": X[:, :, :6]}
MEAN, VARIANCE, GAIN, BIAS = normal(4), np.abs(normal(4, seed=1)) + 1, normal(4, seed=2), normal(4, seed=3)
KERNELS = normal(3, 4, 3, 3)
TIED = 'param { name: "w" } convolution_param { num_output: 3 kernel_size: 3 bias_term: false }'
REGIONS = np.float32([[0, 1, 2, 9, 11], [1, 0, 0, 3.2, 2.6], [1, 5, 5, 30, 5]])


def nvcaffe_norm(x):
    return [(x - per_channel(MEAN)) / np.sqrt(per_channel(VARIANCE) + 1e-5) * per_channel(GAIN) + per_channel(BIAS)]


CASES = {
    "classifier": Case(CLASSIFIER + layer("Softmax", "", "scores"), {"x": normal(2, 3, 8, 8)}, CLASSIFIER_WEIGHTS),
    "conv": convolution("num_output: 6 kernel_size: 3 pad: 1 stride: 2 group: 2", (6, 2, 3, 3), (6,)),
    "conv lists": convolution(
        "num_output: 3 kernel_size: [3, 2] pad: [2, 0] stride: [1, 2] dilation: [2, 1] bias_term: false", (3, 4, 3, 2)
    ),
    "conv sides": convolution(
        "num_output: 3 kernel_h: 1 kernel_w: 3 pad_h: 0 pad_w: 1 stride_h: 2 stride_w: 1", (3, 4, 1, 3), (3,)
    ),
    "conv one pad": convolution(
        "num_output: 3 kernel_size: 3 pad_w: 1 bias_term: false",
        KERNELS.shape,
        expected=lambda x: [correlate(np.pad(x, [(0, 0)] * 3 + [(1, 1)]), KERNELS)],
    ),
    "conv 3d": convolution(
        "num_output: 2 kernel_size: [2, 3, 2] pad: [0, 1, 1] stride: [1, 1, 1] dilation: [1, 1, 1]",
        (2, 3, 2, 3, 2),
        (2,),
        inputs={"x": normal(1, 3, 4, 5, 4)},
    ),
    "conv axis": convolution(
        "num_output: 3 kernel_size: 3 axis: 2 bias_term: false",
        KERNELS.shape,
        inputs={"x": np.stack([X, Z])},
        expected=lambda x: [np.stack([correlate(each, KERNELS) for each in x])],
    ),
    "conv two bottoms": convolution(
        "num_output: 3 kernel_size: 3 bias_term: false",
        KERNELS.shape,
        inputs=TWO,
        tops="y v",
        expected=lambda x, z: [correlate(x, KERNELS), correlate(z, KERNELS)],
    ),
    "depthwise": convolution(
        "num_output: 4 group: 4 kernel_size: 3", (4, 1, 3, 3), (4,), kind="ConvolutionDepthwise", in_caffe=False
    ),
    "deconv": convolution(
        "num_output: 6 kernel_size: 4 pad: 1 stride: 2 group: 2", (4, 3, 4, 4), (6,), kind="Deconvolution"
    ),
    "im2col": convolution(
        "kernel_size: 3 stride: 2 pad: 1",
        kind="Im2col",
        expected=lambda x: [windows(x, 3, 2, 1).transpose(0, 1, 4, 5, 2, 3).reshape(2, 36, 4, 3)],
    ),
    "shared weights": Case(
        layer("Convolution", TIED, "x", "y") + layer("Convolution", TIED, "z", "v"),
        TWO,
        {"v": [KERNELS]},
        lambda x, z: [correlate(x, KERNELS), correlate(z, KERNELS)],
    ),
    "bilinear filler": convolution(
        'num_output: 1 kernel_size: 4 stride: 2 bias_term: false weight_filler { type: "bilinear" } }'
        "param { lr_mult: 0",
        kind="Deconvolution",
        inputs={"x": np.float32([[[[2]]]])},
        expected=lambda x: [2 * np.outer([0.25, 0.75, 0.75, 0.25], [0.25, 0.75, 0.75, 0.25])],
    ),
    **{
        f"pool {method} {kernel} {stride} {pad}": pooling(
            f"pool: {method} kernel_size: {kernel} stride: {stride} pad: {pad}"
        )
        for method in ["MAX", "AVE"]
        for kernel, stride, pad in [(2, 2, 0), (3, 2, 0), (3, 2, 1), (2, 2, 1), (3, 3, 2), (4, 3, 1), (3, 1, 1)]
    },
    "pool sides": pooling("pool: AVE kernel_h: 3 kernel_w: 2 stride_h: 3 stride_w: 1 pad_h: 1 pad_w: 0"),
    "pool larger than its image": pooling("kernel_size: 8 stride: 3", expected=lambda x: [x.max((2, 3))]),
    "pool behind its image": pooling(
        "kernel_size: 1 stride: 2",
        expected=lambda x: [np.pad(x[:, :, ::2, ::2], [(0, 0)] * 3 + [(0, 1)], constant_values=np.finfo("f").min)],
    ),
    "pool ceil_mode": pooling("kernel_size: 3 stride: 2 ceil_mode: false", in_caffe=False),
    **{
        f"pool {word}": pooling(
            f"kernel_size: 3 stride: 2 {word}", expected=lambda x: [windows(x, 3, 2).max((4, 5))], in_caffe=False
        )
        for word in ["round_mode: FLOOR", "torch_pooling: true"]
    },
    "pool global max": pooling("pool: MAX global_pooling: true"),
    "pool global average": pooling("pool: AVE global_pooling: true"),
    "pool stochastic": pooling(
        "pool: STOCHASTIC kernel_size: 2 stride: 2",
        inputs={"x": np.maximum(X[:, :, :6], 0)},
        expected=lambda x: [windows(x * x, 2, 2).sum((4, 5)) / (windows(x, 2, 2).sum((4, 5)) + 1e-30)],
        in_caffe=False,
    ),
    "pool mask": pooling("kernel_size: 2 stride: 2", inputs=EVEN, tops="y mask", expected=with_mask),
    "spp": one("SPP", "spp_param { pyramid_height: 2 pool: AVE }", inputs={"x": normal(2, 3, 8, 8)}, expected=pyramid),
    "lrn": one("LRN", "lrn_param { local_size: 3 alpha: 0.5 beta: 0.6 }"),
    "lrn k": one("LRN", "lrn_param { local_size: 1 k: 2 }", expected=lambda x: [x * (2 + x * x) ** -0.75]),
    "lrn within": one(
        "LRN",
        "lrn_param { local_size: 3 alpha: 0.5 k: 2 norm_region: WITHIN_CHANNEL }",
        expected=lambda x: [x * (1 + 0.5 * windows(x * x, 3, 1, 1).mean((4, 5))) ** -0.75],
    ),
    "batch norm": one("BatchNorm", "batch_norm_param { eps: 0.1 }", 9 * MEAN, 9 * VARIANCE, [9]),
    "batch norm factor 0": one("BatchNorm", "", MEAN, VARIANCE, [0]),
    "batch norm of the batch": one(
        "BatchNorm",
        "batch_norm_param { use_global_stats: false }",
        *[MEAN, VARIANCE, [1]],
        expected=lambda x: [standardized(x, (0, 2, 3), 1e-5)],
    ),
    "batch norm nvcaffe": fork(
        "BatchNorm", "batch_norm_param { scale_bias: true }", MEAN, VARIANCE, [7], GAIN, BIAS, expected=nvcaffe_norm
    ),
    "batch norm digits": fork(
        "BatchNorm", "", *map(per_channel, [GAIN, BIAS, MEAN, VARIANCE]), [7], expected=nvcaffe_norm
    ),
    "mvn": one("MVN"),
    "mvn across": one(
        "MVN", "mvn_param { across_channels: true eps: 0.5 }", expected=lambda x: [standardized(x, (1, 2, 3), 0, 0.5)]
    ),
    "mvn mean": one("MVN", "mvn_param { normalize_variance: false }"),
    "normalize": fork("Normalize", "norm_param { across_spatial: false channel_shared: false }", GAIN),
    "normalize all": fork("Normalize", "", [3]),
    "softmax": one("Softmax"),
    "softmax axis": one("Softmax", "softmax_param { axis: -1 }"),
    "scale": one("Scale", "scale_param { bias_term: true }", GAIN, BIAS),
    "scale axes": one("Scale", "scale_param { axis: 2 num_axes: -1 }", normal(7, 6)),
    "scale scalar": one("Scale", "scale_param { num_axes: 0 }", 3, expected=lambda x: [3 * x]),
    "scale two bottoms": one("Scale", "scale_param { axis: 0 }", inputs={"x": X, "z": normal(2, 4)}),
    "scale gates": fork("Scale", "scale_param { axis: 0 }", inputs={"x": X, "z": normal(2, 4, 1, 1)}),
    "scale two bottoms and bias": one(
        "Scale",
        "scale_param { bias_term: true }",
        BIAS,
        inputs={"x": X, "z": GAIN},
        expected=lambda x, z: [x * per_channel(z) + per_channel(BIAS)],
    ),
    "bias": one("Bias", "", BIAS, expected=lambda x: [x + per_channel(BIAS)]),
    "bias two bottoms": one(
        "Bias", "bias_param { axis: -2 }", inputs={"x": X, "z": normal(7, 6)}, expected=lambda x, z: [x + z]
    ),
    "eltwise sum": one("Eltwise", inputs=THREE),
    "eltwise coefficients": one("Eltwise", "eltwise_param { coeff: [0.5, -1, 2] }", inputs=THREE),
    "eltwise product": one("Eltwise", "eltwise_param { operation: PROD }", inputs=THREE),
    "eltwise max": one("Eltwise", "eltwise_param { operation: MAX }", inputs=THREE),
    "axpy": fork("Axpy", inputs={"a": normal(2, 4, 1, 1), **TWO}, expected=lambda a, x, z: [a * x + z]),
    "inner product": one("InnerProduct", "inner_product_param { num_output: 5 }", normal(5, 168), normal(5)),
    "inner product axis": one(
        "InnerProduct", "inner_product_param { num_output: 5 axis: 2 bias_term: false }", normal(5, 42)
    ),
    "inner product of all": one(
        "InnerProduct",
        "inner_product_param { num_output: 5 axis: 0 transpose: true }",
        normal(336, 5),
        normal(5),
        expected=lambda x: [x.ravel() @ normal(336, 5) + normal(5)],
    ),
    "embed": one(
        "Embed",
        "embed_param { num_output: 4 input_dim: 5 }",
        normal(5, 4),
        BIAS,
        inputs={"x": np.float32([[4, 0, 2], [1, 1, 3]])},
        expected=lambda x: [normal(5, 4)[x.astype(int)] + BIAS],
    ),
    **{
        f"reduction {name}": one(
            "Reduction",
            f"reduction_param {{ operation: {name} axis: 2 coeff: 3 }}",
            expected=lambda x, f=f: [3 * f(x).sum((2, 3))],
        )
        for name, f in {"SUM": np.positive, "ASUM": np.abs, "SUMSQ": np.square, "MEAN": lambda x: x / 42}.items()
    },
    "argmax": one("ArgMax", "argmax_param { axis: 1 }", inputs=TIES, expected=lambda x: [ranked(x, 1, 1)]),
    "argmax values": one(
        "ArgMax", "argmax_param { axis: -1 top_k: 2 out_max_val: true }", expected=lambda x: [-np.sort(-x)[..., :2]]
    ),
    "argmax pairs": one(
        "ArgMax",
        "argmax_param { top_k: 5 out_max_val: true }",
        inputs=TIES,
        expected=lambda x: [np.stack([ranked(x.reshape(2, -1), 1, 5), -np.sort(-x.reshape(2, -1))[:, :5]], 1)],
    ),
    **{kind: one(kind) for kind in ["AbsVal", "BNLL", "Dropout", "ReLU", "Sigmoid", "TanH"]},
    "ReLU6": fork("ReLU6", inputs={"x": 5 * X}),
    "Mish": fork("Mish"),
    "leaky": one("ReLU", "relu_param { negative_slope: -0.3 engine: CAFFE }"),
    "prelu": one("PReLU", "", GAIN),
    "prelu shared": one(
        "PReLU", "prelu_param { channel_shared: true }", 0.3, expected=lambda x: [np.maximum(x, 0.3 * x)]
    ),
    "elu": one("ELU", "elu_param { alpha: 0.7 }"),
    "exp": one("Exp", "exp_param { base: 2 scale: 0.5 shift: 1 }"),
    "log": one("Log", "log_param { base: 10 scale: 0.5 shift: 4 }", expected=lambda x: [np.log10(0.5 * x + 4)]),
    "power": one("Power", "power_param { power: 1.5 scale: 0.5 shift: 4 }"),
    "power of negatives": one("Power", "power_param { power: 3 }"),
    "power constant": one("Power", "power_param { power: 2 scale: 0 shift: 3 }"),
    "clip": fork("Clip", "clip_param { min: -0.5 max: 1 }", expected=lambda x: [x.clip(-0.5, 1)]),
    "swish": fork("Swish", "swish_param { beta: 2 }", expected=lambda x: [x * sigmoid(2 * x)]),
    "threshold": one("Threshold", "threshold_param { threshold: 1 }", inputs=TIES, expected=lambda x: [x > 1]),
    "dropout unscaled": fork("Dropout", "dropout_param { dropout_ratio: 0.25 scale_train: false }"),
    "concat": one("Concat", inputs=THREE),
    "concat_dim": one(
        "Concat", "concat_param { concat_dim: 3 }", inputs=TWO, expected=lambda x, z: [np.concatenate([x, z], 3)]
    ),
    "slice": one("Slice", tops="y v", expected=lambda x: np.split(x, 2, 1)),
    "slice points": one(
        "Slice", "slice_param { axis: 2 slice_point: [1, 5] }", tops="y v u", expected=lambda x: np.split(x, [1, 5], 2)
    ),
    "slice_dim": one("Slice", "slice_param { slice_dim: 0 }", tops="y v", expected=lambda x: [x[:1], x[1:]]),
    "split": one("Split", tops="y v", expected=lambda x: [x, x]),
    "in place on a view": Case(
        layer("Split", "", "x", "a b") + layer("ReLU", "", "a", "a", "relu") + layer("Eltwise", "", "a b"),
        expected=lambda x: [2 * np.maximum(x, 0)],
    ),
    "in place on the input": Case(layer("Power", "power_param { shift: 1 }", "x", "x", "shift") + layer("TanH")),
    "silence": Case(
        layer("Slice", "", "x", "y v") + layer("Silence", "", "v", "", "quiet"), expected=lambda x: [x[:, :2]]
    ),
    "flatten": one("Flatten", "flatten_param { axis: 1 end_axis: -2 }"),
    "reshape": one("Reshape", "reshape_param { shape { dim: [0, -1, 3] } }"),
    "reshape part": one("Reshape", "reshape_param { shape { dim: [2, 2] } axis: 1 num_axes: 1 }"),
    "reshape at the end": one("Reshape", "reshape_param { shape { dim: 1 } axis: -1 }", expected=lambda x: [x]),
    "permute": fork("Permute", "permute_param { order: [0, 3, 1] }", expected=lambda x: [x.transpose(0, 3, 1, 2)]),
    "permute all": fork("Permute", "permute_param { order: [0, 2, 3, 1] }"),
    "shuffle": fork("ShuffleChannel", "shuffle_channel_param { group: 2 }", inputs={"x": normal(2, 6, 3, 2)}),
    "crop": one("Crop", "crop_param { offset: 2 }", inputs={"x": X, "z": normal(2, 1, 4, 3)}),
    "crop offsets": one("Crop", "crop_param { axis: 1 offset: [1, 0, 2] }", inputs={"x": X, "z": normal(2, 2, 4, 3)}),
    "tile": one("Tile", "tile_param { axis: 2 tiles: 3 }", expected=lambda x: [np.tile(x, (1, 1, 3, 1))]),
    "reindex": one("BatchReindex", inputs={"x": X, "z": np.float32([1, 1, 0])}, expected=lambda x, z: [x[[1, 1, 0]]]),
    "filter": one(
        "Filter", inputs={"x": normal(4, 3), "z": np.float32([[0], [2], [0], [-1]])}, expected=lambda x, z: [x[1::2]]
    ),
    "constants": Case(
        layer("Parameter", "parameter_param { shape { dim: 4 } }", "", "p")
        + layer("DummyData", "dummy_data_param { shape { dim: 4 } data_filler { value: 2 } }", "", "d")
        + layer("Scale", "", "x p", "s")
        + layer("Bias", "", "s d"),
        weights={"p": [GAIN]},
        expected=lambda x: [x * per_channel(GAIN) + 2],
    ),
    "lstm": one("LSTM", "recurrent_param { num_output: 5 }", *LSTM[:2], LSTM[3], inputs=STEPS, expected=lstm),
    "lstm exposed": one(
        "LSTM",
        "recurrent_param { num_output: 5 expose_hidden: true }",
        *LSTM,
        inputs={**STEPS, "static": normal(2, 7), "h": normal(1, 2, 5), "c": normal(1, 2, 5, seed=1)},
        tops="y h_end c_end",
        expected=lstm,
    ),
    "lstm unit": one(
        "LSTMUnit",
        inputs={"c": normal(1, 2, 5), "gates": normal(1, 2, 20), "cont": np.float32([[0, 1]])},
        tops="y h",
        expected=lstm_unit,
    ),
    "rnn": one("RNN", "recurrent_param { num_output: 5 }", *RNN, inputs=STEPS, expected=rnn),
    "interp size": fork("Interp", "interp_param { height: 9 width: 4 }"),
    "interp like": fork("Interp", inputs={"x": X, "z": normal(1, 1, 4, 2)}, expected=lambda x, z: [x[..., ::2, ::5]]),
    "interp zoom": fork(
        "Interp",
        "interp_param { zoom_factor: 2 pad_end: -1 }",
        inputs={"x": np.float32([[[[0, 2, 9], [4, 8, 9], [9, 9, 9]]]])},
        expected=lambda x: [np.float32([[0, 1, 2], [2, 3.5, 5], [4, 6, 8]])],
    ),
    "interp shrink": fork(
        "Interp",
        "interp_param { shrink_factor: 3 }",
        inputs={"x": normal(1, 2, 7, 10)},
        expected=lambda x: [x[..., ::3, ::3]],
    ),
    "upsample": fork("Upsample", "upsample_param { scale: 3 }", expected=lambda x: [x.repeat(3, 2).repeat(3, 3)]),
    "unpool": Case(
        layer("Pooling", "pooling_param { kernel_size: 2 stride: 2 }", "x", "p mask") + layer("Upsample", "", "p mask"),
        EVEN,
        expected=lambda x: [x * (x == windows(x, 2, 2).max((4, 5)).repeat(2, 2).repeat(2, 3))],
        in_caffe=False,
    ),
    "roi pooling": fork(
        "ROIPooling", "roi_pooling_param { pooled_h: 2 pooled_w: 3 spatial_scale: 0.5 }", inputs={"x": X, "z": REGIONS}
    ),
    "priors by default": fork(
        "PriorBox",
        "prior_box_param { min_size: 20.5 img_h: 40 img_w: 10 }",
        inputs={"x": normal(2, 1, 1, 1), "z": X},
        expected=lambda x, z: [[[-0.5, 0.25, 1.5, 0.75], [0.1] * 4]],
    ),
    **{
        f"priors {index}": fork(
            "PriorBox", f"prior_box_param {{ {settings} }}", inputs={"x": X[:1], "z": normal(1, 3, 70, 50)}
        )
        for index, settings in enumerate(
            [
                "min_size: 20 max_size: 45 aspect_ratio: [2, 3] clip: true variance: [0.1, 0.1, 0.2, 0.2]",
                "min_size: [10, 30] max_size: [20, 40] aspect_ratio: 2 flip: false clip: false step: 8 offset: 0.25"
                " variance: 0.3",
                "min_size: 20 step_h: 9 step_w: 7 clip: false variance: 0.1",
            ]
        )
    },
}
