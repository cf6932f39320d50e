"""ONNX Runtime's operators of attention, beside ONNX Runtime."""

import numpy as np
import pytest
from runtime_nodes import Fixed, Node, Open, compare, integers, scales


def tokens(d, length, width, name="S"):
    return Open(d.floats(2, length, width), "B", name)


def cache(d, length, size=4, heads=2):
    return Open(d.floats(2, heads, length, size), "B", None, "P")


def mask(d, queries, keys, *forms):
    """Every query sees the first key, since -10000 on all of them would leave only rounding."""
    ends, raw = np.int32(d.sizes(2, 1, keys)), np.int32(d.indices((2, queries, keys), 0, 2))
    raw[..., 0] = 1
    return d.choice([None, Open(ends, "B"), Open(raw[:, 0], "B", "T"), Open(raw, "B", "S", "T"), *forms])


def score_bias(d, queries, keys, heads=2):
    batch = d.randint(1, 2)
    return d.maybe(
        Open(d.floats(batch, d.choice([1, heads]), queries, keys), "B" if batch > 1 else None, None, "S", "T")
    )


def common(d):
    return {"num_heads": 2, "unidirectional": d.flag(), "scale": d.maybe(0.3), "mask_filter_value": d.maybe(-3.0)}


def attention(d):
    length, past, attributes = d.randint(1, 3), d.choice([0, 0, 2]), common(d)
    keys, widths = length + past, None if past else d.maybe([8, 8, 12])
    columns = sum(widths or [24])
    forms = [np.int32([keys, keys - 1 or 1, 0, 0]), np.int32([[1], [1]])]
    forms += [np.int32([keys, keys, keys - 1, 0])] * (not attributes["unidirectional"])
    inputs = [
        tokens(d, length, 6),
        Fixed(d.floats(6, columns) / 2),
        Fixed(d.floats(columns)),
        mask(d, length, keys, *forms),
    ]
    inputs += [Open(d.floats(2, 2, 2, past, 4), None, "B", None, "P")] if past else [None, score_bias(d, length, keys)]
    return Node(
        "Attention", inputs, 2 if past or (not widths and d.flag()) else 1, qkv_hidden_sizes=widths, **attributes
    )


def quantized_attention(d):
    length, past, dtype, columns = (
        d.randint(1, 3),
        d.choice([0, 2]),
        d.choice([np.int8, np.uint8]),
        d.choice([(), (24,)]),
    )
    inputs = [Open(integers(d, np.uint8, 2, length, 6), "B", "S"), Fixed(integers(d, dtype, 6, 24)), d.floats(24)]
    inputs += [scales(d) / 4, Fixed(scales(d, *columns) / 4), mask(d, length, length + past)]
    inputs += [d.maybe(integers(d, np.uint8)), d.maybe(Fixed(integers(d, dtype, *columns)))]
    inputs += [Open(d.floats(2, 2, 2, past, 4), None, "B", None, "P") if past else None]
    return Node("QAttention", inputs, 2 if past else 1, **common(d))


def multi_head(d):
    length, kind, attributes = d.randint(1, 3), d.choice(["self", "cross", "heads", "past", "buffer"]), common(d)
    new, past = (4, 0) if kind in ("cross", "heads") else (length, 2 * (kind != "self"))
    name, keys = "L" if new != length else "S", new + past
    inputs = [tokens(d, length, 8), tokens(d, new, 8, name), tokens(d, new, 8, name), d.maybe(d.floats(24))]
    if kind == "heads":
        inputs[1:3] = cache(d, new), cache(d, new)
    inputs += [mask(d, length, keys, np.int32([keys, 1, 0, 1, 2, 0, 1, 2])), score_bias(d, length, keys)]
    if kind == "past":
        inputs += [cache(d, past), cache(d, past)]
    if kind == "buffer":
        inputs += [cache(d, 7), cache(d, 7), np.int32([past])]
    outputs = 1 if kind == "heads" else d.choice([3, 3 if attributes["unidirectional"] else 4] + [1] * (not past))
    return Node("MultiHeadAttention", inputs, outputs, **attributes)


def gpu_forms(d):
    """The CPU has no kernel for these, but has for what they stand for."""
    x, weights, bias = d.floats(2, 3, 6), d.floats(6, 24) / 2, d.floats(24)
    q, k, v = np.split(x @ weights + bias, 3, -1)
    kind, past = d.choice(["qkv", "kv", "rotary", "square", "buffer"]), d.floats(2, 2, 2, 7, 4)
    if kind in ("qkv", "kv"):
        packed = np.stack([part.reshape(2, 3, 2, 4) for part in (q, k, v)], 3)
        expected = Node("MultiHeadAttention", [q, k, v, bias], num_heads=2).run()
        inputs = [packed, None] if kind == "qkv" else [q, packed[:, :, :, 1:]]
        return Node("MultiHeadAttention", [*inputs, None, bias], num_heads=2, expected=expected)
    if kind == "square":
        square = np.int32(d.indices((2, 1, 12, 12), 0, 2)) | np.eye(12, dtype=np.int32)
        expected = Node("Attention", [x, weights, bias, square[:, 0, 7:10, :10], past], 2, num_heads=2).run()
        return Node("Attention", [x, weights, bias, square, past], 2, num_heads=2, expected=expected)
    if kind == "rotary":
        angles = np.float32(np.outer(np.arange(12), 10000 ** -(np.arange(2) / 2)))
        q, k = (Node("RotaryEmbedding", [a, np.int64([7]), np.cos(angles), np.sin(angles)]).run()[0] for a in (q, k))
    length = np.int32([2]) if kind == "buffer" else None
    y, *present = Node("MultiHeadAttention", [q, k, v, None, None, None, *past, length], 3, num_heads=2).run()
    attributes = {"do_rotary": int(kind == "rotary"), "past_present_share_buffer": int(kind == "buffer")}
    return Node(
        "Attention",
        [x, weights, bias, None, past, None, length],
        2,
        num_heads=2,
        expected=[y, np.stack(present)],
        **attributes,
    )


def group_query(d):
    kind = d.choice(["prompt", "padded", "token", "chunk", "lengths"])
    batch, length, shared = 1 if kind == "chunk" else 2, 1 if kind == "token" else 3, d.randint(1, 2)
    totals = {
        "prompt": [3, 3],
        "padded": [3, d.randint(1, 2)],
        "token": [5, d.randint(1, 5)],
        "chunk": [6],
        "lengths": [6, 4],
    }[kind]
    total, room = totals[0], d.choice([totals[0] - length, 9])

    def floats(*shape, names=("B", "S")):
        return Open(d.floats(batch, *shape), *names)

    inputs = (
        [floats(length, heads * 32) for heads in (4, shared, shared)]
        if d.flag()
        else [floats(length, (4 + 2 * shared) * 32), None, None]
    )
    inputs += [floats(shared, room, 32, names=("B", None, "P")) for _ in range(2)] if room or d.flag() else [None] * 2
    inputs += [Open(np.int32(totals) - 1, "B"), d.choice([Fixed, np.asarray])(np.int32([total]))]
    pairs, rotates = d.choice([8, 16]), d.flag()
    inputs += [Fixed(d.floats(12, pairs)) if rotates else None for _ in range(2)]
    inputs += [d.maybe(Open(d.indices((batch, length), 0, 10), "B", "S")) if rotates else None]
    inputs += [d.maybe(floats(d.choice([1, 4]), length, total, names=("B", None, "S", "T"))), d.maybe(d.floats(4))]
    inputs += [None] * 4 + [Open(np.int32([3, 3]), "B") if kind == "lengths" else None]
    causal = kind == "lengths" or d.randrange(4) > 0
    attributes = {"num_heads": 4, "kv_num_heads": shared, "do_rotary": rotates, "rotary_interleaved": d.flag()}
    attributes |= {"scale": d.maybe(0.1), "softcap": d.maybe(2.0), "smooth_softmax": d.maybe(1), "causal": int(causal)}
    attributes |= {"local_window_size": d.maybe(2) if causal else None, "qk_output": d.randint(0, 2)}
    return Node("GroupQueryAttention", inputs, 4 if attributes["qk_output"] else 3, **attributes)


def rotary(d):
    turned = d.maybe(4)
    x = d.choice([tokens(d, 3, 16), Open(d.floats(2, 2, 3, 8), "B", None, "S")])
    tables = [Fixed(d.floats(9, pairs)) for pairs in [d.choice([2, 4]) if turned else 4] * 2]
    attributes = {
        "interleaved": d.flag(),
        "rotary_embedding_dim": turned,
        "num_heads": 2 if turned else d.maybe(2),
        "scale": d.maybe(0.5),
    }
    if d.flag():
        positions = d.choice([np.int64([2]), Open(d.indices((2, 3), 0, 9), "B", "S")])
        return Node("RotaryEmbedding", [x, positions, *tables], **attributes)
    tables = [Fixed(table.array[:, : (turned or 8) // 2]) for table in tables]
    attributes |= {"mrope_section": [1, 1, 0] if turned else [2, 1, 1], "mrope_layout": d.flag(), "num_heads": 2}
    return Node("MRotaryEmbedding", [x, Open(d.indices((3, 2, 3), 0, 9), None, "B", "S"), *tables], **attributes)


def standard_scores(d):
    """Releases of ONNX disagree on this output, so an exporter's file means what ONNX Runtime gives."""
    inputs = [d.floats(2, 2, 3, 4) for _ in range(3)] + [d.choice([None, d.floats(3, 3), np.eye(3) > 0])]
    attributes = {"softcap": d.maybe(2.0), "is_causal": d.flag(), "qk_matmul_output_mode": d.randrange(4)}
    return Node("Attention", inputs, [True, False, False, True], domain="", opset=23, **attributes)


def causal_conv(d):
    length, dilation, last = d.randint(1, 5), d.randint(1, 2), d.flag()
    x = Open(d.floats(2, length, 2, 3), "B", "S") if last else Open(d.floats(2, 6, length), "B", None, "S")
    state = d.maybe(Open(d.floats(2, 2 * dilation, 2, 3) if last else d.floats(2, 6, 2 * dilation), "B"))
    inputs = [x, Fixed(d.floats(6, 1, 3)), d.maybe(d.floats(6)), state]
    return Node("CausalConvWithState", inputs, 2, dilation=dilation, channels_last=last, activation=d.maybe("silu"))


def linear_attention(d):
    if d.randrange(6) == 0:
        return Node("LinearAttentionGate", [tokens(d, 3, 2), d.floats(2), d.floats(2), tokens(d, 3, 2)], 2)
    rule, heads = d.choice(["linear", "gated", "delta", "gated_delta"]), d.choice([1, 2, 4])
    inputs = [tokens(d, 3, heads * 4), tokens(d, 3, 8), tokens(d, 3, 10), d.maybe(Open(d.floats(2, 2, 4, 5), "B"))]
    inputs += [
        tokens(d, 3, d.choice([2, 8])) if "gated" in rule else None,
        tokens(d, 3, d.randint(1, 2)) if "delta" in rule else None,
    ]
    return Node("LinearAttention", inputs, 2, q_num_heads=heads, kv_num_heads=2, update_rule=rule, scale=d.maybe(0.3))


def delta_net(d):
    rule, gate = (
        d.choice(["linear", "gated", "delta", "gated_delta", "gated_delta"]),
        d.choice(["none", "softplus", "kda"]),
    )
    flat, decay, norms = d.flag(), d.choice([(4,), (4, 3)]), d.flag()

    def part(*shape, size=1):
        return d.floats(6, *shape) * size if flat else Open(d.floats(2, 3, *shape) * size, "B", "S")

    size = d.choice([1, 1e-6]) if norms else 0.5
    inputs = [part(2, 3, size=size), part(2, 3, size=size), part(4, 5)] if d.flag() else [part(32), None, None]
    inputs += [None, part(*decay) if "gated" in rule else None, part(4) if "delta" in rule else None]
    gate = gate if "gated" in rule else "none"
    inputs += [Open(d.floats(2, 4, 5, 3), None if flat else "B")] + [d.floats(4), d.floats(*decay)] * (gate != "none")
    attributes = {"update_rule": rule, "gate_activation": gate, "qk_l2_norm": norms, "scale": d.maybe(0.3)}
    return Node(
        "GatedDeltaNet", inputs, 2, beta_activation=d.maybe("sigmoid") if "delta" in rule else None, **attributes
    )


GENERATORS = [attention, quantized_attention, multi_head, gpu_forms, group_query, rotary, causal_conv, linear_attention]
GENERATORS += [delta_net, standard_scores]


@pytest.mark.parametrize("generate", GENERATORS)
def test_agrees_with_onnx_runtime(tmp_path, generate):
    compare(tmp_path, generate)
