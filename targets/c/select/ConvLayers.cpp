#include "targets/c/select/ConvLayers.h"

#include "targets/c/pack/Packing.h"

namespace dlac::tuned {
namespace {

/// Groups narrower than a vector are cheaper joined, zeros and all, than apart.
int64_t groupsToMerge(const DirectConvOp &op, const CpuModel &cpuModel) {
  int64_t best = 1;
  for (int64_t factor = 2; factor * op.outChannels <= cpuModel.lanes * op.groups; ++factor)
    if (op.groups % factor == 0)
      best = factor;
  return best;
}

View addOneDnnConv(Builder &builder, const DirectConvOp &op, View input, const Tensor &weights,
                   Epilogue epilogue) {
  const View target = std::exchange(epilogue.target, {});
  if (epilogue.residual)
    epilogue.residual = View::whole(wholeNhwc(builder, epilogue.residual));
  const View result = addLayer(builder, OneDnnConvOp{op}, View::whole(wholeNhwc(builder, input)),
                               builder.constant(weights), epilogue);
  return target ? addChannelMap(builder, result, nullptr, {.target = target}) : result;
}

View addDirectConv(Builder &builder, DirectConvOp op, View input, Tensor weights,
                   const Epilogue &epilogue, const CpuModel &cpuModel) {
  if (cpuModel.hasOneDnn && !op.hasGaps)
    return addOneDnnConv(builder, op, input, weights, epilogue);
  if (op.groups > 1 && op.groups == op.inChannels && op.groups == op.outChannels && !op.hasGaps)
    return addLayer(builder, DepthwiseOp{op}, input, builder.constant(packDepthwise(weights)),
                    epilogue);
  if (const int64_t factor = groupsToMerge(op, cpuModel); factor > 1) {
    weights = mergeGroups(weights, op.groups, factor, std::exchange(op.hasGaps, true));
    op.groups /= factor;
  }
  return addLayer(builder, op, input, builder.constant(packPanels(weights, op.groups)), epilogue);
}

bool exceeds(const Tensor &bias, double limit) {
  return bias &&
         llvm::any_of(bias.data<float>(), [&](float value) { return std::abs(value) > limit; });
}

} // namespace

DirectConvOp describeConv(Window window, int64_t groups, int64_t inChannels, int64_t outChannels,
                          Shape outSize) {
  DirectConvOp op;
  op.window = std::move(window);
  op.groups = groups;
  op.inChannels = inChannels;
  op.outChannels = outChannels;
  op.outSize = std::move(outSize);
  return op;
}

Tensor withKernel(const Tensor &weights, const Window &window) {
  return weights.reshaped({weights.size(0), weights.size(1), window.kernel[0], window.kernel[1]});
}

View addWinograd(Builder &builder, WinogradOp op, View input, const Tensor &weights,
                 const Epilogue &epilogue) {
  SmallVector<Value *> operands =
      connectLayer(builder, op, input, builder.constant(packWinograd(weights, op)), epilogue);
  operands.push_back(builder.constant(packPanels(weights, 1)));
  return {builder.add(op, operands), op.targetOffset, op.outChannels};
}

View addFloatConv(Builder &builder, DirectConvOp op, View input, const Tensor &weights,
                  const Epilogue &epilogue, const Accuracy &accuracy, const CpuModel &cpuModel) {
  if (!cpuModel.hasOneDnn && input.channels >= kLeastWinogradPitch)
    if (const auto winograd = chooseWinograd(op, input.nhwc->dim(0), accuracy, cpuModel))
      return addWinograd(builder, *winograd, input, weights, epilogue);
  const bool addsBiasLast = exceeds(epilogue.bias, accuracy.largestEarlyBias);
  if (addsBiasLast && (epilogue.residual || cpuModel.hasOneDnn))
    return addChannelMap(builder, addDirectConv(builder, op, input, weights, {}, cpuModel), nullptr,
                         epilogue);
  op.addsBiasLast = addsBiasLast;
  return addDirectConv(builder, op, input, weights, epilogue, cpuModel);
}

} // namespace dlac::tuned
