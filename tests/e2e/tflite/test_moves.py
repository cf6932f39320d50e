"""Operators that move elements, shape arithmetic and detection."""

import pytest
from tflite_models import LiteRt, Model, assert_agree, check, options, run, targets

flexbuffers = pytest.importorskip("flatbuffers.flexbuffers")


def parts(m, x, count):
    return [m.tensor([], name="part", **x.like) for _ in range(count)]


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
def test_moves(tmp_path, dtype):
    m = Model()
    x, y = m.input([2, 6, 4, 8], dtype), m.input([2, 1, 4, 1], dtype)
    other = m.input([2, 6, 4, 3], dtype) if dtype == "uint8" else m.input([2, 6, 4, 3], **x.like)
    m.op("RESHAPE", [x, [4, -1, 3]])
    m.op("RESHAPE", [x], options("Reshape", newShape=[-1, 8]))
    m.op("SQUEEZE", [y], options("Squeeze", squeezeDims=[]))
    m.op("SQUEEZE", [y], options("Squeeze", squeezeDims=[-1]))
    m.op("EXPAND_DIMS", [x, -2])
    m.op("TRANSPOSE", [x, [2, 0, 3, 1]])
    m.op("REVERSE_V2", [x, [1]])
    m.op("CONCATENATION", [x, other, x], options("Concatenation", axis=-1))
    m.op("PACK", [x, x], options("Pack", valuesCount=2, axis=-2))
    m.op("UNPACK", [x], options("Unpack", num=4, axis=2), parts(m, x, 4))
    m.op("SPLIT", [1, x], options("Split", numSplits=3), parts(m, x, 3))
    m.op("SPLIT_V", [x, [2, -1, 1], -1], options("SplitV", numSplits=3), parts(m, x, 3))
    m.op("TILE", [y, [2, 3, 2, 1]])
    m.op("BROADCAST_TO", [y, [3, 2, 5, 4, 2]])
    m.op("SLICE", [x, [1, 2, 0, 3], [1, -1, 2, 4]])
    m.op("DEPTH_TO_SPACE", [x], options("DepthToSpace", blockSize=2))
    m.op("SPACE_TO_DEPTH", [x], options("SpaceToDepth", blockSize=2))
    pads = [[0, 1], [2, 1], [0, 3], [1, 0]]
    m.op("PAD", [x, pads])
    m.op("PADV2", [x, pads, m.constant([5], **x.like)])
    for mode in [0, 1]:
        m.op("MIRROR_PAD", [x, pads], options("MirrorPad", mode=mode))
    m.op("SPACE_TO_BATCH_ND", [x, [2, 3], [[1, 1], [0, 2]]])
    m.op("BATCH_TO_SPACE_ND", [m.input([12, 3, 4, 2], dtype), [2, 3], [[1, 0], [2, 1]]])
    m.op("BATCH_TO_SPACE_ND", [m.op("SPACE_TO_BATCH_ND", [m.input([2, 7, 3], dtype), [4], [[1, 0]]]), [4], [[0, 1]]])
    check(m, tmp_path, dtype == "uint8")


def test_strided_slices(tmp_path):
    m = Model()
    x = m.input([4, 5, 6, 7], "int8")
    for begin, end, strides, masks in [
        ([1, -4, 0, 2], [3, -1, 99, 7], [1, 2, 4, 1], {}),
        ([3, 99, -1], [0, -99, 1], [-1, -2, -3], {}),
        ([2, 2, 2, 2], [3, 3, 3, 3], [1, -1, 1, -2], {"beginMask": 3, "endMask": 14}),
        ([-1, 1, 2], [0, 4, 3], [1, 1, 1], {"shrinkAxisMask": 5}),
        ([1, 0, 2], [3, 0, 5], [1, 1, 2], {"ellipsisMask": 2}),
        (
            [0, 1, 0, 0, 3],
            [0, 3, 0, 0, 4],
            [1, 1, 1, 1, 1],
            {"newAxisMask": 9, "ellipsisMask": 4, "shrinkAxisMask": 16},
        ),
        ([1, 2, 0, 1], [2, 2, 3, 4], [1, 1, 1, 1], {"offset": True}),
    ]:
        m.op("STRIDED_SLICE", [x, begin, end, strides], options("StridedSlice", **masks))
    check(m, tmp_path)


def test_indices_that_the_run_gives(tmp_path):
    m = Model()
    x = m.input([3, 4, 5, 6])
    indices = m.input([3, 2, 2], "int32", m.random.integers(0, 3, (3, 2, 2)))
    for axis, batch in [(0, 0), (-2, 0), (1, 1), (3, 1)]:
        m.op("GATHER", [x, indices], options("Gather", axis=axis, batchDims=batch))
    m.op("GATHER_ND", [x, indices])
    m.op("SCATTER_ND", [indices, m.input([3, 2, 5]), [3, 4, 5]], dtype="float32")
    m.op(
        "ONE_HOT",
        [indices, 4, m.constant(2, "float32"), m.constant(-1, "float32")],
        options("OneHot", axis=1),
        dtype="float32",
    )
    starts = m.input([4], "int32", [1, 0, 2, 0])
    m.op("SLICE", [x, starts, [2, 4, 2, 3]])
    m.op("DYNAMIC_UPDATE_SLICE", [x, m.input([1, 4, 4, 6]), starts])
    m.op("WHERE", [m.input([3, 4], "bool")], dtype="int64")
    rows = m.input([4], "int32", [5, 0, 5, 2])
    for dtype, axis in [("float32", None), ("int8", None), ("int8", 0), ("int4", 0)]:
        m.op("EMBEDDING_LOOKUP", [rows, m.weights([6, 4], dtype, axis)], dtype="float32")
    check(m, tmp_path)


def test_shape_arithmetic_on_open_sizes(tmp_path):
    m = Model()
    x = m.input([1, 4, 3])
    x.stored.shapeSignature = [-1, -1, 3]
    shape = m.op("SHAPE", [x], options("Shape", outType=2), dtype="int32")
    batch, length = (
        m.op("STRIDED_SLICE", [shape, [i], [i + 1], [1]], options("StridedSlice", shrinkAxisMask=1)) for i in [0, 1]
    )
    flat = m.op("PACK", [batch, m.op("MUL", [length, 3], options("Mul"))], options("Pack", valuesCount=2))
    m.op(
        "ADD",
        [m.op("RESHAPE", [x, flat]), m.op("FILL", [flat, m.constant(2, "float32")], dtype="float32")],
        options("Add"),
    )
    m.op("RANGE", [1, length, 2])
    m.op("RANK", [x], dtype="int32")
    m.op("BROADCAST_ARGS", [shape, [2, 1, 1, 1]])
    check(m, tmp_path)
    feeds, truth = [m.numbers([3, 7, 3], "float32")], LiteRt(m.serialize())
    ranges = ["--dim", "x0:0=1..4", "--dim", "x0:1=2..9"]
    for arguments in [["reference"], ["c", *ranges]]:
        assert_agree(truth.names, run(m.save(tmp_path), feeds, *arguments), truth(feeds))


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize(
    "regular, classes, threshold", [(False, 1, 0.5), (False, 2, 0.96), (True, 1, 0.5), (True, 1, 0.96)]
)
def test_detection_post_process(tmp_path, dtype, regular, classes, threshold):
    m = Model()
    anchors, scores = m.random.uniform(0.2, 0.8, (60, 4)), m.random.uniform(size=(1, 60, 4))
    if dtype == "uint8":
        anchors, scores, unit = anchors * 256, scores * 256, {"scale": 1 / 256, "zero": 0}
    else:
        unit = {}
    settings = {
        "max_detections": 10,
        "max_classes_per_detection": classes,
        "detections_per_class": 4,
        "use_regular_nms": regular,
        "nms_score_threshold": threshold,
        "nms_iou_threshold": 0.3,
        "num_classes": 3,
        **dict(zip(["y_scale", "x_scale", "h_scale", "w_scale"], [10.0, 9.0, 5.0, 6.0], strict=False)),
    }
    inputs = [
        m.input([1, 60, 4], dtype),
        m.input(scores.shape, dtype, scores, **unit),
        m.constant(anchors, dtype, **unit),
    ]
    m.op("TFLite_Detection_PostProcess", inputs, flexbuffers.Dumps(settings), [m.tensor([]) for _ in range(4)])
    truth = LiteRt(m.serialize())
    expected = truth(m.feeds)
    assert 0 < expected[3][0] and (expected[3][0] < 10) == (threshold > 0.9)
    # LiteRT leaves what was in memory behind the last box.
    for result in expected[:3]:
        result[0, int(expected[3][0]) * classes :] = 0
    for target in targets(dtype == "uint8" and threshold > 0.9):
        assert_agree(truth.names, run(m.save(tmp_path), m.feeds, target), expected)


def test_non_max_suppression(tmp_path):
    m = Model()
    limits = [m.constant(number, "float32") for number in [0.2, 0.5, 0]]
    inputs = [m.input([30, 4]), m.input([30]), 20, *limits]
    m.op("NON_MAX_SUPPRESSION_V4", inputs[:-1], outputs=[m.tensor([], "int32") for _ in range(2)])
    m.op("NON_MAX_SUPPRESSION_V5", inputs, outputs=[m.tensor([], dtype) for dtype in ["int32", "float32", "int32"]])
    check(m, tmp_path)
