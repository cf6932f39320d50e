// Convolution and pooling.
#include "frontend/onnx/rules/nn/Windows.h"

#include "frontend/onnx/rules/Rules.h"
#include "frontend/onnx/rules/nn/AutoPad.h"
#include "frontend/onnx/sizes/DataSizes.h"
#include "support/Math.h"

#include <cfloat>
#include <cmath>

namespace dlac::importer {
namespace {

/// Where the data decides an image's size, the run checks that the window fits.
Value *assumeWindowFits(NodeImport &n, Value *image, const Window &window) {
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const Dim least = Dim(window.extent(axis)) - window.padsBegin[axis] - window.padsEnd[axis];
    image = assumeAtLeast(n, image, axis + 2, maxDim(least, 1).value());
  }
  return image;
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
      Dim total = (size - 1) * stride + extra[axis] + window.extent(axis) - result;
      // ONNX Runtime does not extend the result to size * stride.
      if (wanted.empty() && !meansTensorFlowsSame(n))
        total = maxDim(total, 0);
      begin = maxDim(mode == AutoPad::SameUpper ? floorDiv(total, 2) : ceilDiv(total, Dim(2)), 0);
      end = total - begin;
    }
    window.padsBegin[axis] = begin.value();
    window.padsEnd[axis] = (end - extra[axis]).value();
    const Dim cut = begin + window.padsEnd[axis] + 1 - window.extent(axis);
    x = assumeAtLeast(n, x, axis + 2, maxDim(ceilDiv(cut, stride), 0).value() + 1);
  }
  return n.add(ConvTransposeOp{window, n.intAttr("group", 1)}, {x, n.input(1), n.optionalInput(2)});
}

PoolOp readPool(NodeImport &n, PoolKind kind) {
  PoolOp op{kind, readWindow(n, n.intsAttr("kernel_shape")), n.flag("ceil_mode"),
            n.flag("count_include_pad")};
  // SAME fixes the size of the result, whichever way it is rounded, if its pads fit the window.
  const bool isDense = llvm::all_of(op.window.dilations, [](int64_t gap) { return gap == 1; });
  if (isSame(readAutoPad(n)) && (isDense || meansTensorFlowsSame(n)))
    op.ceilMode = false;
  return op;
}

/// ONNX Runtime keeps one window that overhangs the whole padded image by less than a stride. It
/// loses the taps beyond, unless `countsOverhang` makes padding of them.
void fitOverhang(PoolOp &op, const Value *x, bool countsOverhang = false) {
  Window &window = op.window;
  for (int64_t axis = 0; axis < window.rank() && !op.ceilMode; ++axis) {
    if (!x->dim(axis + 2).isStatic())
      continue;
    const int64_t padded =
        checkedAdd(x->size(axis + 2), checkedAdd(window.padsBegin[axis], window.padsEnd[axis]));
    if (padded < 1 || padded >= window.extent(axis) ||
        window.extent(axis) - padded >= window.strides[axis])
      continue;
    if (countsOverhang) {
      window.padsEnd[axis] += window.extent(axis) - padded;
    } else {
      window.kernel[axis] = ceilDiv(padded, window.dilations[axis]);
      window.strides[axis] = std::max(window.strides[axis], window.dilations[axis]);
    }
  }
}

Value *average(NodeImport &n, Value *x, PoolOp op) {
  const Framing framing = applyAutoPad(n, x, op.window, WindowUse::Pool);
  const auto pooled = [&](Value *image) {
    image = assumeWindowFits(n, framing.apply(n, image), op.window);
    fitOverhang(op, image, op.countIncludePad && n.opset() < 19);
    return n.add(op, {image});
  };
  if (!framing.pads || op.countIncludePad)
    return pooled(x);
  Shape plane = x->shape();
  plane[0] = plane[1] = 1;
  return n.over(pooled(x), pooled(n.filled({x->element(), plane}, 1)));
}

Results averagePoolRule(NodeImport &n) {
  return averagePool(n, n.input());
}

/// Turns row-major indices into the crop of x into indices into x. storage_order 1 reverses the
/// spatial axes.
Value *storedIndices(Emitter &e, Value *indices, const Value *x, const SliceOp &crop,
                     bool isColumnMajor) {
  const ArrayRef<Dim> shape = x->shape();
  Value *withinPlane = nullptr;
  for (size_t axis = shape.size() - 1; axis >= 2; --axis) {
    Value *coordinate =
        e.plus(e.apply(BinaryFn::Mod, indices, crop.sizes[axis]), crop.starts[axis]);
    Value *offset = e.times(
        coordinate, product(isColumnMajor ? shape.slice(2, axis - 2) : shape.drop_front(axis + 1)));
    withinPlane = withinPlane ? e.plus(withinPlane, offset) : offset;
    indices = e.over(indices, crop.sizes[axis]);
  }
  return e.plus(e.times(indices, product(shape.drop_front(2))), withinPlane);
}

/// The taps of a dilated window may step over the whole image. ONNX Runtime then gives the lowest
/// finite number.
Value *finiteWhereMissed(Emitter &e, Value *largest, const Value *x, const Window &window) {
  for (int64_t axis = 0; axis < window.rank() && isFloat(x->element()); ++axis)
    if (window.dilations[axis] > std::max<int64_t>(x->dim(axis + 2).least(), 1))
      return e.maximum(largest, x->element() == ElementType::F64 ? -DBL_MAX : -FLT_MAX);
  return largest;
}

Results maxPool(NodeImport &n) {
  Value *x = n.input();
  PoolOp op = readPool(n, PoolKind::Max);
  op.withIndices = n.wantsOutput(1);
  const bool isColumnMajor = n.flag("storage_order");
  const Framing framing = applyAutoPad(n, x, op.window, WindowUse::Pool);
  if (framing.pads && (op.withIndices || !isFloat(x->element())))
    refuse("its padding varies with a symbolic size; fix that size with --dim NAME=SIZE");
  Value *image = framing.apply(n, x, framing.pads ? n.scalar(x->element(), -INFINITY) : nullptr);
  image = assumeWindowFits(n, image, op.window);
  fitOverhang(op, image);
  const Node &pool = n.addNode(op, {image});
  Value *largest = finiteWhereMissed(n, pool.output(), x, op.window);
  if (!op.withIndices)
    return largest;
  if (!isColumnMajor && !framing.crop)
    return {largest, pool.output(1)};
  const SliceOp crop = framing.crop.value_or(SliceOp{Shape(x->rank(), 0), x->shape()});
  return {largest, storedIndices(n, pool.output(1), x, crop, isColumnMajor)};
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
  PoolOp op = readPool(n, PoolKind::Average);
  const Framing framing = applyAutoPad(n, n.input(), op.window, WindowUse::Pool);
  return lpNorm(n, [&](Value *powers) {
    Value *image = assumeWindowFits(n, framing.apply(n, powers), op.window);
    fitOverhang(op, image);
    Value *mean = n.add(PoolOp{.kind = op.kind, .window = op.window, .countIncludePad = true},
                        {op.ceilMode ? padOverhang(n, image, op) : image});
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
  x = applyAutoPad(n, x, op.window, WindowUse::Convolution).apply(n, x);
  if (dependsOnData(n, x->dim(1)))
    x = n.assumeSize(x, 1, weights->dim(1) * op.groups);
  return n.add(op, {assumeWindowFits(n, x, op.window), weights, bias});
}

Value *averagePool(NodeImport &n, Value *x) {
  return average(n, x, readPool(n, PoolKind::Average));
}

ArrayRef<Rule> windowRules() {
  return kWindowsRules;
}

} // namespace dlac::importer
