"""Sizes that depend on data. Several inputs go through one compiled program, against ONNX Runtime."""

import ctypes
import json
import re
import subprocess

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import check, dlac, floats, ints, parse, refusal, save, write_case

ort = pytest.importorskip("onnxruntime")
BAD_SIZE = 3
f32, i64 = np.float32, np.int64


def runtime(model):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = ort.InferenceSession(model.SerializeToString(), options)
    names = [port.name for port in model.graph.input]
    return lambda inputs: session.run(None, dict(zip(names, map(np.asarray, inputs), strict=True)))


def aligned(size):
    memory = np.full(size + 64, 0xFF, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size]


class Program:
    """What `dlac compile` writes, called as a C program would call it."""

    def __init__(self, folder, model, *options):
        result = dlac("compile", save(folder, model), "--target", "c", "-o", folder / "c", *options)
        assert result.returncode == 0, result.stderr
        subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "model.so", folder / "c/model.c", "-lm"], check=True)
        self.library = ctypes.CDLL(str(folder / "model.so"))
        self.library.model_error.restype = ctypes.c_char_p
        self.header = (folder / "c/model.h").read_text()
        self.weights = aligned(self.macro("WEIGHT_BYTES"))
        self.weights[:] = np.fromfile(folder / "c/model.weights", np.uint8)

    def macro(self, name):
        return int(re.search(rf"#define MODEL_{name} (\d+)", self.header)[1])

    def run(self, *inputs):
        """The status, its message, and each output's bytes and shape."""
        inputs = [np.asarray(x).copy() for x in inputs]
        outputs = [aligned(self.macro(f"OUTPUT_{i}_BYTES")) for i in range(self.macro("OUTPUT_COUNT"))]
        shapes = [np.zeros(12, i64) for _ in outputs]
        lists = [np.array([x.ctypes.data for x in arrays], np.uintp) for arrays in (inputs, outputs, [], shapes)]
        memory = [self.weights, aligned(self.macro("ARENA_BYTES")), *lists]
        status = self.library.model_run(*(ctypes.c_void_p(x.ctypes.data) for x in memory))
        return status, self.library.model_error(status).decode(), outputs, shapes

    def expect(self, inputs, expected):
        status, message, outputs, shapes = self.run(*inputs)
        assert status == 0, message
        for output, shape, right in zip(outputs, shapes, expected, strict=True):
            assert "shapes[]" not in self.header or tuple(shape[: right.ndim]) == right.shape
            got = output[: right.nbytes].view(right.dtype).reshape(right.shape)
            np.testing.assert_allclose(got, right, rtol=1e-4, atol=1e-5)


def agree(folder, model, samples, *options):
    """Holds one C program and the reference to ONNX Runtime, and returns the program."""
    run = runtime(model)
    data_sets = [(inputs, run(inputs)) for inputs in samples]
    check(folder, model, *data_sets, options=options, targets=["reference"])
    program = Program(folder, model, *options)
    for inputs, expected in data_sets:
        program.expect(inputs, expected)
    return program


def draws(count, make):
    generator = np.random.default_rng(count)
    return [make(generator) for _ in range(count)]


X = floats(4, 5, 6)
EDGES = [-(2**63), -7, -6, -4, -1, 0, 1, 2, 3, 4, 6, 7, 2**40]


def test_a_slice_takes_any_starts_ends_axes_and_steps(tmp_path):
    graph = """(float[4,5,6] x, int64[2] s, int64[2] e, int64[2] a, int64[2] t) => (float[A,B,C] y, float[D,E,F] z,
      float[G,H,I] w) { y = Slice(x, s, e, a, t) z = Slice(x, s, e, a) w = Slice(x, s, e, last, steps) }"""

    def make(r):
        axes = r.permutation(3)[:2] - 3 * r.integers(2)
        return [X, r.choice(EDGES, 2), r.choice(EDGES, 2), axes, r.choice([-(2**62), -2, -1, 1, 1, 2, 3, 2**62], 2)]

    program = agree(tmp_path, parse(graph, last=ints(2, 0), steps=ints(-2, 3)), draws(150, make))
    assert "a step is 0" in program.run(X, ints(0, 0), ints(1, 1), ints(0, 1), ints(1, 0))[1]
    for axes in ints(0, 3), ints(2, -1):
        assert "an axis is given twice, or is out of range" in program.run(X, *[ints(1, 1)] * 2, axes, ints(1, 1))[1]


CROP = """(float[1,2,9,9] x, int64[2] corner) => (float[A,B,C,D] y) {
  end = Add(corner, size) crop = Slice(x, corner, end, axes) y = Conv<pads=[1,1,1,1]>(crop, w) }"""
IMAGE = floats(1, 2, 9, 9)


def crop_model():
    return parse(CROP, size=ints(4, 3), axes=ints(2, 3), w=floats(3, 2, 3, 3))


def test_the_edge_may_cut_a_crop(tmp_path):
    corners = [(0, 0), (5, 6), (-9, -4), (8, 7), (-11, 6)]
    program = agree(tmp_path, crop_model(), [[IMAGE, ints(*at)] for at in corners])
    assert program.macro("OUTPUT_0_BYTES") == 3 * 4 * 3 * 4
    assert "fewer than 1 elements" in program.run(IMAGE, ints(9, 0))[1]


def crop_of_a_list(nodes, output, size):
    graph = f"(int64[5] x, int64[1] i) => ({output} y) {{ end = Add(i, size) crop = Slice(x, i, end) {nodes} }}"
    return parse(graph, size=ints(size), six=floats(6))


LIST = ints(2, 3, 2, 1, 6)


def test_a_crop_is_whole_for_what_needs_a_fixed_size(tmp_path):
    model = crop_of_a_list("y = Reshape(six, crop)", "float[A,B]", 2)
    program = agree(tmp_path, model, [[LIST, ints(i)] for i in (0, 1, 3, -4)])
    for start in 4, -2, 2**63 - 2:
        status, message, *_ = program.run(LIST, ints(start))
        assert status > BAD_SIZE and message.endswith("cuts its 2 elements short")


def test_the_shape_of_a_crop_follows_the_edge(tmp_path):
    agree(tmp_path, crop_of_a_list("y = Shape(crop)", "int64[1]", 3), [[LIST, ints(i)] for i in (0, 3, 5, -1)])


SQUEEZED = "cut = Slice(x, i, last) s = Squeeze(cut) d = Shape(s) y = Size(d)"
# The nodes, an input that holds what they assume, and one that does not.
ASSUMPTIONS = {
    "index": ("end = Add(i, one) cut = Slice(x, i, end) y = Size(cut)", 4, -1),
    "squeeze": (SQUEEZED, 2, 5),
    "broadcast": ("a = Slice(x, i, last) b = Slice(x, zero, i) c = Add(a, b) y = Size(c)", 3, 5),
    "branch": (
        f"""z = Cast<to=9>(i) y = If(z) <then_branch = t () => (int64 t) {{ {SQUEEZED.replace("y =", "t =")} }},
          else_branch = e () => (int64 e) {{ e = Size(x) }}>""",
        2,
        5,
    ),
}


@pytest.mark.parametrize("name", ASSUMPTIONS)
def test_a_check_stays_where_only_a_shape_is_used(tmp_path, name):
    nodes, good, bad = ASSUMPTIONS[name]
    model = parse(f"(float[6] x, int64[1] i) => (int64 y) {{ {nodes} }}", one=ints(1), zero=ints(0), last=ints(99))
    x = floats(6)
    assert agree(tmp_path, model, [[x, ints(good)]]).run(x, ints(bad))[0] > BAD_SIZE


def test_at_most_one_row_is_broadcast_to_a_computed_size(tmp_path):
    graph = """(float[5,2] x, float[1,2] row, int64[1] n) => (float[A,2] y) {
      a = Slice(x, zero, n) b = Slice(row, zero, n) y = Mul(b, a) }"""
    agree(tmp_path, parse(graph, zero=ints(0)), [[floats(5, 2), floats(1, 2), ints(n)] for n in (0, 1, 4)])


def test_a_crop_runs_between_parts_on_nvdla(tmp_path):
    model = crop_model()
    data_sets = [(inputs, runtime(model)(inputs)) for inputs in ([IMAGE, ints(1, 2)], [IMAGE, ints(5, 0)])]
    check(tmp_path, model, *data_sets, options=["--fallback", "c"], targets=["nvdla"])
    result = dlac("test", tmp_path)
    assert result.returncode == 2 and "--fallback c, or add --constant corner=FILE" in result.stdout
    at_edge = [IMAGE, ints(7, 0)]
    options = ["--fallback", "c", "--max-data-dim", 1]
    check(tmp_path / "edge", model, (at_edge, runtime(model)(at_edge)), options=options, targets=["nvdla"])
    assert "elements short; --max-data-dim" in dlac("test", tmp_path / "edge", "--fallback", "c").stdout


LENGTH = """(float[6] x) => (float[T] y) {{ {} n = ReduceSum<keepdims=0>(d) t = Range(zero, n, one) y = Sin(t) }}"""
NUMBERS = {"zero": f32(0), "one": f32(1), "five": f32(5)}


def test_passing_the_bound_is_an_error_code(tmp_path):
    model = parse(LENGTH.format("d = Ceil(x)"), **NUMBERS)
    assert "add --max-data-dim SIZE" in refusal(tmp_path, model)
    program = agree(tmp_path, model, [[np.full(6, x, f32)] for x in (-3, 0, 0.5, 2)], "--max-data-dim", 12)
    for large in 3, 1e30, np.inf:
        status, message, *_ = program.run(f32([large, 2, 2, 2, 2, 2]))
        assert status == BAD_SIZE and "above 12, the bound from --max-data-dim" in message
    program.expect([np.ones(6, f32)], [np.sin(np.arange(6, dtype=f32))])


@pytest.mark.parametrize("target", ["reference", "c"])
def test_run_and_test_refuse_what_compile_refuses(tmp_path, target):
    model = parse(LENGTH.format("d = Ceil(x)"), **NUMBERS)
    write_case(tmp_path, model, ([np.ones(6, f32)], [np.sin(np.arange(6, dtype=f32))]))
    run = [
        "run",
        tmp_path / "model.onnx",
        "--output-dir",
        tmp_path / "out",
        "-i",
        tmp_path / "test_data_set_0/input_0.pb",
    ]
    for command in run, ["test", tmp_path]:
        for options, words in ([], "add --max-data-dim SIZE"), (["--max-data-dim", 5], "is above 5"):
            result = dlac(*command, "--target", target, *options)
            assert result.returncode == 2 and words in result.stdout + result.stderr
    assert not list(tmp_path.glob("out/*"))
    (tmp_path / "case.json").write_text(json.dumps({"options": ["--target", "c", "--max-data-dim", "6"]}))
    assert dlac("test", tmp_path, "--target", target).returncode == 0


@pytest.mark.parametrize(
    ("nodes", "most"),
    [
        ("s = Sigmoid(x) m = Mul(s, five) d = Ceil(m)", 30),
        ("r = Round(x) d = Clip(r, one, five)", 30),
        ("b = Greater(x, zero) d = Cast<to=1>(b)", 6),
        ("a = Abs(x) m = Min(a, five) b = Cast<to=2>(m) d = Cast<to=1>(b)", 30),
        ("a = ArgMax(x) d = Cast<to=1>(a)", 5),
    ],
)
def test_the_graph_may_give_the_bound(tmp_path, nodes, most):
    samples = [[floats(6) * 3], [np.arange(50, 56, dtype=f32)]]
    program = agree(tmp_path, parse(LENGTH.format(nodes), **NUMBERS), samples)
    assert program.macro("OUTPUT_0_BYTES") == 4 * most


def test_a_declared_shape_is_a_bound_only_for_sizes_that_decide_it(tmp_path):
    graph = "(int64[1] n) => (float[4] y) {{ ones = ConstantOfShape<value=float[1] {{1}}>(n) y = {} }}"
    assert "add --max-data-dim SIZE" in refusal(
        tmp_path, parse(graph.format("Mul(s, k) s = ReduceSum(ones)"), k=floats(4))
    )
    program = agree(tmp_path, parse(graph.format("Neg(ones)")), [[ints(4)], [ints(2)]])
    assert program.run(ints(5))[0] == BAD_SIZE and program.run(ints(-1))[0] > BAD_SIZE


def pads(r):
    return [X, r.integers(-2, 4, 4), r.permutation(3)[:2]]


def target(r):
    shape = r.permutation([[4, 5, 6], [2, 3, 20], [1, 120, 1], [2, -1, 5]][r.integers(4)])
    return [X, np.where(shape == X.shape, 0, shape)]


def axes(count, rank):
    return lambda r: [X, r.permutation(rank)[:count] - rank * r.integers(2)]


# The inputs after x, the nodes, the rank of y, and what draws the inputs.
OPERATORS = {
    "reshape": ("int64[3] s", "y = Reshape(x, s)", 3, target),
    "reshape_rows": (
        "int64[1] n",
        "s = Concat<axis=0>(n, open) y = Reshape(x, s)",
        2,
        lambda r: [X, r.choice([0, 1, 8, 120], 1)],
    ),
    "expand": ("int64[4] s", "y = Expand(x, s)", 4, lambda r: [X, ints(r.integers(4), r.choice([1, 4]), 1, 6)]),
    "broadcast": ("int64[3] a", "m = ReduceMean(x, a) y = Sub(x, m)", 3, lambda r: [X, r.integers(-3, 3, 3)]),
    "tile": ("int64[3] n", "y = Tile(x, n)", 3, lambda r: [X, r.integers(0, 3, 3)]),
    "pad": ("int64[4] p, int64[2] a", "y = Pad(x, p, half, a)", 3, pads),
    "reflect": ("int64[6] p", 'y = Pad<mode="reflect">(x, p)', 3, lambda r: [X, r.integers(0, 4, 6)]),
    "split": (
        "int64[2] s",
        "a, b = Split<axis=1>(x, s) y = Concat<axis=1>(b, a, b)",
        3,
        lambda r: [X, ints(k := r.integers(6), 5 - k)],
    ),
    "top_k": ("int64[1] k", "y, i = TopK<axis=1>(x, k)", 3, lambda r: [X, r.integers(1, 6, 1)]),
    "one_hot": ("int64 n", "i = ArgMax(x) y = OneHot(i, n, pair)", 4, lambda r: [X, r.integers(1, 9)]),
    "range": (
        "float a, float b, float c",
        "y = Range(a, b, c)",
        1,
        lambda r: [X, *r.uniform(-2, 2, 2).astype(f32), f32(r.choice([-0.7, 0.4, 1]))],
    ),
    "integer_range": (
        "int64 a, int64 b, int64 c",
        "r = Range(a, b, c) y = Cast<to=1>(r)",
        1,
        lambda r: [X, *r.integers(-6, 6, 2), r.choice([-3, -1, 2])],
    ),
    "sizes": (
        "int64[2] s",
        'y = Resize<mode="linear", axes=[2,1]>(x, none, none, s)',
        3,
        lambda r: [X, r.integers(1, 12, 2)],
    ),
    "scales": (
        "float[2] s",
        'all = Concat<axis=0>(unit, s) y = Resize<mode="linear">(x, none, all)',
        3,
        lambda r: [X, r.uniform(0.4, 2, 2).astype(f32)],
    ),
    "reduce": ("int64[2] a", "y = ReduceL2(x, a)", 3, lambda r: [X, r.integers(-3, 3, 2)]),
    "reduce_away": ("int64[1] a", "y = ReduceMax<keepdims=0>(x, a)", 2, axes(1, 3)),
    "unsqueeze": ("int64[2] a", "u = Unsqueeze(x, a) t = Neg(u) y = Squeeze(t, a)", 3, axes(2, 5)),
    "cumulative": ("int64 a", "y = CumSum(x, a)", 3, lambda r: [X, r.integers(-3, 3)]),
    "element": (
        "int64[3] s, int64 i",
        "q = SplitToSequence<axis=2>(x, s) y = SequenceAt(q, i)",
        3,
        lambda r: [X, r.permutation([1, 2, 3]), r.integers(-3, 3)],
    ),
    "chunks": (
        "int64 n, int64 i",
        "q = SplitToSequence<axis=1>(x, n) p = SequenceErase(q, i) y = ConcatFromSequence<axis=1>(p)",
        3,
        lambda r: [X, r.integers(1, 5), r.integers(-2, 2)],
    ),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_an_operator_takes_computed_sizes(tmp_path, name):
    inputs, nodes, rank, make = OPERATORS[name]
    graph = f"(float[4,5,6] x, {inputs}) => (float[{','.join('ABCD'[:rank])}] y) {{ {nodes} }}"
    constants = {"open": ints(-1), "half": f32(0.5), "pair": f32([-1, 2]), "none": floats(0), "unit": f32([1])}
    model = parse(graph, opset=19, **{key: value for key, value in constants.items() if key in nodes})
    agree(tmp_path, model, draws(12, make), "--max-data-dim", 12)


def test_sizes_that_do_not_fit_stop_the_run(tmp_path):
    graph = """(float[4,5,6] x, int64[2] s, int64[2] p, int64[1] k) => (float[A,B] y, float[C,5,6] z, float[4,5,D] v) {
      y = Reshape(x, s) a, z = Split(x, p) v, i = TopK(x, k) }"""
    good = [X, ints(-1, 8), ints(1, 3), ints(2)]
    program = agree(tmp_path, parse(graph), [good])
    faults = [(1, (7, -1)), (1, (-1, -1)), (1, (-2, -60)), (1, (2**62, 4)), (2, (2, 3)), (2, (5, -1)), (3, (7,))]
    for index, numbers in faults:
        assert program.run(*good[:index], ints(*numbers), *good[index + 1 :])[0] > BAD_SIZE


@pytest.mark.parametrize(
    ("start", "limit", "step"), [(0, 1, 0.01), (0.1, 0.4, 0.1), (-0.3, 3.3, 0.3), (1, 1e-9, -0.25)]
)
def test_a_range_is_as_long_as_in_the_runtime(tmp_path, start, limit, step):
    model = parse(
        "(float x) => (float[N] y) { r = Range(a, b, c) y = Add(r, x) }", a=f32(start), b=f32(limit), c=f32(step)
    )
    check(tmp_path, model, ([f32(1)], runtime(model)([f32(1)])), targets=["reference"])


def loop_model(body, carried, after, rank, trips=20, **constants):
    """`body` makes `next` of `old` and of x, which shrinks until it is small. `carried` is "sequence" or a tensor."""
    graph = f"""(float[2,3] x0, float least) => (float[{",".join("ABCD"[:rank])}] y) {{
      empty = SequenceEmpty()
      rest, all = Loop(trips, go, x0, {"empty" if carried == "sequence" else carried}) <body = b (int64 i, bool c,
          float[2,3] x, float old) => (bool more, float[2,3] smaller, float next) {{
        smaller = Mul(x, half) top = ReduceMax<keepdims=0>(smaller) more = Greater(top, least) {body} }}>
      {after} }}"""
    model = parse(graph, trips=i64(trips), go=True, half=f32(0.5), **constants)
    inner = model.graph.node[1].attribute[0].g
    kind = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    for port in inner.input[3], inner.output[2]:
        port.type.CopyFrom(helper.make_sequence_type_proto(kind) if carried == "sequence" else kind)
    return model


STOPS = [[np.abs(floats(2, 3)) + 1, f32(least)] for least in (9, 0.3, 0.01, 0)]
APPEND = "next = SequenceInsert(old, x)"
SOME = "b = Greater(x, least) f = Reshape(b, flat) kept = Compress(x, f) next = SequenceInsert(old, kept)"
SOMETIMES = """odd = Mod(i, two) is_odd = Cast<to=9>(odd) next = If(is_odd) <
  then_branch = t () => (float a) { a = Identity(old) },
  else_branch = e () => (float n) { n = Concat<axis=0>(old, x) }>"""
LOOPS = {
    "append": (APPEND, "sequence", "y = ConcatFromSequence<axis=1>(all)", 2, 20 * 6),
    "stack": (APPEND, "sequence", "y = ConcatFromSequence<axis=-1, new_axis=1>(all)", 3, 20 * 6),
    "prepend": ("next = SequenceInsert(old, x, zero)", "sequence", "y = ConcatFromSequence<axis=0>(all)", 2, 20 * 6),
    "last": (APPEND, "sequence", "y = SequenceAt(all, back)", 2, 6),
    "ragged": (SOME, "sequence", "y = ConcatFromSequence<axis=0>(all)", 1, 20 * 6),
    "concatenate": ("next = Concat<axis=1>(old, x)", "x0", "y = Neg(all)", 2, 21 * 6),
    "read_back": (
        "m = ReduceMean<axes=[0]>(old) s = Add(m, x) next = Concat<axis=0>(s, old)",
        "x0",
        "y = Neg(all)",
        2,
        21 * 6,
    ),
}
INDICES = {"zero": i64(0), "two": i64(2), "back": i64(-1), "flat": ints(-1)}


@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_appends_until_its_data_says_stop(tmp_path, name):
    *parts, most = LOOPS[name]
    program = agree(tmp_path, loop_model(*parts, **INDICES), STOPS)
    assert program.macro("OUTPUT_0_BYTES") == 4 * most


def test_a_loop_may_append_on_some_trips_only(tmp_path):
    model = loop_model(SOMETIMES, "x0", "y = Neg(all)", 2, **INDICES)
    for branch in model.graph.node[1].attribute[0].g.node[-1].attribute:
        branch.g.output[0].type.tensor_type.ClearField("shape")
    agree(tmp_path, model, STOPS)


@pytest.mark.parametrize("name", ["append", "concatenate"])
def test_a_loop_without_a_limit_needs_a_bound(tmp_path, name):
    model = loop_model(*LOOPS[name][:-1], trips=2**63 - 1)
    assert "add --max-data-dim SIZE" in refusal(tmp_path, model)
    program = agree(tmp_path, model, STOPS[:3], "--max-data-dim", 40)
    assert program.run(STOPS[0][0], f32(-1))[0] == BAD_SIZE


def test_a_loop_takes_chunks_of_which_the_last_is_short(tmp_path):
    graph = """(float[10] x, int64 trips) => (float total) {
      total = Loop(trips, go, zero) <body = b (int64 i, bool c, float sum) => (bool d, float next) {
        d = Identity(c) start = Mul(i, four) end = Add(start, four) chunk = Slice(x, start, end)
        part = ReduceSum<keepdims=0>(chunk) twice = Add(sum, sum) next = Add(twice, part) }> }"""
    agree(tmp_path, parse(graph, go=True, zero=f32(0), four=ints(4)), [[floats(10), i64(n)] for n in range(5)])


def test_a_loop_stacks_rows_of_a_computed_size(tmp_path):
    graph = """(float[6] x, int64[1] n, int64[1] growth, int64 count) => (float[A,B] y) {
      last, y = Loop(three, go, n) <body = b (int64 i, bool c, int64[1] end) => (bool d, int64[1] next, float[K] row) {
        d = Less(i, count) next = Add(end, growth) row = Slice(x, first, end) }> }"""
    model = parse(graph, three=i64(3), go=True, first=ints(1))
    program = agree(tmp_path, model, [[floats(6), ints(n), ints(0), i64(n - 2)] for n in (2, 3, 9)])
    assert "differ in the size of axis 0" in program.run(floats(6), ints(2), ints(1), i64(3))[1]


def test_compile_takes_the_shapes_of_a_sequence(tmp_path):
    model = parse("(float q, int64 i) => (float[N] y) { y = SequenceAt(q, i) }")
    model.graph.input[0].CopyFrom(helper.make_tensor_sequence_value_info("q", TensorProto.FLOAT, ["K"]))
    assert "--input-shape q.0=" in refusal(tmp_path, model)
    program = Program(tmp_path, model, "--input-shape", "q.0=2", "--input-shape", "q.1=5")
    for index in 0, -1:
        program.expect([floats(2), floats(5), i64(index)], [[floats(2), floats(5)][index]])
    assert "outside its sequence" in program.run(floats(2), floats(5), i64(2))[1]


RANKS = "a = SequenceInsert(old, top) b = SequenceInsert(a, x) r = Reshape(x, flat) next = SequenceInsert(b, r)"


def test_tensors_of_different_ranks_cannot_be_joined(tmp_path):
    body = "b = SequenceInsert(old, top) r = Reshape(x, flat) next = SequenceInsert(b, r)"
    model = loop_model(body, "sequence", "y = ConcatFromSequence<axis=0>(all)", 1, **INDICES)
    assert "differ in rank" in Program(tmp_path, model).run(*STOPS[1])[1]


@pytest.mark.parametrize("body", [SOME, RANKS], ids=["sizes", "ranks"])
def test_a_sequence_of_computed_length_may_be_an_output(tmp_path, body):
    model = loop_model(body, "sequence", "y = Identity(all)", 1, **INDICES)
    model.graph.output[0].CopyFrom(helper.make_tensor_sequence_value_info("y", TensorProto.FLOAT, None))
    write_case(tmp_path, model, (STOPS[1], []))
    expected = runtime(model)(STOPS[1])[0]
    (tmp_path / "test_data_set_0/output_0.pb").write_bytes(numpy_helper.from_list(expected).SerializeToString())
    assert dlac("test", tmp_path, "--target", "c").returncode == 0
    inputs = sorted(tmp_path.glob("test_data_set_0/input_*"))
    assert (
        dlac(
            "run", tmp_path / "model.onnx", "-t", "reference", "--output-dir", tmp_path / "y", "-i", *inputs
        ).returncode
        == 0
    )
    got = [onnx.load_tensor(str(path)) for path in sorted(tmp_path.glob("y/output_*"), key=lambda p: int(p.stem[7:]))]
    assert [tensor.name for tensor in got] == [f"y.{i}" for i in range(len(expected))]
    assert all(np.array_equal(numpy_helper.to_array(a), b) for a, b in zip(got, expected, strict=True))


def test_a_size_that_would_change_a_rank_stops_the_run(tmp_path):
    graph = "(float[6] x) => (int64[N] y) { r = Relu(x) places = NonZero(r) y = Squeeze(places) }"
    program = agree(tmp_path, parse(graph), [[f32([1, 0, 2, 0, 0, 3])], [np.zeros(6, f32)]])
    assert "would change" in program.run(f32([1, 0, 0, 0, 0, 0]))[1]


def test_any_scale_resizes_a_symbolic_size(tmp_path):
    graph = '(float[1,1,L] x) => (float[1,1,M] y) { y = Resize<mode="linear">(x, none, scales) }'
    model = parse(graph, none=floats(0), scales=f32([1, 1, 0.7]))
    data_sets = [([x], runtime(model)([x])) for x in (floats(1, 1, size) for size in (2, 10, 29, 30))]
    check(tmp_path, model, *data_sets, options=["--dim", "L=2..30"])


def cache_model(name, past="past"):
    graph = """(float[P] cache, float[current] x, float[S] mask) => (float[T] y) {
      all = Concat<axis=0>(cache, x) y = Mul(all, mask) }"""
    model = parse(graph)
    for index, text in (0, past), (2, name):
        model.graph.input[index].type.tensor_type.shape.dim[0].dim_param = text
    return model


def cached(past, current):
    inputs = [floats(past), floats(current, seed=1), floats(past + current, seed=2)]
    return inputs, [np.concatenate(inputs[:2]) * inputs[2]]


@pytest.mark.parametrize(("name", "current"), [("past + current", "1..3"), ("past+1", "1")])
def test_a_dimension_may_be_a_sum_of_others(tmp_path, name, current):
    options = ["--dim", "past=0..5", "--dim", f"current={current}"]
    check(tmp_path, cache_model(name), cached(0, 1), cached(5, int(current[-1])), options=options)
    program = Program(tmp_path, cache_model(name), *options)
    assert program.macro("INPUT_2_BYTES") == 4 * (5 + int(current[-1]))
    assert program.macro("SIZE_COUNT") == 1 + (".." in current)
    assert "add --dim past=SIZE --dim current=SIZE (on" in refusal(tmp_path, cache_model(name))


def test_optimums_mask_covers_all_new_tokens(tmp_path):
    model = cache_model("past_current + 1", "past_current")
    program = Program(tmp_path, model, "--dim", "past_current=0..5", "--dim", "current=1..3")
    assert program.macro("INPUT_2_BYTES") == 4 * (5 + 3) and program.macro("SIZE_COUNT") == 2


def test_a_given_size_overrules_a_sum(tmp_path):
    options = ["--dim", "past=0..5", "--dim", "current=1..3"]
    check(tmp_path, cache_model("past + 1"), cached(2, 1), cached(2, 3), options=options, targets=["reference"])
    assert "past + other" in refusal(tmp_path, cache_model("past + other"), "--dim", "past=1", "--dim", "current=1")


def test_a_data_set_may_hold_an_input_that_is_made_constant(tmp_path):
    model = parse("(int64[2] s, float[6] x) => (float[A,B] y) { r = Reshape(x, s) y = Relu(r) }")
    x = floats(6)
    options = ["--constant", f"s={tmp_path}/test_data_set_0/input_0.pb"]
    check(tmp_path, model, ([ints(2, 3), x], [x.reshape(2, 3).clip(0)]), options=options, targets=["nvdla"])
