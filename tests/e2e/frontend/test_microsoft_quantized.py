"""The operators that ONNX Runtime's quantisers write, beside ONNX Runtime."""

import numpy as np
import pytest
from runtime_nodes import Fixed, Node, Open, compare, integers, scales

ml_dtypes = pytest.importorskip("ml_dtypes")


def byte_type(d):
    return d.choice([np.int8, np.uint8])


def parameters(d, dtype, *shape):
    return [Fixed(scales(d, *shape)), Fixed(integers(d, dtype, *shape))]


def q_linear(d):
    dtype = byte_type(d)

    def tensor(*shape):
        return [integers(d, dtype, *shape), *parameters(d, dtype)]

    if d.flag():
        return Node("QLinearWhere", [d.floats(2, 1, 4) > 0, *tensor(3, 4), *tensor(4), *parameters(d, dtype)])
    weights = [Fixed(integers(d, np.int8, 4, 3, 2, 2)), Fixed(scales(d, 4) / 50), Fixed(np.zeros(4, np.int8))]
    inputs = [*tensor(2, 3, 5, 3), *weights, *parameters(d, dtype), d.maybe(Fixed(np.int32(d.indices(4, -99, 99))))]
    return Node("QLinearConv", inputs, channels_last=d.flag(), pads=d.maybe([1, 0, 0, 1]))


def wide_and_narrow(d):
    dtype, shape = d.choice([np.int16, np.uint16, ml_dtypes.int4, ml_dtypes.uint4]), d.choice([(), (3,)])
    scale, zero = Fixed(scales(d, *shape) * 9), Fixed(np.asarray(d.indices(shape, 0, 8)).astype(dtype))
    if d.flag() or np.dtype(dtype).itemsize == 1:
        return Node("DequantizeLinear", [Fixed(d.indices((2, 3), 0, 8).astype(dtype)), scale.array, zero], axis=1)
    return Node("QuantizeLinear", [d.floats(2, 3), scale, zero], axis=1)


def integer_products(d):
    dtype, columns = byte_type(d), d.choice([(), (1,), (5,)])
    weights, (scale, zero), bias = Fixed(integers(d, dtype, 7, 5)), parameters(d, dtype, *columns), d.maybe(d.floats(5))
    if d.flag():
        return Node("DynamicQuantizeMatMul", [Open(d.floats(2, 3, 7), "B", "S"), weights, scale, d.maybe(zero), bias])
    if d.randrange(4) == 0:
        return Node("MatMulInteger16", [integers(d, np.int16, 2, 7) // 8, integers(d, np.int16, 7, 5)])
    x, both = Open(integers(d, np.uint8, 2, 3, 7), "B", "S"), [scales(d), scale][:: d.choice([1, -1])]
    return Node("MatMulIntegerToFloat", [x, weights, *both, d.maybe(integers(d, np.uint8)), d.maybe(zero), bias])


def quantized_lstm(d):
    direction, dtype, columns = d.choice(["forward", "reverse", "bidirectional"]), byte_type(d), d.choice([(), (20,)])
    ways = 2 if direction == "bidirectional" else 1
    inputs = [Open(d.floats(4, 3, 6), "S", "B"), *(Fixed(integers(d, dtype, ways, rows, 20)) for rows in (6, 5))]
    inputs += [d.maybe(d.floats(ways, 40)), d.maybe(Open(np.int32(d.sizes(3, 1, 4)), "B"))]
    inputs += [d.maybe(Open(d.floats(ways, 3, 5), None, "B")) for _ in range(2)] + [d.maybe(d.floats(ways, 15))]
    for _ in range(2):
        inputs += [
            Fixed(scales(d, ways, *columns) / 4),
            Fixed(np.full((ways, *columns), 120 * (dtype == np.uint8), dtype)),
        ]
    return Node(
        "DynamicQuantizeLSTM", inputs, [d.flag(), True, True], hidden_size=5, direction=direction, clip=d.maybe(2.0)
    )


def n_bits(d):
    bits, block, columns = d.choice([2, 4, 4, 8]), d.choice([16, 32, 128, 512]), 6
    block = min(block, 256) if bits == 2 else block
    depth = block * d.randint(1, 3) - d.choice([0, 8])
    blocks, fixed = -(-depth // block), d.choice([Fixed, Fixed, np.asarray])
    zeros = [None, integers(d, np.uint8, columns, -(-blocks * bits // 8))] + [d.floats(columns, blocks) + 2] * (
        bits < 8
    )
    zero = d.choice(zeros)
    groups = (
        np.int32(d.indices(depth, 0, blocks)) if bits == 4 and block < 512 and depth % block == 0 and d.flag() else None
    )
    inputs = [integers(d, np.uint8, columns, blocks, block * bits // 8), scales(d, columns, blocks), zero, groups]
    inputs = [None if array is None else fixed(array) for array in (*inputs, d.maybe(d.floats(columns)))]
    x = d.choice([Open(d.floats(2, 3, depth), "B", "S"), d.floats(depth)])
    attributes = {
        "K": depth,
        "N": columns,
        "bits": bits,
        "block_size": block,
        "accuracy_level": d.choice([None, 1, 4, 4]),
    }
    if groups is not None and zero is zeros[1]:
        # With g_idx ONNX Runtime overlooks packed zero points, but honours the same as floats.
        unpacked = np.float32(np.stack([zero & 15, zero >> 4], -1).reshape(columns, -1)[:, :blocks])
        attributes["expected"] = Node("MatMulNBits", [x, *inputs[:2], unpacked, *inputs[3:]], **attributes).run()
    return Node("MatMulNBits", [x, *inputs], **attributes)


def bnb4(d):
    depth, columns, fixed = d.choice([7, 32, 40]), 5, d.choice([Fixed, np.asarray])
    inputs = [Open(d.floats(2, 3, depth), "B", "S")]
    inputs += [fixed(integers(d, np.uint8, -(-depth * columns // 2))), fixed(scales(d, -(-depth * columns // 16)))]
    return Node("MatMulBnb4", inputs, K=depth, N=columns, block_size=16, quant_type=d.flag())


def block_gather(d):
    indices = d.choice([Open(d.indices((2, 3), -24, 24), "B", "S"), np.int32(d.indices(4, -20, 20))])
    if d.flag():
        bits = d.choice([2, 4, 8])
        inputs = [Fixed(integers(d, np.uint8, 20, 48 * bits // 8)), indices, Fixed(scales(d, 20, 3))]
        return Node(
            "GatherBlockQuantized",
            [*inputs, d.maybe(Fixed(integers(d, np.uint8, 20, -(-3 * bits // 8))))],
            bits=bits,
            block_size=16,
        )
    dtype, axis = d.choice([ml_dtypes.int4, ml_dtypes.uint4]), d.randrange(3)
    shape = [2 if other == axis else 20 for other in range(3)]
    inputs = [Fixed(d.indices((20, 20, 20), 0, 8).astype(dtype)), indices, Fixed(scales(d, *shape))]
    inputs.append(d.maybe(Fixed(d.indices(shape, 0, 8).astype(dtype))))
    return Node("GatherBlockQuantized", inputs, block_size=16, quantize_axis=axis, gather_axis=d.axis(3))


def experts(d):
    activation = d.choice(["relu", "gelu", "silu", "identity", "swiglu", "swiglu"])
    attributes = {"activation_type": activation, "k": d.randint(1, 3), "normalize_routing_weights": d.flag()}
    if activation == "swiglu":
        attributes |= {
            "swiglu_fusion": 1,
            "swiglu_limit": d.maybe(1.5),
            "activation_alpha": 1.7,
            "activation_beta": 1.0,
        }
    shapes = [(4, 128 if activation == "swiglu" else 64, 32), (4, 32, 64)]
    inputs = d.choice([[Open(d.floats(3, 32), "S"), Open(d.floats(3, 4), "S")], [d.floats(2, 3, 32), d.floats(6, 4)]])
    if d.flag():
        for shape in shapes:
            inputs += [Fixed(d.floats(*shape) / 4), d.maybe(Fixed(d.floats(*shape[:2])))]
        return Node("MoE", inputs, **attributes)
    bits, block, has_zeros, zeros = d.choice([2, 4, 8]), d.choice([None, 16, 32]), d.flag(), []
    # For 2 bits in larger blocks ONNX Runtime may multiply through rounded tables.
    block = block and (16 if bits == 2 else block)
    for *rows, depth in shapes:
        shape = [*rows, depth // block] if block else rows
        inputs += [
            Fixed(integers(d, np.uint8, *rows, depth * bits // 8)),
            Fixed(scales(d, *shape) * 32 / 2**bits),
            d.maybe(Fixed(d.floats(*rows))),
        ]
        zeros.append(Fixed(integers(d, np.uint8, *shape[:-1], -(-shape[-1] * bits // 8))) if has_zeros else None)
    router = inputs[1] if isinstance(inputs[1], Open) else Open(inputs[1])
    inputs += [None, None, None, *zeros, None, d.maybe(Open(abs(d.floats(*router.array.shape)) + 1, *router.names))]
    return Node("QMoE", inputs, expert_weight_bits=bits, block_size=block, accuracy_level=d.maybe(4), **attributes)


@pytest.mark.parametrize(
    "generate", [q_linear, wide_and_narrow, integer_products, quantized_lstm, n_bits, bnb4, block_gather, experts]
)
def test_agrees_with_onnx_runtime(tmp_path, generate):
    compare(tmp_path, generate)
