// A transposed convolution is an ordinary one for each phase, a position modulo the stride. All the
// phases are computed as the channels of one layer, and then interleaved.
#include "targets/c/select/Convolutions.h"

#include "ir/ops/Movement.h"
#include "support/Math.h"
#include "targets/c/ir/Quantized.h"
#include "targets/c/pack/Packing.h"
#include "targets/c/select/ConvLayers.h"

namespace dlac::tuned {
namespace {

/// [C, K / groups, kernel...] as the weights of a convolution whose output channels are
/// [group][phase y][phase x][K / groups].
Tensor phaseWeights(const Tensor &weights, const Window &window, int64_t groups,
                    const Ints &kernel) {
  const int64_t depth = weights.size(0) / groups, columns = weights.size(1);
  const int64_t strideY = window.strides[0], strideX = window.strides[1];
  Tensor result = allGaps({groups * strideY * strideX * columns, depth, kernel[0], kernel[1]});
  const MutableArrayRef<float> to = result.mutableData<float>();
  const float *from = weights.data<float>().data();
  for (int64_t c = 0; c < weights.size(0); ++c)
    for (int64_t k = 0; k < columns; ++k)
      for (int64_t y = 0; y < window.extent(0); y += window.dilations[0])
        for (int64_t x = 0; x < window.extent(1); x += window.dilations[1]) {
          const int64_t phase = (c / depth * strideY + y % strideY) * strideX + x % strideX;
          const int64_t filter = (phase * columns + k) * depth + c % depth;
          const int64_t tapY = kernel[0] - 1 - y / strideY, tapX = kernel[1] - 1 - x / strideX;
          to[(filter * kernel[0] + tapY) * kernel[1] + tapX] = besideGaps(*from++);
        }
  return result;
}

Tensor phaseBias(const Tensor &bias, int64_t groups, int64_t phases) {
  const int64_t columns = bias.elementCount() / groups;
  Tensor result(ElementType::F32, {groups * phases * columns});
  for (int64_t run = 0; run < groups * phases; ++run)
    llvm::copy(bias.data<float>().slice(run / phases * columns, columns),
               &result.mutableData<float>()[run * columns]);
  return result;
}

/// The window that gives every phase of the output positions that survive the cropping.
Window phaseWindow(const Window &window) {
  Window result = Window::dense(
      {ceilDiv(window.extent(0), window.strides[0]), ceilDiv(window.extent(1), window.strides[1])});
  for (const int axis : {0, 1}) {
    const int64_t stride = window.strides[axis];
    const int64_t skipped = floorDiv(window.padsBegin[axis], stride).value();
    const int64_t beyond = floorDiv(window.extent(axis) - window.padsEnd[axis] - 1, stride).value();
    result.padsBegin[axis] = std::max<int64_t>(result.kernel[axis] - 1 - skipped, 0);
    result.padsEnd[axis] = std::max<int64_t>(beyond, 0);
  }
  return result;
}

} // namespace

bool hasDensePhases(const ConvTransposeOp &op) {
  const Window window = window2dOf(op.window);
  const int64_t taps = product(phaseWindow(window).kernel);
  // Dilation and long strides leave most of the phases' weights zero.
  return taps <= kMostTaps && taps * product(window.strides) <= 4 * product(window.kernel);
}

View addConvTranspose(Builder &builder, const Node &node, Epilogue epilogue,
                      const Accuracy &accuracy, const CpuModel &cpuModel) {
  const int64_t groups = node.as<ConvTransposeOp>()->groups;
  const Window window = window2dOf(node.as<ConvTransposeOp>()->window);
  const Window phases = phaseWindow(window);
  const Ints &strides = window.strides;
  const View input = toNhwc(builder, node.input());
  Shape size = input.size(), starts(4, 0);
  for (const int axis : {0, 1}) {
    const int64_t skipped = phases.kernel[axis] - 1 - phases.padsBegin[axis];
    size[axis] = size[axis] + phases.padsEnd[axis] - skipped;
    starts[axis + 1] = window.padsBegin[axis] - skipped * strides[axis];
  }
  const Tensor weights =
      phaseWeights(withKernel(knownFloats(node.input(1)), window), window, groups, phases.kernel);
  if (epilogue.bias)
    epilogue.bias = phaseBias(epilogue.bias, groups, product(strides));
  DirectConvOp op = describeConv(phases, groups, input.channels, weights.size(0), size);
  op.hasGaps = product(phases.kernel) * product(strides) != product(window.kernel);
  Value *x = addFloatConv(builder, op, input, weights, epilogue, accuracy, cpuModel).nhwc;

  const Shape out = nhwcShape(node.output()->shape());
  x = builder.reshape(
      x, {out[0], size[0], size[1], groups, strides[0], strides[1], out[3].value() / groups});
  x = builder.reshape(builder.transpose(x, {0, 1, 4, 2, 5, 3, 6}),
                      {out[0], size[0] * strides[0], size[1] * strides[1], out[3]});
  return View::whole(x->shape() == out ? x : builder.add(SliceOp{starts, out, Ints(4, 1)}, {x}));
}

} // namespace dlac::tuned
