// Convolutions and pools.
#include "frontend/tflite/integer/Rescaling.h"
#include "frontend/tflite/integer/Weights.h"
#include "frontend/tflite/rules/Rules.h"
#include "ir/ops/Movement.h"
#include "ir/ops/integer/IntegerLayers.h"

namespace dlac::importer::tflite {
namespace {

using enum ElementType;

/// Pads a window over those sizes, with the odd position at the end.
Window padded(Window window, schema::Padding padding, ArrayRef<Dim> sizes) {
  if (padding != schema::Padding_SAME && padding != schema::Padding_VALID)
    refuse("its padding is ", int(padding), ", which is neither SAME nor VALID");
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t stride = window.strides[axis];
    if (stride < 1 || window.dilations[axis] < 1 || window.kernel[axis] < 1)
      refuse("its strides, dilations and window must be positive");
    const Dim covered = (ceilDiv(sizes[axis], Dim(stride)) - 1) * stride + window.extent(axis);
    const Dim total = padding == schema::Padding_SAME ? maxDim(covered - sizes[axis], 0) : 0;
    if (!total.isStatic())
      refuse("its SAME padding varies with the size ", sizes[axis],
             "; give that one value with --dim");
    window.padsBegin.push_back(total.value() / 2);
    window.padsEnd.push_back(total.value() - total.value() / 2);
  }
  return window;
}

ArrayRef<Dim> spatialSizes(const Value *image) {
  return ArrayRef<Dim>(image->shape()).drop_front().drop_back();
}

/// The window of a transposed convolution whose result has the sizes of an operand.
Window spreading(Window window, schema::Padding padding, const Value *x, ArrayRef<Dim> result) {
  expectLength("the shape of its result", result.size(), x->rank());
  window = padded(std::move(window), padding, result.drop_front());
  for (int64_t axis = 0; axis < window.rank(); ++axis)
    window.padsEnd[axis] = ((x->dim(axis + 1) - 1) * window.strides[axis] + window.extent(axis) -
                            window.padsBegin[axis] - result[axis + 1])
                               .value();
  return window;
}

enum class ConvKind { Plain, Depthwise, Transposed };

struct Convolution {
  ConvKind kind;
  size_t inputIndex, biasIndex;
  Window window;
  schema::Activation activation;
  /// The type of the sums of 16-bit activations, where no bias tells it.
  schema::Element sum = schema::Element_I64;
  int64_t groups = 1;

  int64_t channelAxis() const { return kind == ConvKind::Depthwise ? 3 : 0; }
  /// What takes the file's weights to IntegerConvOp's order.
  Ints integerOrder() const {
    return kind == ConvKind::Depthwise ? Ints{1, 2, 0, 3} : Ints{1, 2, 3, 0};
  }
  Ints floatOrder() const { return kind == ConvKind::Plain ? Ints{0, 3, 1, 2} : Ints{3, 0, 1, 2}; }
  IntegerConvOp integerOp(IntegerSums sums) const {
    return {sums, window, groups, kind == ConvKind::Transposed};
  }
};

/// Whether the next operator is a dynamic-range layer that quantises this one's result.
bool isQuantizedNext(const OperatorImport &n) {
  const Subgraph &graph = n.scope().subgraph();
  if (&n.op() == &graph.operators.back() || n.op().outputs.empty())
    return false;
  const Ints &operands = (&n.op() + 1)->inputs;
  return operands.size() > 1 && operands[0] == n.op().outputs[0] && operands[1] >= 0 &&
         graph.tensors[operands[1]].stored->element() == schema::Element_I8;
}

/// A depthwise convolution as a sum of products in LiteRT's order. A tuned kernel's last bit
/// differs, and the rounding after it would now and then make a whole step of that.
Value *sumTapByTap(OperatorImport &n, const Window &window, Value *x, Value *bias) {
  Value *weights = n.input(1), *sum = nullptr;
  // The convolution itself only checks the operands, and gives the shape.
  const Shape sizes =
      n.channelsLast(n.add(ConvOp{window, x->size(3)},
                           {n.channelsFirst(x), n.transpose(weights, {3, 0, 1, 2})}))
          ->shape();
  x = n.repeatEach(x, 3, sizes[3].value() / x->size(3));
  x = n.add(PadOp{{0, window.padsBegin[0], window.padsBegin[1], 0},
                  {0, window.padsEnd[0], window.padsEnd[1], 0}},
            {x});
  for (int64_t row = 0; row < window.kernel[0]; ++row) {
    for (int64_t column = 0; column < window.kernel[1]; ++column) {
      const SliceOp tap{{0, row * window.dilations[0], column * window.dilations[1], 0},
                        sizes,
                        {1, window.strides[0], window.strides[1], 1}};
      Value *product = n.times(n.add(tap, {x}), n.pick(n.pick(weights, 1, row), 1, column));
      sum = sum ? n.plus(sum, product) : product;
    }
  }
  return bias ? n.plus(sum, bias) : sum;
}

Value *convolveFloats(OperatorImport &n, const Convolution &conv, Value *x, Value *bias) {
  // Each tap takes the memory of a whole result.
  constexpr int64_t kMostSeparateTaps = 9;
  if (conv.kind == ConvKind::Depthwise && product(conv.window.kernel) <= kMostSeparateTaps &&
      isQuantizedNext(n))
    return activated(n, sumTapByTap(n, conv.window, x, bias), conv.activation);
  const Op op = conv.kind == ConvKind::Transposed ? Op(ConvTransposeOp{conv.window})
                                                  : Op(ConvOp{conv.window, conv.groups});
  Value *y = n.add(op, {n.channelsFirst(x), n.transpose(n.input(1), conv.floatOrder()), bias});
  return n.channelsLast(activated(n, y, conv.activation));
}

/// The order of the products is LiteRT's, since the next layer's rounding may hang on a last bit.
Value *convolveHybrid(OperatorImport &n, const Convolution &conv, Value *x, Value *bias) {
  const IntegerWeights w = hybridWeights(n, n.operand(1), conv.channelAxis());
  const bool isSymmetric = conv.kind == ConvKind::Plain && conv.groups == 1 &&
                           llvm::count(w.scales, w.scales[0]) == ptrdiff_t(w.scales.size());
  const DynamicallyQuantized images = quantizeDynamically(n, x, 1, !isSymmetric);
  Value *y = n.cast(
      n.add(conv.integerOp({}), {images.integers, n.transpose(w.integers, conv.integerOrder())}),
      F32);
  y = isSymmetric || conv.kind == ConvKind::Depthwise
          ? n.times(y, n.times(images.scales, w.scaleVector(n)))
          : n.times(n.times(y, w.scaleVector(n)), images.scales);
  return activated(n, bias ? n.plus(y, bias) : y, conv.activation);
}

Value *convolveIntegers(OperatorImport &n, const Convolution &conv, Value *x, Value *bias) {
  const IntegerWeights w = integerWeights(n, n.operand(1), conv.channelAxis());
  const bool isWide =
      x->element() == I16 && (bias ? bias->element() == I64 : conv.sum != schema::Element_I32);
  const IntegerSums sums{n.encoding(conv.inputIndex), w.encoding, isWide ? I64 : I32};
  RequantizeOp result = toResult(n, conv.activation);
  result.rounding = isWide ? ProductRounding::Once : ProductRounding::Twice;
  Value *weights = n.folded(n.transpose(w.integers, conv.integerOrder()));
  return rescale(n, result, n.add(conv.integerOp(sums), {x, weights, bias}),
                 w.factors(sums.input, result.output));
}

Value *convolve(OperatorImport &n, const Convolution &conv) {
  Value *x = n.input(conv.inputIndex),
        *bias = n.has(conv.biasIndex) ? n.flatten(n.input(conv.biasIndex)) : nullptr;
  if (!isFloat(x->element()))
    return convolveIntegers(n, conv, x, bias);
  return isFloat(n.input(1)->element()) ? convolveFloats(n, conv, x, bias)
                                        : convolveHybrid(n, conv, x, bias);
}

Ints kernelOf(OperatorImport &n, size_t inputIndex) {
  expectRank(n.input(inputIndex), "its input", 4);
  expectRank(n.input(1), "its weights", 4);
  return {n.input(1)->size(1), n.input(1)->size(2)};
}

template <class Options>
Window windowOf(OperatorImport &n, const Options &o) {
  const Window window{
      kernelOf(n, 0), {o.stride_y(), o.stride_x()}, {o.dilation_y(), o.dilation_x()}};
  return padded(window, o.padding(), spatialSizes(n.input()));
}

Results conv2d(OperatorImport &n) {
  const auto &o = n.options<schema::Conv>();
  Convolution conv{ConvKind::Plain, 0, 2, windowOf(n, o), o.activation(), o.sum()};
  conv.groups = n.input()->size(3) / std::max<int64_t>(n.input(1)->size(3), 1);
  return convolve(n, conv);
}

Results depthwiseConv2d(OperatorImport &n) {
  const auto &o = n.options<schema::DepthwiseConv>();
  Convolution conv{ConvKind::Depthwise, 0, 2, windowOf(n, o), o.activation()};
  conv.groups = n.input()->size(3);
  return convolve(n, conv);
}

Results transposeConv(OperatorImport &n) {
  const auto &o = n.options<schema::TransposeConv>();
  const Window window{kernelOf(n, 2), {o.stride_y(), o.stride_x()}, {1, 1}};
  return convolve(n, {ConvKind::Transposed, 2, 3,
                      spreading(window, o.padding(), n.input(2), n.sizes(0)), o.activation(),
                      o.sum()});
}

/// MediaPipe's. Its options are three integers: the padding, 1 for SAME, and two strides.
Results transposeConvWithBias(OperatorImport &n) {
  int32_t options[3];
  if (n.op().customOptions.size() < sizeof(options))
    refuse("its options are missing");
  std::memcpy(options, n.op().customOptions.data(), sizeof(options));
  const bool isSame = options[0] == 1;
  if (!isSame && options[0] != 2)
    refuse("its padding is ", options[0], ", which is neither SAME nor VALID");
  const Window window{kernelOf(n, 0), {options[2], options[1]}, {1, 1}};
  Shape result = n.input()->shape();
  for (const int64_t axis : {0, 1})
    result[axis + 1] = result[axis + 1] * window.strides[axis] +
                       (isSame ? 0 : window.kernel[axis] - window.strides[axis]);
  const auto padding = isSame ? schema::Padding_SAME : schema::Padding_VALID;
  return convolve(n, {ConvKind::Transposed, 0, 2, spreading(window, padding, n.input(), result),
                      schema::Activation_NONE});
}

template <bool transposed>
Results conv3d(OperatorImport &n) {
  const auto &o = n.options<schema::Conv3d>();
  Value *x = n.input(transposed ? 2 : 0), *weights = n.input(1);
  expectRank(x, "its input", 5);
  expectRank(weights, "its weights", 5);
  const Window window{{weights->size(0), weights->size(1), weights->size(2)},
                      {o.stride_z(), o.stride_y(), o.stride_x()},
                      {o.dilation_z(), o.dilation_y(), o.dilation_x()}};
  const Op op = transposed ? Op(ConvTransposeOp{spreading(window, o.padding(), x, n.sizes(0))})
                           : Op(ConvOp{padded(window, o.padding(), spatialSizes(x))});
  Value *y = n.add(op, {n.channelsFirst(x), n.transpose(weights, {4, 3, 0, 1, 2}),
                        n.optional(transposed ? 3 : 2).value});
  return n.channelsLast(activated(n, y, o.activation()));
}

Window poolWindow(OperatorImport &n) {
  const auto &o = n.options<schema::Pool>();
  expectRank(n.input(), "its input", 4);
  return padded({{o.height(), o.width()}, {o.stride_y(), o.stride_x()}, {1, 1}}, o.padding(),
                spatialSizes(n.input()));
}

template <PoolKind kind>
Results pool(OperatorImport &n) {
  const schema::Activation activation = n.options<schema::Pool>().activation();
  if (isFloat(n.input()->element()))
    return n.channelsLast(
        activated(n, n.add(PoolOp{kind, poolWindow(n)}, {n.channelsFirst(n.input())}), activation));
  // The integers are pooled as they are, whatever scale the result is given.
  Value *y = n.add(IntegerPoolOp{kind, poolWindow(n), n.encoding()}, {n.input()});
  RequantizeOp clamp = toResult(n, activation);
  clamp.input = clamp.output;
  const bool clamps =
      clamp.least > lowestInteger(clamp.storage) || clamp.most < highestInteger(clamp.storage);
  return clamps ? n.add(clamp, {y}) : y;
}

Results l2Pool(OperatorImport &n) {
  const PoolOp op{PoolKind::Average, poolWindow(n)};
  Value *x = n.channelsFirst(n.input()), *y = n.unary(UnaryFn::Sqrt, n.add(op, {n.times(x, x)}));
  return n.channelsLast(activated(n, y, n.options<schema::Pool>().activation()));
}

constexpr Rule kConvolutionRules[] = {
    {"AVERAGE_POOL_2D", "pool integer_pool transpose", pool<PoolKind::Average>},
    {"CONV_2D", "conv integer_conv requantize transpose", conv2d},
    {"CONV_3D", "conv transpose", conv3d<false>},
    {"CONV_3D_TRANSPOSE", "conv_transpose transpose", conv3d<true>},
    {"Convolution2DTransposeBias", "conv_transpose transpose", transposeConvWithBias},
    {"DEPTHWISE_CONV_2D", "conv integer_conv requantize transpose", depthwiseConv2d},
    {"L2_POOL_2D", "pool binary unary transpose", l2Pool},
    {"MAX_POOL_2D", "pool integer_pool transpose", pool<PoolKind::Max>},
    {"TRANSPOSE_CONV", "conv_transpose integer_conv requantize transpose", transposeConv},
};

} // namespace

ArrayRef<Rule> convolutionRules() {
  return kConvolutionRules;
}

} // namespace dlac::importer::tflite
