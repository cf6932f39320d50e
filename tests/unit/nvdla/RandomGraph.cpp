#include "tests/unit/nvdla/RandomGraph.h"

#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Resize.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <numeric>

namespace dlac::nvdla_test {
namespace {

constexpr int64_t kMostElements = 20000, kMostProducts = 3000000;

/// Each operator function returns null if it has nothing for this operand. A call draws at most one
/// of its arguments, since compilers evaluate them in different orders.
class Generator {
public:
  Generator(Model &model, bool hasVolumes) : m_(model), hasVolumes_(hasVolumes) {}

  void run() {
    for (int64_t i = between(1, 2); i > 0; --i)
      values_.push_back(m_.input(inputShape()));
    const size_t inputs = values_.size(), wanted = inputs + between(1, 8);
    while (values_.size() < wanted) {
      Value *x = oneIn(3) ? anyOf(values_) : values_.back();
      const auto grow = anyOf(kOperators);
      if (Value *y = product(x->sizes()) <= kMostElements ? (this->*grow)(x) : slice(x))
        values_.push_back(y);
    }
    for (size_t i = inputs; i < values_.size(); ++i)
      if (!values_[i]->isUsed() || oneIn(8))
        m_.output(values_[i]);
  }

  void runClassifier() {
    Value *x = m_.input({1, anyOf(Ints{1, 3, 8}), between(12, 32), between(16, 36)});
    x = convWithRelu(x, anyOf(Ints{8, 12, 16, 24}), between(2, 5));
    for (int64_t blocks = between(1, 3); blocks > 0; --blocks)
      x = classifierBlock(x);
    if (product(x->sizes()) < kMostElements / 4) {
      x = convWithRelu(x, anyOf(Ints{9, 10, 18, 20}), between(1, 3));
      x = m_.dense(m_.add(ReshapeOp{{1, product(x->sizes())}}, {x}), 64);
    }
    m_.output(x);
  }

private:
  Value *convWithRelu(Value *x, int64_t kernels, int64_t size) {
    return m_.unary(UnaryFn::Relu, m_.conv(x, kernels, same(size)));
  }

  Value *classifierBlock(Value *x) {
    const int64_t channels = x->size(1), size = anyOf(Ints{3, 3, 5, 7}), stride = between(1, 2);
    switch (between(0, 4)) {
    case 0:
      return m_.binary(BinaryFn::Add, m_.conv(convWithRelu(x, 8, 3), channels, same(3)), x);
    case 1: {
      Value *branch = m_.conv(convWithRelu(x, 8, 3), 40, same(1));
      return m_.binary(BinaryFn::Add, branch, m_.conv(x, 40, same(1)));
    }
    case 2:
      return m_.conv(x, channels, same(size, stride, between(1, 2)), channels);
    case 3:
      x = m_.add(ConcatOp{1}, {convWithRelu(x, 16, 1), convWithRelu(convWithRelu(x, 8, 1), 16, 3)});
      [[fallthrough]];
    default:
      return std::min(x->size(2), x->size(3)) < 4
                 ? x
                 : m_.add(PoolOp{PoolKind::Max, same(between(2, 3), 2)}, {x});
    }
  }

  int64_t between(int64_t least, int64_t most) {
    return least + int64_t(m_.random() % (most - least + 1));
  }
  bool oneIn(int64_t count) { return between(1, count) == 1; }
  /// Mostly small, and now and then past a limit of the hardware.
  int64_t mostly(int64_t least, int64_t usual, int64_t rare) {
    return between(least, oneIn(8) ? rare : usual);
  }
  template <class Range>
  std::ranges::range_value_t<Range> anyOf(const Range &range) {
    return std::data(range)[between(0, int64_t(std::size(range)) - 1)];
  }
  int64_t channelCount() { return anyOf(Ints{1, 2, 3, 4, 6, 15, 16, 17, 24, 32, 33, 48, 70}); }
  int64_t divisorOf(int64_t value) {
    int64_t divisor = between(1, value);
    while (value % divisor != 0)
      --divisor;
    return divisor;
  }

  Ints inputShape() {
    Ints shape{oneIn(4) ? between(2, 3) : 1, channelCount(), mostly(1, 12, 40), mostly(1, 12, 150)};
    shape.resize(oneIn(5) ? between(2, 3) : 4);
    if (hasVolumes_)
      shape = {shape[0], shape[1], between(1, 7), between(1, 6), between(1, 6)};
    while (product(shape) > kMostElements)
      shape[1] = (shape[1] + 1) / 2;
    return shape;
  }

  bool isImage(const Value *x) const { return x->rank() >= 3 && x->rank() <= 4 + hasVolumes_; }

  Window window(const Value *x, bool forPooling) {
    if (x->rank() == 4 && oneIn(3)) {
      const int64_t stride = between(1, 2);
      return same(anyOf(Ints{1, 3, 3}), stride);
    }
    Window window;
    for (int64_t axis = 2; axis < x->rank(); ++axis) {
      const int64_t kernel = mostly(1, 4, forPooling ? 14 : 36);
      const int64_t dilation = oneIn(5) ? mostly(2, 3, forPooling ? 4 : 35) : 1;
      const int64_t extent = (kernel - 1) * dilation + 1, size = x->size(axis);
      const int64_t mostPad = forPooling ? (dilation > 1 ? 0 : kernel - 1) : kernel + 1;
      const int64_t before = between(0, mostPad), after = between(0, mostPad);
      const bool fits = extent <= before + size + after;
      window.kernel.push_back(fits || !forPooling ? kernel : 1);
      window.strides.push_back(mostly(1, 2, 12));
      window.dilations.push_back(dilation);
      window.padsBegin.push_back(fits || !forPooling ? before : 0);
      window.padsEnd.push_back(fits ? after : forPooling ? 0 : extent - before - size);
    }
    return window;
  }

  Value *conv(Value *x) {
    if (!isImage(x))
      return nullptr;
    const Window w = window(x, false);
    const int64_t groups = oneIn(2) ? 1 : oneIn(2) ? x->size(1) : divisorOf(x->size(1));
    const int64_t kernels = groups == 1 ? channelCount() : groups * mostly(1, 2, 5);
    int64_t products = x->size(0) * x->size(1) * kernels * product(w.kernel);
    for (int64_t axis = 0; axis < w.rank(); ++axis)
      products *= (x->size(2 + axis) + w.padsBegin[axis] + w.padsEnd[axis] - w.extent(axis)) /
                      w.strides[axis] +
                  1;
    return products > kMostProducts ? nullptr : m_.conv(x, kernels, w, groups);
  }

  Value *convTranspose(Value *x) {
    if (!isImage(x) || product(x->sizes()) > kMostElements / 8)
      return nullptr;
    const int64_t groups = oneIn(2) ? 1 : divisorOf(x->size(1)),
                  perGroup = between(1, groups > 1 ? 2 : 18);
    Window w;
    for (int64_t axis = 0; axis + 2 < x->rank(); ++axis) {
      w.kernel.push_back(between(1, 4));
      w.strides.push_back(between(1, 3));
      w.dilations.push_back(mostly(1, 1, 3));
      w.padsBegin.push_back(between(0, (w.extent(axis) - 1) / 2));
      w.padsEnd.push_back(between(1 - w.strides[axis], (w.extent(axis) - 1) / 2));
    }
    Ints sizes{x->size(1), perGroup};
    sizes.append(w.kernel);
    Value *weights =
        m_.constant(sizes, std::sqrt(double(groups * perGroup) / double(product(sizes))));
    return m_.add(ConvTransposeOp{w, groups}, {x, weights, m_.constant({groups * perGroup})});
  }

  Value *dense(Value *x) {
    if (x->rank() > 2 && !oneIn(3))
      x = m_.add(ReshapeOp{{x->dim(0), product(x->sizes()) / x->size(0)}}, {x});
    if (x->rank() < 2)
      return nullptr;
    const bool transposed = oneIn(2);
    return m_.dense(x, between(1, 20), transposed);
  }

  Value *pool(Value *x) {
    if (!isImage(x))
      return nullptr;
    const PoolKind kind = oneIn(2) ? PoolKind::Max : PoolKind::Average;
    const Window w = window(x, true);
    return m_.add(PoolOp{kind, w, oneIn(3), oneIn(2)}, {x});
  }

  Value *reduce(Value *x) {
    ReduceOp op{
        anyOf(std::array{ReduceKind::Mean, ReduceKind::Mean, ReduceKind::Max, ReduceKind::Min})};
    const bool isGlobalPool = oneIn(2);
    for (int64_t axis = 0; axis < x->rank(); ++axis)
      if (isGlobalPool ? axis >= 2 : oneIn(2))
        op.axes.push_back(axis);
    if (op.axes.size() == 1 && x->size(op.axes[0]) <= 6)
      op.kind = ReduceKind::Sum;
    return op.axes.empty() ? nullptr : m_.add(op, {x});
  }

  Value *activation(Value *x) {
    using enum UnaryFn;
    const UnaryFn fn = anyOf(std::array{Relu, Relu, Relu, Clip, LeakyRelu, HardSigmoid, Abs, Neg});
    return m_.unary(fn, x, fn == Clip ? -0.5 * double(between(0, 1)) : 0.2, 0.5);
  }

  Value *table(Value *x) {
    using enum UnaryFn;
    return oneIn(2) ? nullptr : m_.unary(anyOf(std::array{Sigmoid, Tanh, HardSwish, Silu}), x);
  }

  Value *binary(Value *x) {
    using enum BinaryFn;
    auto broadcastsToX = [&](const Value *y) {
      return y->rank() == x->rank() &&
             llvm::all_of(llvm::zip(y->sizes(), x->sizes()), [](auto sizes) {
               return std::get<0>(sizes) == 1 || std::get<0>(sizes) == std::get<1>(sizes);
             });
    };
    Value *y = anyOf(values_);
    if (!broadcastsToX(y)) {
      Ints sizes = x->sizes();
      const bool perChannel = oneIn(2);
      for (int64_t axis = 0; axis < x->rank(); ++axis)
        sizes[axis] = (perChannel ? axis == 1 : oneIn(2)) ? sizes[axis] : 1;
      y = oneIn(4) ? m_.input(sizes) : m_.constant(sizes);
    }
    const BinaryFn fn = anyOf(std::array{Add, Add, Sub, Mul, Max, Min, PRelu});
    // Products of products would soon leave fp16's range.
    if ((fn == Mul || fn == PRelu) && !y->constant())
      y = m_.unary(UnaryFn::Clip, y, -1, 1);
    return fn == PRelu || oneIn(2) ? m_.binary(fn, x, y) : m_.binary(fn, y, x);
  }

  Value *residual(Value *x) {
    if (x->rank() != 4 || product(x->sizes()) * x->size(1) * 9 > kMostProducts)
      return nullptr;
    return m_.binary(BinaryFn::Add, m_.conv(x, x->size(1), same(anyOf(Ints{1, 3}))), x);
  }

  Value *concat(Value *x) {
    const int64_t axis = x->rank() > 1 && oneIn(2) ? 1 : between(0, x->rank() - 1);
    auto across = [&](const Value *y) {
      Ints sizes = y->sizes();
      if (axis < y->rank())
        sizes[axis] = 1;
      return sizes;
    };
    SmallVector<Value *> parts{x};
    for (Value *y : values_)
      if (parts.size() < 4 && across(y) == across(x) && (y != x || oneIn(4)))
        parts.insert(parts.begin() + between(0, int64_t(parts.size())), y);
    if (parts.size() == 1)
      parts.push_back(oneIn(4) ? m_.constant(across(x)) : activation(x));
    return m_.add(ConcatOp{axis}, parts);
  }

  Value *slice(Value *x) {
    SliceOp op;
    for (int64_t size : x->sizes()) {
      const bool tiles = oneIn(2);
      const int64_t step = tiles && oneIn(3) ? anyOf(Ints{-2, -1, 2, 3}) : 1;
      const int64_t start = tiles ? between(0, size - 1) : 0;
      const int64_t most = (step > 0 ? size - 1 - start : start) / std::abs(step) + 1;
      op.starts.push_back(start);
      op.sizes.push_back(tiles ? between((most + 1) / 2, most) : size);
      op.steps.push_back(step);
    }
    return m_.add(op, {x});
  }

  Value *pad(Value *x) {
    PadOp op{.mode = oneIn(2) ? PadMode::Constant : PadMode(between(1, 3))};
    for (int64_t size : x->sizes()) {
      const int64_t most = oneIn(2)                       ? 0
                           : op.mode == PadMode::Constant ? 3
                                                          : std::min<int64_t>(size - 1, 3);
      op.begin.push_back(between(0, most));
      op.end.push_back(between(0, most));
    }
    return m_.add(op, {x, Builder(m_.graph).scalar(ElementType::F32, double(between(0, 1)))});
  }

  Value *gather(Value *x) {
    const int64_t axis = between(0, x->rank() - 1);
    Ints indices(between(1, 6));
    for (int64_t &index : indices)
      index = between(-x->size(axis), x->size(axis) - 1);
    return m_.add(GatherOp{axis},
                  {x, m_.graph.addConstant(Tensor::ofInts({int64_t(indices.size())}, indices))});
  }

  Value *transpose(Value *x) {
    Ints permutation(x->rank());
    std::iota(permutation.begin(), permutation.end(), 0);
    for (int64_t axis = 1; axis < x->rank(); ++axis)
      std::swap(permutation[axis], permutation[between(0, axis)]);
    return m_.add(TransposeOp{permutation}, {x});
  }

  Value *reshape(Value *x) {
    Shape shape(mostly(2, 4, 5));
    int64_t rest = product(x->sizes());
    for (size_t axis = shape.size() - 1; axis > 1; --axis) {
      shape[axis] = divisorOf(rest);
      rest /= shape[axis].value();
    }
    shape[0] = rest % 2 == 0 && oneIn(3) ? 2 : 1;
    shape[1] = rest / shape[0].value();
    return m_.add(ReshapeOp{shape}, {x});
  }

  Value *shuffle(Value *x) {
    if (x->rank() != 4)
      return nullptr;
    const int64_t groups = divisorOf(x->size(1));
    Value *y =
        m_.add(ReshapeOp{{x->dim(0), groups, x->size(1) / groups, x->dim(2), x->dim(3)}}, {x});
    return m_.add(ReshapeOp{x->shape()}, {m_.add(TransposeOp{{0, 2, 1, 3, 4}}, {y})});
  }

  Value *blocks(Value *x) {
    const int64_t size = between(2, 3);
    if (x->rank() == 4 && x->size(1) % (size * size) == 0)
      return m_.add(DepthToSpaceOp{size, oneIn(2)}, {x});
    const bool divides = x->rank() == 4 && x->size(2) % size == 0 && x->size(3) % size == 0;
    return divides ? m_.add(SpaceToDepthOp{size}, {x}) : nullptr;
  }

  Value *resize(Value *x) {
    if (!isImage(x) || product(x->sizes()) > kMostElements / 4)
      return nullptr;
    ResizeOp op{.shape = x->shape(), .mode = oneIn(3) ? ResizeMode::Linear : ResizeMode::Nearest};
    op.coordinates = ResizeCoordinates(between(0, 4));
    op.rounding = NearestRounding(between(0, 3));
    for (int64_t axis = 2; axis < x->rank(); ++axis)
      op.shape[axis] = oneIn(2) ? x->size(axis) * between(1, 3) : between(1, 2 * x->size(axis));
    return m_.add(op, {x});
  }

  Value *normalize(Value *x) {
    if (x->rank() == 4 && x->size(1) < 200 && oneIn(2))
      return m_.add(LrnOp{mostly(3, 7, 12), oneIn(2) ? 0.5 : 5e-3, 0.75, 2}, {x});
    const int64_t axis = between(0, x->rank() - 1);
    // The large epsilon keeps a row of near-equal elements from magnifying their rounding.
    return oneIn(4) ? m_.add(LayerNormOp{axis, 0.5, oneIn(2)}, {x})
                    : m_.add(SoftmaxOp{axis, oneIn(4)}, {x});
  }

  using G = Generator;
  static constexpr std::array kOperators{
      &G::conv,   &G::conv,     &G::conv,      &G::conv,       &G::convTranspose, &G::dense,
      &G::pool,   &G::pool,     &G::reduce,    &G::activation, &G::activation,    &G::table,
      &G::binary, &G::binary,   &G::residual,  &G::concat,     &G::concat,        &G::slice,
      &G::pad,    &G::gather,   &G::transpose, &G::reshape,    &G::shuffle,       &G::blocks,
      &G::resize, &G::normalize};

  Model &m_;
  const bool hasVolumes_;
  std::vector<Value *> values_;
};

} // namespace

void growRandomGraph(Model &model, bool hasVolumes) {
  Generator(model, hasVolumes).run();
}

void growRandomClassifier(Model &model) {
  Generator(model, false).runClassifier();
}

std::vector<uint64_t> testSeeds(uint64_t usualCount) {
  const char *given = std::getenv("DLAC_TEST_SEEDS");
  const auto [first, count] = StringRef(given ? given : "").split(':');
  std::vector<uint64_t> seeds(given ? std::stoull(count.str()) : usualCount);
  std::iota(seeds.begin(), seeds.end(), given ? std::stoull(first.str()) : 0);
  return seeds;
}

} // namespace dlac::nvdla_test
