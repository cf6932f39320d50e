"""Recurrent layers, variables and control flow. State that is fed back follows LiteRT's."""

import numpy as np
import pytest
from tflite_models import (
    RELU,
    TANH,
    LiteRt,
    Model,
    assert_agree,
    check,
    dlac,
    input_arguments,
    options,
    refusal,
    run,
    save_data_set,
    schema,
    targets,
)


def check_runs(m, folder, state, in_c=False):
    """Three runs, from a state of zeros with these shapes and types."""
    path = m.save(folder)
    for target in targets(in_c):
        truth, carried = LiteRt(m.serialize()), [np.zeros(*piece) for piece in state]
        for step in range(3 if target == "reference" else 1):
            feeds = [np.roll(feed, step) for feed in m.feeds]
            outputs = run(path, feeds + carried, target)
            assert_agree(truth.names, outputs[: -len(state)], truth(feeds))
            carried = outputs[-len(state) :]


def pieces(*variables):
    return [(variable.shape, variable.dtype) for variable in variables]


@pytest.mark.parametrize("features", ["plain", "coupled peepholes", "projection norms peepholes", "one step"])
@pytest.mark.parametrize("arithmetic", ["float", "symmetric", "asymmetric", "integer"])
def test_lstm(tmp_path, arithmetic, features):
    m = Model()
    integer, stored = arithmetic == "integer", "float32" if arithmetic == "float" else "int8"
    dtype, time_major, cells = "int8" if integer else "float32", "coupled" in features, 20
    shape = [2, 7] if features == "one step" else [5, 2, 7] if time_major else [2, 5, 7]
    x = m.input(shape, dtype, span=4)
    gates = [not ("coupled" in features and gate == 0) for gate in range(4)]
    weights = [m.weights([cells, 7], stored) if has else None for has in gates]
    recurrences = [m.weights([cells, cells], stored) if has else None for has in gates]
    fine = "int16" if integer else "float32"
    peepholes = [
        m.weights([cells], fine if integer else stored) if has and "peepholes" in features else None
        for has in gates[:3]
    ]
    biases = [m.bias(cells, x, w) if w else None for w in weights]
    projection = [None, None]
    if "projection" in features:
        projection = [m.weights([cells, cells], stored), m.bias(cells, x, weights[1])]
    output = m.variable([2, cells], dtype, span=2.5)
    cell = m.variable([2, cells], fine, scale=2**-11 if integer else None)
    norms = [m.weights([cells], fine, size=1) if "norms" in features else None for _ in gates]
    settings = {
        "activation": TANH,
        "asymmetric": arithmetic == "asymmetric",
        "projClip": 0.8,
        "cellClip": 1.5 * time_major,
    }
    inputs = [x, *weights, *recurrences, *peepholes, *biases, *projection, output, cell, *norms]
    if features == "one step":
        m.op("LSTM", inputs, options("LSTM", **settings), **output.like)
    else:
        m.op(
            "UNIDIRECTIONAL_SEQUENCE_LSTM",
            inputs,
            options("UnidirectionalSequenceLSTM", timeMajor=time_major, **settings),
            **output.like,
        )
    state = pieces(output, cell)
    if integer:
        hidden = m.tensor([], "int8", scale=1 / 120, zero=-5) if projection[0] else m.tensor([], **output.like)
        m.graph.operators[-1].intermediates = [m.tensor([], "int16", span=16).index for _ in gates] + [hidden.index]
        state.append(((), "bool"))
    check_runs(m, tmp_path, state, integer and "norms" in features)


@pytest.mark.parametrize("stored", ["float32", "int8"])
def test_rnn(tmp_path, stored):
    m, state = Model(), []
    for kind, shape, settings in [
        ("RNN", [2, 7], options("RNN", activation=RELU)),
        ("UNIDIRECTIONAL_SEQUENCE_RNN", [2, 5, 7], options("SequenceRNN", activation=TANH, asymmetric=True)),
    ]:
        state.append(m.variable([2, 6]))
        m.op(
            kind,
            [m.input(shape), m.weights([6, 7], stored), m.weights([6, 6], stored), m.weights([6]), state[-1]],
            settings,
        )
    check_runs(m, tmp_path, pieces(*state))


@pytest.mark.parametrize("types", [["float32"] * 3, ["float32", "int8", "int8"], ["int8", "int8", "int16"]], ids=str)
def test_svdf(tmp_path, types):
    m = Model()
    x, time = m.input([2, 9], types[0]), m.weights([12, 4], types[2])
    state = m.variable([2, 48], "int16" if types[0] == "int8" else "float32", span=60)
    inputs = [x, m.weights([12, 9], types[1]), time, m.bias(6, state, time, "int32"), state]
    m.op("SVDF", inputs, options("SVDF", rank=2, activation=RELU), dtype=types[0], span=10)
    check_runs(m, tmp_path, pieces(state))


def handle(m, name):
    return m.op("VAR_HANDLE", [], options("VarHandle", container="", sharedName=name), dtype="resource")


@pytest.mark.parametrize("start", [0, 3])
def test_resource_variables(tmp_path, start):
    m = Model()
    first = Model(parent=m)
    for name, number in [("sum", start), ("gain", 0.5)]:
        first.op("ASSIGN_VARIABLE", [handle(first, name), first.constant([number] * 4, "float32")], outputs=[])
    m.op("CALL_ONCE", [], options("CallOnce", initSubgraphIndex=first.index), [])
    total, gain = handle(m, "sum"), handle(m, "gain")
    before, factor = (m.op("READ_VARIABLE", [variable], shape=[4], dtype="float32") for variable in [total, gain])
    after = m.op("ADD", [before, m.input([4])], options("Add"), shape=[4])
    m.op("ASSIGN_VARIABLE", [total, after], outputs=[])
    m.op("MUL", [after, factor], options("Mul"), shape=[4])
    check_runs(m, tmp_path, [(4, "float32")] + [((), "bool")] * (start != 0))
    summary = dlac("inspect", tmp_path / "model.tflite")
    assert "sum_next" in summary and ("started_next" in summary) == (start != 0)


def subgraph(m, operands):
    inner = Model(parent=m)
    return inner, [inner.input(x.shape, **x.like) for x in operands]


def add_while(m, operands, condition, body):
    test, inputs = subgraph(m, operands)
    condition(test, *inputs)
    step, inputs = subgraph(m, operands)
    step.give(*body(step, *inputs))
    settings = options("While", condSubgraphIndex=test.index, bodySubgraphIndex=step.index)
    m.op("WHILE", operands, settings, [m.tensor(x.shape, **x.like) for x in operands])


def test_while_whose_trips_the_run_decides(tmp_path):
    m = Model()
    add_while(
        m,
        [m.constant(0), m.input([2, 3]), m.weights([3, 3]), m.input([], "int32", 4)],
        lambda g, i, x, w, trips: g.op("LESS", [i, trips], dtype="bool"),
        lambda g, i, x, w, trips: [
            g.op("ADD", [i, 1], options("Add")),
            g.op("FULLY_CONNECTED", [x, w, None], options("FullyConnected"), shape=[2, 3]),
            w,
            trips,
        ],
    )
    check(m, tmp_path, in_c=True)


def test_while_that_replaces_a_row_as_keras_does(tmp_path):
    def body(g, i, rows):
        following = g.op("ADD", [i, 1], options("Add"))
        pair = lambda a, b: g.op("PACK", [a, b], options("Pack", valuesCount=2))  # noqa: E731
        row = g.op("TANH", [g.op("SLICE", [rows, pair(i, 0), [1, 3]])])
        parts = [g.op("SLICE", [rows, [0, 0], pair(i, -1)]), row, g.op("SLICE", [rows, pair(following, 0), [-1, -1]])]
        return following, g.op("CONCATENATION", parts, options("Concatenation"), shape=[5, 3])

    m = Model()
    add_while(m, [m.constant(0), m.input([5, 3])], lambda g, i, rows: g.op("LESS", [i, 4], dtype="bool"), body)
    check(m, tmp_path)


def test_if(tmp_path):
    m = Model()
    operands, branches = [m.input([4]), m.weights([4])], []
    for kind in ["Add", "Mul"]:
        inner, inputs = subgraph(m, operands)
        inner.op(kind.upper(), inputs, options(kind), shape=[4])
        branches.append(inner.index)
    settings = options("If", thenSubgraphIndex=branches[0], elseSubgraphIndex=branches[1])
    for condition in [m.input([1], "bool", [True]), m.input([1], "bool", [False]), m.constant([False], "bool")]:
        m.op("IF", [condition, *operands], settings, shape=[4], dtype="float32")
    check(m, tmp_path)


def test_a_composite_is_its_decomposition(tmp_path):
    m = Model()
    x = m.input([4])
    inner, inputs = subgraph(m, [x])
    inner.op("TANH", inputs, shape=[4])
    m.op("STABLEHLO_COMPOSITE", [x], shape=[4])
    operator = m.graph.operators[-1]
    operator.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    operator.builtinOptions2 = options(
        "StableHLOComposite", name="odml.test", decompositionSubgraphIndex=1, compositeAttributes=[0, 0, 1]
    )
    check(m, tmp_path)


def test_state_inside_control_flow_is_refused(tmp_path):
    m = Model()
    inner, _ = subgraph(m, [])
    inner.op("READ_VARIABLE", [handle(inner, "hidden")], shape=[4], dtype="float32")
    m.op("IF", [m.input([1], "bool")], options("If", thenSubgraphIndex=1, elseSubgraphIndex=1), dtype="float32")
    assert "variables inside control flow" in refusal(m, tmp_path)


def test_a_subgraph_that_calls_itself_is_refused(tmp_path):
    m = Model()
    m.op("IF", [m.input([1], "bool")] * 2, options("If"))
    assert "calls itself" in refusal(m, tmp_path)


def test_a_run_without_the_state_is_the_first(tmp_path):
    m = Model()
    inputs = [m.input([2, 7]), m.weights([5, 7]), m.weights([5, 5]), m.weights([5]), m.variable([2, 5])]
    m.op("RNN", inputs, options("RNN", activation=TANH))
    path, expected = m.save(tmp_path), LiteRt(m.serialize())(m.feeds)
    assert_agree(["y"], run(path, m.feeds)[:1], expected)
    np.savez(tmp_path / "x.npz", x0=m.feeds[0])
    for given in ["input0.npy", "x.npz"]:
        message = dlac("run", path, "--target", "reference", "--input", tmp_path / given, "-o", tmp_path / "out")
        assert "starts afresh" in message and "'state4' f32[2,5]" in message
    too_many = input_arguments(tmp_path, m.feeds * 3)
    assert "all of the state" in dlac("run", path, "--target", "c", *too_many, "-o", tmp_path / "out", status=2)
    save_data_set(tmp_path, m.feeds, expected)
    assert "1 passed" in dlac("test", tmp_path, "--target", "reference")
    save_data_set(tmp_path, m.feeds, [-expected[0]])
    assert "1 failed" in dlac("test", tmp_path, "--target", "reference", status=1)
    assert "model's state" in dlac("set-dims", path, "-o", tmp_path / "copy.tflite", "--dim", "state4:0=3", status=2)
