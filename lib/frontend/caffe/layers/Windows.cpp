// Convolutions and pooling.
#include "frontend/caffe/graph/DataLayers.h"
#include "frontend/caffe/layers/Rules.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Window.h"

#include <llvm/ADT/STLExtras.h>

#include <cfloat>

namespace dlac::importer::caffe {
namespace {

constexpr int64_t kMostPyramidLevels = 16;
constexpr int64_t kMostUnfoldedTaps = 1 << 12;

/// From `field`, or from `stem`_h and `stem`_w.
Ints windowList(const LayerImport &n, StringRef field, StringRef stem, int64_t rank,
                std::optional<int64_t> fallback) {
  const std::string height = text(stem, "_h"), width = text(stem, "_w");
  if (!stem.empty() && (n.has(height) || n.has(width))) {
    if (n.has(field) || rank != 2)
      refuse("'", height, "' and '", width, "' take the place of '", field, "', for two axes");
    return {n.integer(height), n.integer(width)};
  }
  const Ints given = n.integers(field);
  Ints list;
  for (int64_t axis = 0; axis < rank; ++axis)
    list.push_back(given.empty() && fallback ? *fallback : entryFor(given, axis, rank, field));
  return list;
}

Window windowOf(const LayerImport &n, int64_t rank) {
  Window window = Window::dense(windowList(n, "kernel_size", "kernel", rank, {}));
  window.strides = windowList(n, "stride", "stride", rank, 1);
  window.padsBegin = window.padsEnd = windowList(n, "pad", "pad", rank, 0);
  if (llvm::is_contained(window.kernel, 0) || llvm::is_contained(window.strides, 0))
    refuse("its kernel is ", joined(window.kernel, "x"), " and its stride ",
           joined(window.strides, "x"), ", but neither may be 0");
  return window;
}

Window dilatedWindowOf(const LayerImport &n) {
  const int64_t rank = n.bottom()->rank() - n.axis() - 1;
  Window window = windowOf(n, rank);
  window.dilations = windowList(n, "dilation", "", rank, 1);
  return window;
}

/// The same weights serve each bottom. All axes before the channels are the batch.
template <class Op>
Tops convolve(LayerImport &n, int64_t groups, int64_t outputs) {
  const int64_t axis = n.axis(), channels = n.bottom()->size(axis);
  if (channels % groups != 0 || outputs % groups != 0)
    refuse("its ", groups, " groups do not divide its ", channels, " channels and ", outputs,
           " outputs");
  const Op op{dilatedWindowOf(n), groups};
  Shape shape = std::is_same_v<Op, ConvOp> ? Shape{outputs, channels / groups}
                                           : Shape{channels, outputs / groups};
  llvm::append_range(shape, op.window.kernel);
  SmallVector<Value *> operands{nullptr, n.learned(shape, "weight_filler")};
  if (n.flag("bias_term"))
    operands.push_back(n.learned(Dim(outputs), "bias_filler"));
  Tops tops;
  for (Value *x : n.bottoms()) {
    operands[0] = n.mergeAxes(n.withShape(x, n.bottom()->shape(), "a bottom"), 0, axis);
    tops.push_back(n.splitAxis(n.add(op, operands), 0, ArrayRef<Dim>(x->shape()).take_front(axis)));
  }
  return tops;
}

template <class Op>
Tops convolution(LayerImport &n) {
  return convolve<Op>(n, n.positive("group"), n.positive("num_output"));
}

Tops depthwiseConvolution(LayerImport &n) {
  const int64_t channels = n.bottom()->size(n.axis());
  return convolve<ConvOp>(n, n.has("group") ? n.positive("group") : channels,
                          n.has("num_output") ? n.positive("num_output") : channels);
}

Tops imageToColumns(LayerImport &n) {
  const int64_t axis = n.axis();
  const Window window = dilatedWindowOf(n);
  Value *x = n.mergeAxes(n.bottom(), 0, axis + 1);
  const int64_t taps = product(window.kernel);
  if (taps > kMostUnfoldedTaps)
    refuse("its kernel has ", taps, " taps, past the limit of ", kMostUnfoldedTaps);
  // Each channel is an image of its own, and each kernel picks one tap.
  Tensor kernels(ElementType::F32, {taps, taps});
  for (int64_t tap = 0; tap < taps; ++tap)
    kernels.setNumber(tap * taps + tap, 1);
  Ints sizes{taps, 1};
  llvm::append_range(sizes, window.kernel);
  Value *columns = n.add(ConvOp{window}, {n.unsqueeze(x, 1), n.constant(kernels.reshaped(sizes))});
  columns = n.splitAxis(columns, 0, ArrayRef<Dim>(n.bottom()->shape()).take_front(axis + 1));
  return n.mergeAxes(columns, axis, axis + 2);
}

/// Without any padding, Caffe keeps a last window that starts behind the image. Its maximum is
/// -FLT_MAX, and its average divides by no elements.
Value *withEmptyWindows(LayerImport &n, Value *pooled, const PoolOp &op) {
  PadOp pad{Shape(4, 0), Shape(4, 0)};
  for (int64_t axis = 0; axis < 2 && op.ceilMode && !op.window.isPadded(); ++axis)
    if (const int64_t stride = op.window.strides[axis]; stride > op.window.kernel[axis])
      pad.end[axis + 2] = ceilDiv(n.bottom()->dim(axis + 2) - op.window.kernel[axis], stride) + 1 -
                          pooled->dim(axis + 2);
  if (pad.end == pad.begin)
    return pooled;
  if (op.kind != PoolKind::Max || op.withIndices)
    refuse("its last window lies outside ", n.bottom()->type(),
           ", where Caffe's result is undefined; add 'round_mode: FLOOR'");
  return n.add(pad, {pooled, n.scalar(ElementType::F32, -FLT_MAX)});
}

Tops pool(LayerImport &n, const Window &window, bool roundsUp) {
  Value *x = n.image();
  const std::string method = n.word("pool");
  for (const auto [pad, size] : llvm::zip(window.padsBegin, window.kernel))
    if (pad >= size || (pad > 0 && method == "STOCHASTIC"))
      refuse("its pad of ", pad, " is too large for ", method, " with a kernel of ", size);
  const bool isMax = method == "MAX";
  const PoolOp op{isMax ? PoolKind::Max : PoolKind::Average, window, roundsUp,
                  !isMax && window.isPadded(), isMax && n.topCount() > 1};
  const Node &node = n.addNode(op, {x});
  Value *pooled = withEmptyWindows(n, node.output(), op);
  if (op.withIndices) {
    Value *inPlane = n.apply(BinaryFn::Mod, node.output(1), x->dim(2) * x->dim(3));
    return ArrayRef<Value *>{pooled, n.cast(inPlane, ElementType::F32)};
  }
  if (method != "STOCHASTIC")
    return pooled;
  if (n.trains())
    refuse("it has 'phase: TRAIN', and so picks at random; take that field out");
  return n.choose(n.less(0, pooled), n.over(n.add(op, {n.times(x, x)}), pooled), 0);
}

Tops globalPooling(LayerImport &n) {
  Value *x = n.image();
  if (windowList(n, "pad", "pad", 2, 0) != Ints{0, 0})
    refuse("global pooling takes no padding");
  if (n.word("pool") == "STOCHASTIC" || n.topCount() > 1)
    return pool(n, Window::dense({x->size(2), x->size(3)}), false);
  return n.reduce(n.word("pool") == "MAX" ? ReduceKind::Max : ReduceKind::Mean, x, {2, 3});
}

Tops pooling(LayerImport &n) {
  if (n.flag("global_pooling"))
    return globalPooling(n);
  return pool(n, windowOf(n, 2),
              n.word("round_mode") == "CEIL" && n.flag("ceil_mode") && !n.flag("torch_pooling"));
}

Tops pyramidPooling(LayerImport &n) {
  const int64_t levels = n.positive("pyramid_height");
  if (levels > kMostPyramidLevels)
    refuse("it has ", levels, " levels, past the limit of ", kMostPyramidLevels);
  SmallVector<Value *> parts;
  for (int64_t level = 0; level < levels; ++level) {
    Window window = Window::dense({1, 1});
    for (int64_t axis = 0; axis < 2; ++axis) {
      const int64_t size = n.image()->size(axis + 2), bins = int64_t(1) << level;
      const int64_t kernel = window.kernel[axis] = window.strides[axis] = (size + bins - 1) / bins;
      window.padsBegin[axis] = window.padsEnd[axis] = (kernel * bins - size + 1) / 2;
    }
    Value *pooled = pool(n, window, true).front();
    parts.push_back(levels == 1 ? pooled : n.mergeAxes(pooled, 1, 4));
  }
  return n.concat(parts, 1);
}

constexpr LayerRule kWindowLayers[] = {
    {"Convolution", "convolution_param", "conv", convolution<ConvOp>, 1, kAnyCount},
    {"ConvolutionDepthwise", "convolution_param", "conv", depthwiseConvolution},
    {"Deconvolution", "convolution_param", "conv_transpose", convolution<ConvTransposeOp>, 1,
     kAnyCount},
    {"DepthwiseConvolution", "convolution_param", "conv", depthwiseConvolution},
    {"Im2col", "convolution_param", "conv", imageToColumns},
    {"Pooling", "pooling_param", "pool reduce", pooling},
    {"SPP", "spp_param", "pool concat", pyramidPooling},
};

} // namespace

ArrayRef<LayerRule> windowLayers() {
  return kWindowLayers;
}

} // namespace dlac::importer::caffe
