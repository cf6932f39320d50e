#include "targets/c/select/Convolutions.h"

#include "analysis/NodeKinds.h"
#include "targets/c/ir/Quantized.h"
#include "targets/c/pack/Packing.h"
#include "targets/c/select/ConvLayers.h"

#include <cmath>

namespace dlac::tuned {
namespace {

/// With more, a sum of products of bytes could overflow.
constexpr int64_t kMostByteProducts = 1 << 16;

/// Whether the sums can start at the bias, and take the multipliers as their scales.
bool foldsMultipliers(const ByteWeights &bytes, const Epilogue &epilogue) {
  constexpr float kLargestBias = 1 << 22;
  const auto isWhole = [](float bias) {
    return bias == std::rint(bias) && std::abs(bias) <= kLargestBias;
  };
  return !epilogue.residual && llvm::all_of(bytes.scales, [](float scale) { return scale == 1; }) &&
         (!epilogue.bias || llvm::all_of(epilogue.bias.data<float>(), isWhole));
}

/// For the operands of a ConvOp, or of a MatMulOp, whose output channels may be on axis 1.
View addNodeConv(Builder &builder, const Node &node, int64_t channelAxis, const DirectConvOp &op,
                 View input, const Epilogue &epilogue, const Accuracy &accuracy,
                 const CpuModel &cpuModel) {
  const auto asFilters = [&](const Tensor &weights) {
    return withKernel(channelAxis == 0 ? weights : weights.transposed({1, 0}), op.window);
  };
  const std::optional<Quantization> &quantization = node.input()->quantization;
  std::optional<ByteWeights> bytes;
  if (quantization && op.groups == 1 &&
      op.inChannels * product(op.window.kernel) <= kMostByteProducts &&
      !winogradBeatsBytes(op, input.nhwc->dim(0), accuracy, cpuModel))
    bytes = byteWeights(node.input(1), channelAxis);
  if (epilogue.multipliers && !(bytes && foldsMultipliers(*bytes, epilogue))) {
    const View sums = addNodeConv(builder, node, channelAxis, op, input, {.bias = epilogue.bias},
                                  accuracy, cpuModel);
    return addChannelMap(builder, sums, builder.constant(packChannelVector(epilogue.multipliers)),
                         {{}, epilogue.residual, epilogue.activation, epilogue.target});
  }
  if (!bytes)
    return addFloatConv(builder, op, input, asFilters(knownFloats(node.input(1))), epilogue,
                        accuracy, cpuModel);
  const QuantizedConvOp quantized{op, quantization->scale, unsignedZeroPoint(*quantization)};
  const Tensor filters = asFilters(bytes->integers);
  Epilogue rest = epilogue;
  const Tensor panels = epilogue.multipliers
                            ? packBytePanels(filters, epilogue.multipliers.data<float>(), quantized,
                                             std::exchange(rest.bias, {}))
                            : packBytePanels(filters, bytes->scales, quantized);
  return addLayer(builder, quantized, input, builder.constant(panels), rest);
}

} // namespace

bool sumsSteps(const Node &layer, const Accuracy &accuracy) {
  const std::optional<Quantization> &quantization = layer.input()->quantization;
  return quantization && quantization->scale == 1 && !accuracy.allowsWinograd;
}

bool isTunedConvolution(const Node &node) {
  const auto *conv = node.as<ConvOp>();
  const auto *transposed = node.as<ConvTransposeOp>();
  if ((!conv && !transposed) || !suitsNhwc(node.input()) || !suitsNhwc(node.output()) ||
      !llvm::all_of(node.inputs().drop_front(), isKnown))
    return false;
  if (transposed)
    return hasDensePhases(*transposed);
  const Ints kernel = window2dOf(conv->window).kernel;
  return (isStem(node) ? kernel[0] : product(kernel)) <= kMostTaps;
}

View addConv(Builder &builder, const Node &node, const Epilogue &epilogue, const Accuracy &accuracy,
             const CpuModel &cpuModel) {
  if (const View stem =
          isStem(node) ? addStemOverBlocks(builder, node, epilogue, accuracy, cpuModel) : View{})
    return stem;
  const ConvOp &conv = *node.as<ConvOp>();
  Window window = window2dOf(conv.window);
  const View input =
      isStem(node) ? padRows(builder, node.input(), window) : toNhwc(builder, node.input());
  const Shape out = nhwcShape(node.output()->shape());
  const DirectConvOp op =
      describeConv(window, conv.groups, input.channels, out[3].value(), {out[1], out[2]});
  return addNodeConv(builder, node, 0, op, input, epilogue, accuracy, cpuModel);
}

View addGemm(Builder &builder, const Node &node, View rows, const Epilogue &epilogue,
             const Accuracy &accuracy, const CpuModel &cpuModel) {
  const int64_t channelAxis = kernelAxisOf(node);
  const DirectConvOp op = describeConv(Window::dense({1, 1}), 1, rows.channels,
                                       node.input(1)->size(channelAxis), rows.size());
  return addNodeConv(builder, node, channelAxis, op, rows, epilogue, accuracy, cpuModel);
}

} // namespace dlac::tuned
