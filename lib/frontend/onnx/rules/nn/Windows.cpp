// Convolution and pooling.
#include "frontend/onnx/rules/nn/Windows.h"

#include "frontend/onnx/rules/Rules.h"
#include "ir/ops/Movement.h"

#include <cmath>

namespace dlac::importer {
namespace {

enum class AutoPad { NotSet, SameUpper, SameLower, Valid };

AutoPad readAutoPad(NodeImport &n) {
  return AutoPad(n.choiceAttr("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}));
}

bool isSame(AutoPad mode) {
  return mode == AutoPad::SameUpper || mode == AutoPad::SameLower;
}

/// The pads that SAME_UPPER or SAME_LOWER means, for every axis of x.
PadOp samePads(const Value *x, const Window &window, AutoPad mode) {
  PadOp pads{Shape(2, 0), Shape(2, 0)};
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const Dim size = x->dim(axis + 2), stride = window.strides[axis];
    Dim total = (ceilDiv(size, stride) - 1) * stride + window.extent(axis) - size;
    // Only a window narrower than its stride can fall short of the end. A needless maximum would
    // keep symbolic sizes from cancelling.
    if (window.extent(axis) < window.strides[axis])
      total = window.extent(axis) == 1 ? 0 : maxDim(total, 0);
    pads.begin.push_back(mode == AutoPad::SameUpper ? floorDiv(total, 2) : ceilDiv(total, Dim(2)));
    pads.end.push_back(total - pads.begin.back());
  }
  return pads;
}

/// Applies auto_pad to the window. Pads that vary with a symbolic size are returned instead.
std::optional<PadOp> applyAutoPad(NodeImport &n, const Value *x, Window &window) {
  expectRank(x, "its input", window.rank() + 2);
  const AutoPad mode = readAutoPad(n);
  if (mode != AutoPad::NotSet)
    window.padsBegin = window.padsEnd = Ints(window.rank(), 0);
  if (!isSame(mode))
    return {};
  const PadOp pads = samePads(x, window, mode);
  if (!isStatic(pads.begin) || !isStatic(pads.end))
    return pads;
  window.padsBegin = toInts(ArrayRef<Dim>(pads.begin).drop_front(2));
  window.padsEnd = toInts(ArrayRef<Dim>(pads.end).drop_front(2));
  return {};
}

Ints kernelOf(NodeImport &n, const Value *weights) {
  expectRank(weights, "the weights", 3, kMaxRank);
  return n.intsAttr("kernel_shape", toInts(ArrayRef<Dim>(weights->shape()).drop_front(2)));
}

Results conv(NodeImport &n) {
  return convolve(n, n.input(), n.input(1), n.optionalInput(2));
}

Results convTranspose(NodeImport &n) {
  Value *x = n.input();
  Window window = readWindow(n, kernelOf(n, n.input(1)));
  const int64_t rank = window.rank();
  expectRank(x, "its input", rank + 2);
  const AutoPad mode = readAutoPad(n);
  const Ints extra = n.intsAttr("output_padding", Ints(rank, 0));
  const Ints wanted = n.intsAttr("output_shape", Ints());
  expectLength("output_padding", extra.size(), rank);
  if (!wanted.empty() && int64_t(wanted.size()) != rank + 2)
    expectLength("output_shape", wanted.size(), rank);

  for (int64_t axis = 0; axis < rank; ++axis) {
    const Dim size = x->dim(axis + 2), stride = window.strides[axis];
    Dim begin = window.padsBegin[axis], end = window.padsEnd[axis];
    if (!wanted.empty() || isSame(mode)) {
      const Dim result = wanted.empty() ? size * stride : wanted[wanted.size() - rank + axis];
      const Dim total = (size - 1) * stride + extra[axis] + window.extent(axis) - result;
      begin = maxDim(mode == AutoPad::SameUpper ? floorDiv(total, 2) : ceilDiv(total, Dim(2)), 0);
      end = total - begin;
    }
    window.padsBegin[axis] = begin.value();
    window.padsEnd[axis] = (end - extra[axis]).value();
  }
  return n.add(ConvTransposeOp{window, n.intAttr("group", 1)}, {x, n.input(1), n.optionalInput(2)});
}

PoolOp readPool(NodeImport &n, PoolKind kind) {
  // auto_pad fixes the size of the result, whichever way it is rounded.
  return {kind, readWindow(n, n.intsAttr("kernel_shape")),
          n.flag("ceil_mode") && !isSame(readAutoPad(n)), n.flag("count_include_pad")};
}

Value *average(NodeImport &n, Value *x, PoolOp op) {
  const std::optional<PadOp> pads = applyAutoPad(n, x, op.window);
  if (!pads)
    return n.add(op, {x});
  const auto padded = [&](Value *image) { return n.add(op, {n.add(*pads, {image})}); };
  if (op.countIncludePad)
    return padded(x);
  Shape plane = x->shape();
  plane[0] = plane[1] = 1;
  return n.over(padded(x), padded(n.filled({x->element(), plane}, 1)));
}

Results averagePoolRule(NodeImport &n) {
  return averagePool(n, n.input());
}

/// Turns row-major indices into x into those of storage_order 1, which reverses the spatial axes.
Value *columnMajorIndices(Emitter &e, Value *indices, const Value *x) {
  Value *withinPlane = nullptr;
  Dim planeSize = 1;
  for (const Dim size : llvm::reverse(ArrayRef<Dim>(x->shape()).drop_front(2))) {
    Value *coordinate = e.apply(BinaryFn::Mod, indices, size);
    withinPlane = withinPlane ? e.plus(e.times(withinPlane, size), coordinate) : coordinate;
    indices = e.over(indices, size);
    planeSize = planeSize * size;
  }
  return e.plus(e.times(indices, planeSize), withinPlane);
}

Results maxPool(NodeImport &n) {
  Value *x = n.input();
  PoolOp op = readPool(n, PoolKind::Max);
  op.withIndices = n.wantsOutput(1);
  const bool isColumnMajor = n.flag("storage_order");
  if (const std::optional<PadOp> pads = applyAutoPad(n, x, op.window)) {
    if (op.withIndices || !isFloat(x->element()))
      refuse("its padding varies with a symbolic size; fix that size with --dim NAME=SIZE");
    x = n.add(*pads, {x, n.scalar(x->element(), -INFINITY)});
  }
  const Node &pool = n.addNode(op, {x});
  if (!op.withIndices)
    return pool.output();
  return {pool.output(), isColumnMajor ? columnMajorIndices(n, pool.output(1), x) : pool.output(1)};
}

/// (sum of |x|^p)^(1/p), given a way to sum.
Value *lpNorm(NodeImport &n, llvm::function_ref<Value *(Value *)> sum) {
  const double p = n.opset() < 2 ? n.floatAttr("p", 2) : double(n.intAttr("p", 2));
  Value *powers = n.apply(BinaryFn::Pow, n.unary(UnaryFn::Abs, n.input()), p);
  return n.apply(BinaryFn::Pow, sum(powers), 1 / p);
}

/// Adds zeros for what the last windows of ceil mode overhang.
Value *padOverhang(Emitter &e, Value *x, const PoolOp &op) {
  const Window &window = op.window;
  const Shape counts = op.infer({x})[0].shape;
  PadOp pads{Shape(x->rank(), 0), Shape(2, 0)};
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const Dim reach = (counts[axis + 2] - 1) * window.strides[axis] + window.extent(axis);
    pads.end.push_back(
        maxDim(reach - window.padsBegin[axis] - window.padsEnd[axis] - x->dim(axis + 2), 0));
  }
  return e.add(pads, {x});
}

/// A sum is an average over whole windows, times their size.
Results lpPool(NodeImport &n) {
  const PoolOp op = readPool(n, PoolKind::Average);
  return lpNorm(n, [&](Value *powers) {
    Value *mean = average(n, op.ceilMode ? padOverhang(n, powers, op) : powers,
                          {.kind = op.kind, .window = op.window, .countIncludePad = true});
    return n.times(mean, product(op.window.kernel));
  });
}

template <ReduceKind kind>
Results globalPool(NodeImport &n) {
  return n.reduce(kind, n.input(), axesBetween(2, n.input()->rank()));
}

Results globalLpPool(NodeImport &n) {
  return lpNorm(n,
                [&](Value *x) { return n.reduce(ReduceKind::Sum, x, axesBetween(2, x->rank())); });
}

constexpr Rule kWindowsRules[] = {
    {"AveragePool", 1, "pool", averagePoolRule},
    {"Conv", 1, "conv", conv},
    {"ConvTranspose", 1, "conv_transpose", convTranspose},
    {"GlobalAveragePool", 1, "reduce", globalPool<ReduceKind::Mean>},
    {"GlobalLpPool", 1, "unary binary reduce", globalLpPool},
    {"GlobalMaxPool", 1, "reduce", globalPool<ReduceKind::Max>},
    {"LpPool", 1, "unary binary pool", lpPool},
    {"MaxPool", 1, "pool", maxPool},
};

} // namespace

Window readWindow(NodeImport &n, Ints kernel) {
  const auto rank = int64_t(kernel.size());
  const Ints pads = n.intsAttr("pads", Ints(2 * rank, 0));
  expectLength("pads", pads.size(), 2 * rank);
  const Window window{std::move(kernel), n.intsAttr("strides", Ints(rank, 1)),
                      n.intsAttr("dilations", Ints(rank, 1)),
                      Ints(pads.begin(), pads.begin() + rank),
                      Ints(pads.begin() + rank, pads.end())};
  expectLength("strides", window.strides.size(), rank);
  expectLength("dilations", window.dilations.size(), rank);
  for (const int64_t step :
       llvm::concat<const int64_t>(window.kernel, window.strides, window.dilations))
    if (step < 1)
      refuse("its kernel shape, strides and dilations must be positive, but one is ", step);
  return window;
}

Value *convolve(NodeImport &n, Value *x, Value *weights, Value *bias) {
  ConvOp op{readWindow(n, kernelOf(n, weights)), n.intAttr("group", 1)};
  if (const std::optional<PadOp> pads = applyAutoPad(n, x, op.window))
    x = n.add(*pads, {x});
  return n.add(op, {x, weights, bias});
}

Value *averagePool(NodeImport &n, Value *x) {
  return average(n, x, readPool(n, PoolKind::Average));
}

ArrayRef<Rule> windowRules() {
  return kWindowsRules;
}

} // namespace dlac::importer
