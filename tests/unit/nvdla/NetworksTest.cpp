// The zoo's families at a small size: the same blocks, with fewer channels and pixels. Each passes
// what benchmarks/nvdla_zoo.py asks of the real ones, at every level of optimisation.
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "tests/unit/nvdla/Harness.h"
#include "verify/Verify.h"

namespace dlac::nvdla_test {
namespace {

class Networks : public testing::Test, protected Model {
protected:
  Value *relu(Value *x) { return unary(UnaryFn::Relu, x); }
  Value *convRelu(Value *x, int64_t kernels, int64_t size, int64_t stride = 1) {
    return relu(conv(x, kernels, same(size, stride)));
  }
  Value *depthwise(Value *x, int64_t size, int64_t stride) {
    return conv(x, x->size(1), same(size, stride), x->size(1));
  }
  Value *pool(PoolKind kind, Value *x, const Window &window) {
    return add(PoolOp{kind, window}, {x});
  }
  Value *mean(Value *x) { return add(ReduceOp{ReduceKind::Mean, {2, 3}}, {x}); }
  Value *flat(Value *x) { return add(ReshapeOp{{1, product(x->sizes())}}, {x}); }
  Value *concat(ArrayRef<Value *> parts) { return add(ConcatOp{1}, parts); }

  void check(Value *result) {
    output(result);
    for (const char *level : {"0", "1", "2"}) {
      const TargetOptions options{{"-O", level}};
      EXPECT_TRUE(matchesReference(*this, options));
      const Verification verification = verify(compile(graph, options), graph, inputs, {});
      EXPECT_GT(verification.values.size(), 5);
      for (const CheckedValue &value : verification.values)
        EXPECT_TRUE(value.passes()) << value.layerName << " at -O" << level;
    }
  }
};

TEST_F(Networks, ResNet) {
  Value *x = pool(PoolKind::Max, convRelu(input({1, 3, 64, 64}), 32, 7, 2), same(3, 2));
  for (const int64_t stride : {1, 2, 1, 2}) {
    const int64_t width = x->size(1) * stride;
    Value *branch = conv(convRelu(x, width, 3, stride), width, same(3));
    x = relu(binary(BinaryFn::Add, branch, stride == 1 ? x : conv(x, width, same(1, stride))));
  }
  check(dense(flat(mean(x)), 10));
}

TEST_F(Networks, AlexNet) {
  Value *x = input({1, 3, 99, 99});
  for (const Window &window : {same(11, 4), same(5)})
    x = pool(PoolKind::Max, add(LrnOp{5, 1e-4, 0.75, 2}, {relu(conv(x, 24, window))}), same(3, 2));
  x = relu(conv(x, 48, same(3), 2));
  check(add(SoftmaxOp{1}, {dense(relu(dense(flat(x), 100)), 10)}));
}

TEST_F(Networks, GoogLeNet) {
  Value *x = convRelu(input({1, 3, 32, 32}), 24, 3, 2);
  for (const PoolKind kind : {PoolKind::Max, PoolKind::Average}) {
    x = concat({convRelu(x, 16, 1), convRelu(convRelu(x, 24, 1), 28, 3),
                convRelu(convRelu(x, 4, 1), 8, 5), convRelu(pool(kind, x, same(3)), 12, 1)});
    x = pool(PoolKind::Max, x, same(3, 2));
  }
  check(dense(flat(mean(x)), 10));
}

TEST_F(Networks, MobileNetV3) {
  Value *x = unary(UnaryFn::HardSwish, conv(input({1, 3, 48, 48}), 24, same(3, 2)));
  for (const auto &[size, stride] : {std::pair(3, 1), {5, 2}, {3, 1}}) {
    Value *wide = unary(UnaryFn::Clip, conv(x, 72, same(1)), 0, 6);
    wide = unary(UnaryFn::HardSwish, depthwise(wide, size, stride));
    Value *gate = conv(convRelu(mean(wide), 18, 1), 72, same(1));
    gate = unary(UnaryFn::HardSigmoid, gate, 1.0 / 6, 0.5);
    Value *narrow = conv(binary(BinaryFn::Mul, wide, gate), 24, same(1));
    x = stride == 1 ? binary(BinaryFn::Add, narrow, x) : narrow;
  }
  check(dense(flat(mean(x)), 10));
}

TEST_F(Networks, ShuffleNetV2) {
  Value *x = convRelu(input({1, 3, 28, 28}), 116, 3, 2);
  for (int unit = 0; unit < 3; ++unit) {
    auto half = [&](int64_t first) {
      return add(SliceOp{{0, first, 0, 0}, {1, 58, 14, 14}, {1, 1, 1, 1}}, {x});
    };
    Value *both = concat({half(0), convRelu(depthwise(convRelu(half(58), 58, 1), 3, 1), 58, 1)});
    both = add(TransposeOp{{0, 2, 1, 3, 4}}, {add(ReshapeOp{{1, 2, 58, 14, 14}}, {both})});
    x = add(ReshapeOp{x->shape()}, {both});
  }
  check(dense(flat(mean(x)), 10));
}

TEST_F(Networks, UNet) {
  const Window halving{{2, 2}, {2, 2}, {1, 1}, {0, 0}, {0, 0}};
  std::vector<Value *> skips;
  Value *x = convRelu(input({1, 3, 32, 32}), 12, 3);
  for (const int64_t width : {24, 48}) {
    skips.push_back(x);
    x = convRelu(pool(PoolKind::Max, x, halving), width, 3);
  }
  for (; !skips.empty(); skips.pop_back()) {
    const int64_t width = skips.back()->size(1);
    Value *up = add(ConvTransposeOp{halving}, {x, constant({2 * width, width, 2, 2}, 0.15)});
    x = convRelu(concat({skips.back(), up}), width, 3);
  }
  check(conv(x, 2, same(1)));
}

} // namespace
} // namespace dlac::nvdla_test
