// Quantised models under --optimize size. Scales are powers of two, so every result is exact.

#include "ir/Builder.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/Window.h"
#include "tests/unit/c/Programs.h"

namespace dlac::testing {
namespace {

using enum ElementType;

class QuantizedNetwork {
public:
  QuantizedNetwork(ElementType activations, int64_t zero, Dim batch)
      : builder_(graph), activations_(activations), zero_(zero) {
    Value *x = fakeQuantized(graph.addInput("x", {F32, {batch, 4, 20, 19}}), 0.125);
    Window padded = Window::dense({3, 3});
    padded.padsBegin = padded.padsEnd = {1, 1};
    Value *a = builder_.add(ConvOp{padded, 2}, {x, weights({18, 2, 3, 3}, 0), weights({18}, 0)});
    a = fakeQuantized(builder_.unary(UnaryFn::Clip, a, -1, 6), 0.0625);
    Value *b = builder_.add(ConvOp{padded, 18}, {a, weights({18, 1, 3, 3}, 0)});
    b = fakeQuantized(builder_.binary(BinaryFn::Add, a, fakeQuantized(b, 0.0625)), 0.125);
    Value *joined = fakeQuantized(builder_.concat({x, b}, 1), 0.125);
    Value *pooled =
        fakeQuantized(builder_.add(PoolOp{PoolKind::Max, Window::dense({19, 18})}, joined), 0.125);
    Value *rows = builder_.reshape(pooled, {batch, 2, 44});
    graph.addOutput("y", builder_.add(MatMulOp(), {rows, weights({44, 9}, 1)}));
    graph.addOutput("pooled", pooled);
  }

  Graph graph;

private:
  Value *fakeQuantized(Value *x, double scale) {
    const Shape ones(x->rank(), 1);
    Value *step = builder_.constant(Tensor::filled({F32, ones}, scale));
    Value *zero = builder_.constant(Tensor::filled({activations_, ones}, double(zero_)));
    return builder_.add(DequantizeOp(), {builder_.add(QuantizeOp(), {x, step, zero}), step, zero});
  }

  Value *weights(const Shape &shape, size_t channelAxis) {
    Shape perChannel(shape.size(), 1);
    perChannel[channelAxis] = shape[channelAxis];
    Tensor scales({F32, perChannel});
    for (float &scale : scales.mutableData<float>())
      scale = random_() % 2 ? 0x1p-4F : 0x1p-5F;
    return builder_.add(DequantizeOp(),
                        {builder_.constant(randomTensor({I8, shape}, random_)),
                         builder_.constant(scales),
                         builder_.constant(randomTensor({I8, perChannel}, random_))});
  }

  Builder builder_;
  ElementType activations_;
  int64_t zero_;
  std::mt19937 random_;
};

const OptionValues kForSize = {{"--optimize", "size"}};

TEST(Compact, IntegerKernelsGiveTheReferencesBits) {
  std::mt19937 random(1);
  for (const auto &[element, zero] : {std::pair{I8, -30}, {U8, 200}}) {
    const QuantizedNetwork network(element, zero, Dim::symbol("N", 1, 4));
    const Tensor x = randomTensor({F32, {2, 4, 20, 19}}, random);
    EXPECT_TRUE(compileToC(network.graph, kForSize)->run(x, {}) == evaluateGraph(network.graph, x));
  }
}

TEST(Compact, TheArenaHoldsBytes) {
  constexpr int64_t kFloatBytesOfOneLayer = 18 * 20 * 19 * 4;
  EXPECT_LT(arenaBytes(QuantizedNetwork(I8, 0, 1).graph, kForSize), kFloatBytesOfOneLayer * 2 / 3);
}

} // namespace
} // namespace dlac::testing
