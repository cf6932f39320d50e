// A sum over more pixels than one convolution takes has partial means in between, and int8 rounds
// them to about the operand's step. So what that rounding took is kept as a tensor of its own, and
// added up as well.
#include "targets/nvdla/lower/Sums.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

constexpr int64_t kRows = 2, kColumns = 3;

/// The weights of a square of these fill half of the usual buffers.
int64_t mostTaps(const Context &context) {
  return context.network().hardware.atomLanes() > 8 ? 16 : 32;
}

Operand windowSums(Context &context, const Operand &x, WindowAxis rows, WindowAxis columns,
                   double factor) {
  // The weight that no tap reads makes the others 1 as integers. The zero point times their sum
  // then fits the SDP's 16 bits.
  Filter filter{Tensor::ofFloats({2}, {float(factor), float(INT8_MAX * factor)}),
                {},
                {},
                std::vector<int64_t>(rows.kernel * columns.kernel)};
  for (int32_t channel = 0; channel < x.shape[1]; ++channel)
    filter.kernels.push_back({0, channel});
  filter.lanes = filter.kernels;
  return convolve(context, x, std::move(filter), rows, columns);
}

/// `rest` plus the factor times the sum of each image of x, which has these parameters.
Operand summed(Context &context, const Operand &x, const QuantParams &quantParams, double factor,
               std::optional<Operand> rest, bool keepsRemainders) {
  const int64_t most = mostTaps(context), height = x.shape[kRows], width = x.shape[kColumns];
  if (height <= most && width <= most) {
    const Operand sum = windowSums(context, x, {1, height}, {1, width}, factor);
    return rest ? StepBuilder(context, sum).apply(SdpStep::Kind::Add, *rest).finish() : sum;
  }
  const auto shrinking = [&](int64_t size) {
    const int64_t kernel = std::min(ceilDiv(size, most), limit::kConvStride);
    return WindowAxis{ceilDiv(size, kernel), kernel, kernel};
  };
  const WindowAxis rows = shrinking(height), columns = shrinking(width);
  const auto taps = double(rows.kernel * columns.kernel);
  const Operand means = quantizedWith(windowSums(context, x, rows, columns, 1 / taps), quantParams);
  if (keepsRemainders) {
    const QuantParams fine = QuantParams::symmetric(0.55 * quantParams.scale);
    const Operand excess =
        quantizedWith(StepBuilder(context, windowSums(context, x, rows, columns, -1 / taps))
                          .apply(SdpStep::Kind::Add, means)
                          .finish(),
                      fine);
    const double bound = fine.magnitude() * factor * taps * double(rows.outputs * columns.outputs) +
                         (rest ? rest->view.feature->quantParams.magnitude() : 0);
    rest = quantizedWith(summed(context, excess, fine, -factor * taps, rest, false),
                         QuantParams::symmetric(bound));
  }
  return summed(context, means, quantParams, factor * taps, rest, keepsRemainders);
}

} // namespace

std::optional<Operand> exactSum(Context &context, const Node &node) {
  // A partial mean of sparse numbers is off by up to a fifth of a step, all in one direction.
  constexpr double kMostRefinement = 8;
  const ReduceOp &reduce = *node.as<ReduceOp>();
  const std::optional<Quantization> &in = node.input()->quantization,
                                    &out = node.output()->quantization;
  const bool isMean = reduce.kind == ReduceKind::Mean;
  if (!context.isInt8() || !in || (!isMean && reduce.kind != ReduceKind::Sum))
    return std::nullopt;
  const Operand x = context.operand(node.input());
  const int64_t channelAxis = channelAxisOf(x.view, x.shape);
  Ints order, added, keptSizes{1, 1}, addedSizes{1, 1};
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const bool isAdded = llvm::is_contained(reduce.axes, axis) && x.shape[axis] > 1;
    if (x.shape[axis] > 1) {
      Ints &sizes = isAdded ? addedSizes : keptSizes;
      sizes = {sizes[0] * sizes[1], x.shape[axis]};
    }
    (isAdded ? added : order).push_back(axis);
  }
  const auto count = double(product(addedSizes));
  const bool takesOnePass =
      llvm::is_contained(added, channelAxis)
          ? added.size() == 1
          : (isMean || count == 1) &&
                (added.empty() || added.back() == axesExcept(x.rank(), channelAxis).back()
                     ? std::ranges::max(addedSizes) <= mostTaps(context)
                     : count <= double(mostTaps(context)));
  if (takesOnePass || (out && in->scale * (isMean ? 1 : count) <= kMostRefinement * out->scale))
    return std::nullopt;
  llvm::append_range(order, added);
  llvm::append_range(keptSizes, addedSizes);
  return summed(context, context.transpose(x, order).reshaped(keptSizes), quantParamsOf(*in),
                isMean ? 1 / count : 1, std::nullopt, true);
}

} // namespace dlac::nvdla::backend
