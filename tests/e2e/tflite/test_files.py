"""The ways in which a file holds its weights, and files that are refused."""

import numpy as np
import pytest
from tflite_models import LiteRt, Model, assert_agree, check, dlac, options, refusal, run, schema


def dense_layer(dtype="float32"):
    m = Model()
    x, w = m.input([2, 8], dtype), m.weights([4, 8], dtype)
    m.op("FULLY_CONNECTED", [x, w, m.bias(4, x, w)], options("FullyConnected"), shape=[2, 4], dtype=dtype, span=8)
    return m


def with_buffers_behind(m):
    tail, start = b"", 4096
    for buffer in m.file.buffers[1:]:
        data = buffer.data.tobytes()
        buffer.data, buffer.offset, buffer.size = None, start + len(tail), len(data)
        tail += data
    return m.serialize().ljust(start, b"\0") + tail


def test_buffers_behind_the_tables(tmp_path):
    m = dense_layer()
    contents, path = with_buffers_behind(m), tmp_path / "any name"
    path.write_bytes(contents)
    assert_agree(["y"], run(path, m.feeds), LiteRt(contents)(m.feeds))
    assert "truncated" in refusal(contents[:-1], tmp_path)


def test_weights_in_another_file(tmp_path):
    m = dense_layer()
    expected, weights = LiteRt(m.serialize())(m.feeds), m.graph.tensors[1]
    data = m.file.buffers[weights.buffer].data.tobytes()
    group, buffer = schema.ExternalBufferGroupT(), schema.ExternalBufferT()
    group.name, buffer.id, buffer.offset, buffer.length = "weights.bin", 7, 16, len(data)
    m.file.externalBufferGroups, m.file.externalBuffers = [group], [buffer]
    weights.buffer, weights.externalBuffer = 0, 7
    assert "'" + str(tmp_path / "weights.bin") + "' is missing" in refusal(m, tmp_path)
    (tmp_path / "weights.bin").write_bytes(bytes(16) + data)
    assert_agree(["y"], run(m.save(tmp_path), m.feeds), expected)


def sparse_weights(m, block):
    """Rows of blocks, of which about half are left out."""
    kept = m.random.uniform(size=(6, 8 // block)) < 0.5
    weights = m.weights([kept.sum() * block])
    levels = [schema.DimensionMetadataT() for _ in range(2 + (block > 1))]
    levels[0].denseSize, levels[-1].denseSize = 6, block
    levels[1].format, levels[1].arraySegments, levels[1].arrayIndices = 1, schema.Int32VectorT(), schema.Uint8VectorT()
    levels[1].arraySegmentsType, levels[1].arraySegments.values = 1, [0, *np.cumsum(kept.sum(1))]
    levels[1].arrayIndicesType, levels[1].arrayIndices.values = 3, list(np.nonzero(kept)[1])
    sparsity = weights.stored.sparsity = schema.SparsityParametersT()
    sparsity.traversalOrder, sparsity.blockMap, sparsity.dimMetadata = (
        list(range(len(levels))),
        [1] * (block > 1),
        levels,
    )
    weights.stored.shape = [6, 8]
    return weights


@pytest.mark.parametrize("block", [1, 4])
def test_sparse_weights(tmp_path, block):
    m = Model()
    weights = sparse_weights(m, block)
    m.op(
        "FULLY_CONNECTED", [m.input([2, 8]), m.op("DENSIFY", [weights], shape=[6, 8]), None], options("FullyConnected")
    )
    check(m, tmp_path)
    weights.stored.sparsity.dimMetadata[1].arrayIndices.values[0] = 8
    assert "an index lies outside its axis" in refusal(m, tmp_path)


def test_tensors_without_names_or_with_one_name(tmp_path):
    m = dense_layer()
    m.op("ADD", [m.input([3]), m.input([3])], options("Add"))
    for index, tensor in enumerate(m.graph.tensors):
        tensor.name = "same" if index > 2 else None
    check(m, tmp_path)
    summary = dlac("inspect", tmp_path / "model.tflite")
    assert "tensor_0" in summary and "same_5" in summary


def test_a_cut_file_is_refused(tmp_path):
    contents = dense_layer().serialize()
    for length in [5, 8, 40, len(contents) // 2, len(contents) - 8]:
        assert "truncated or damaged" in refusal(contents[:length], tmp_path)


@pytest.mark.parametrize(
    "contents, cause",
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"\x08\x07" + bytes(30), "identifier TFL3"),
    ],
)
def test_a_file_of_another_kind_is_refused(tmp_path, contents, cause):
    assert cause in refusal(contents, tmp_path)


@pytest.mark.parametrize(
    "part, field, value, cause",
    [
        (lambda m: m.file, "version", 4, "schema version 4"),
        (lambda m: m.file, "subgraphs", [], "no subgraph"),
        (lambda m: m.graph.operators[0], "opcodeIndex", 9, "operator code 9"),
        (lambda m: m.graph.operators[0], "inputs", [0, 77], "tensor 77"),
        (lambda m: m.graph.operators[0], "inputs", [0], "FULLY_CONNECTED 'FULLY_CONNECTED3': its input 1 is missing"),
        (lambda m: m.graph.operators[0], "inputs", [3, 1], "no operator before computes it"),
        (lambda m: m.graph.operators[0].builtinOptions, "fusedActivationFunction", 4, "'TANH'"),
        (lambda m: m.graph.operators[0].builtinOptions, "weightsFormat", 1, "shuffled"),
        (lambda m: m.graph.tensors[1], "buffer", 50, "buffer 50"),
        (lambda m: m.graph.tensors[1], "shape", [5, 8], "32 bytes, where i8[5,8] needs 40"),
        (lambda m: m.graph.tensors[1].quantization, "scale", [1, 2], "has 2 scales"),
        (lambda m: m.graph.tensors[0].quantization, "scale", [0], "scale 0"),
        (lambda m: m.graph.tensors[0].quantization, "zeroPoint", [200], "zero point 200"),
        (lambda m: m.graph.tensors[0], "type", 5, "STRING"),
    ],
)
def test_damage_is_refused_with_its_cause(tmp_path, part, field, value, cause):
    m = dense_layer("int8")
    setattr(part(m), field, value)
    assert cause in refusal(m, tmp_path)


def test_all_unknown_operators_are_named_at_once(tmp_path):
    m = Model()
    m.op("Mine", [m.op("FlexErf", [m.op("ethos-u", [m.op("LSH_PROJECTION", [m.input([3])])])])])
    message = refusal(m, tmp_path)
    for words in ["4 operators", "LSH_PROJECTION", "another accelerator", "TFLITE_BUILTINS", "plug-in"]:
        assert words in message
