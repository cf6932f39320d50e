#include "targets/nvdla/lower/Products.h"

#include "analysis/NodeKinds.h"
#include "ir/ops/MatMul.h"
#include "passes/Match.h"
#include "targets/nvdla/legalize/int8/Patterns.h"
#include "targets/nvdla/lower/Multiplier.h"
#include "targets/nvdla/lower/ops/Volumes.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;

/// Each takes two operations at least.
constexpr int64_t kMostProducts = 1 << 14;

/// The engines take a single pixel only if its atoms lie together, and those of one image among
/// several do not. So it comes twice.
Operand withPixelTwice(Context &context, const Operand &x) {
  return context.slice(x, x.rank() - 2, {.repeat = 2});
}

Operand lowerMatrixProduct(Context &context, const Node &node) {
  const MatMulOp &matMul = *node.as<MatMulOp>();
  const Ints result = node.output()->sizes();
  const int64_t rank = node.output()->rank(), columns = result.back();
  // Both with the depth last, and as many axes as the result.
  const auto oriented = [&](Operand x, size_t index, bool swaps) {
    x.shape = node.input(index)->sizes();
    x.shape.insert(x.shape.begin(), rank - x.rank(), 1);
    Ints order = axesExcept(rank, rank - 2);
    order.push_back(rank - 2);
    return swaps ? context.transpose(x, order) : x;
  };
  const Operand b = oriented(context.operand(node.input(1)), 1, !matMul.transposeB);
  const int64_t depth = b.shape.back(), count = product(b.shape) / (columns * depth);
  const int64_t rows = product(result) / (count * columns);

  const Ints order = storedOrderOf(node), sizes = permuted(result, order);
  Ints expanded = result;
  expanded.back() = depth;
  std::vector<Operand> parts = context.terms.lookup(&beforeReshapes(*node.input()));
  if (parts.empty() || !context.isInt8())
    parts = {context.operand(node.input())};
  for (Operand &part : parts) {
    const QuantParams quantParams = part.view.feature->quantParams;
    part = context.expand(oriented(part, 0, matMul.transposeA), expanded);
    part = context.transpose(part, order).reshaped({count, rows, depth});
    if (rows == 1)
      part = withPixelTwice(context, part);
    if (parts.size() > 1)
      quantizedWith(part, quantParams);
  }
  const Operand y = multiplyImages(context, node, parts, b.reshaped({count, columns, depth}));
  return context.transpose(context.slice(y, 1, {0, rows}).reshaped(sizes), inverted(order));
}

/// The fewest groups that fill whole atoms, if they are made one with zeros between them.
int64_t joinedGroups(int64_t groups, int64_t channels, const Hardware &hardware) {
  int64_t count = 1;
  while (count < groups && (groups % count != 0 || count * channels % hardware.atomLanes() != 0))
    ++count;
  return count;
}

/// x: [N, C, H, W] and w: [groups, kernels, channels, rows, columns].
Operand convolveGroups(Context &context, const Node &node, Operand x, Operand w, WindowAxis rows,
                       WindowAxis columns) {
  const int64_t joined = joinedGroups(w.shape[0], w.shape[2], context.network().hardware);
  const int64_t batch = x.shape[0], sets = w.shape[0] / joined;
  const int64_t kernels = joined * w.shape[1], depth = joined * w.shape[2];
  if (joined > 1) {
    const int64_t taps = rows.kernel * columns.kernel;
    Tensor diagonal(ElementType::F32, {1, joined, 1, 1, joined, 1});
    for (int64_t group = 0; group < joined; ++group)
      diagonal.setNumber(group * joined + group, 1);
    // Each kernel gets the weights of all groups, which are in their lanes already.
    w = context.transpose(w.reshaped({sets, 1, joined, w.shape[1], w.shape[2], taps}),
                          {0, 1, 3, 5, 2, 4});
    Ints repeated = w.shape;
    repeated[1] = joined;
    const Operand all = context.expand(w, repeated);
    const Layout layout = layoutOf({product(repeated) / depth, depth}, 1);
    w = StepBuilder(context, context.settle(all, layout))
            .apply(Kind::Mul, context.constant(diagonal))
            .finish();
    if (const auto &quantization = node.input(1)->quantization; quantization && context.isInt8())
      quantizedWith(w, quantParamsOf(*quantization));
  } else {
    w = context.transpose(w, {0, 1, 3, 4, 2});
  }
  Ints filters{sets, 1, kernels, rows.kernel, columns.kernel, depth};
  w = w.reshaped(filters);
  filters[1] = batch;
  w = context.expand(w, filters)
          .reshaped({sets * batch, kernels, rows.kernel, columns.kernel, depth});

  for (const auto &[axis, window] : {std::pair(2, &rows), {3, &columns}})
    if (const ReceptiveField field = window->receptiveField(x.shape[axis]);
        !hasLegalPadding(*window, x.shape[axis])) {
      const int64_t before = std::max<int64_t>(window->pad, 0);
      x = context.pad(x, axis, before, field.padAfter, 0);
      window->pad -= before;
    }
  const int64_t outputs = columns.outputs;
  x = context.transpose(x.reshaped({batch, sets, depth, x.shape[2], x.shape[3]}), {1, 0, 3, 4, 2})
          .reshaped({sets * batch, x.shape[2], x.shape[3], depth});
  // A single pixel gets a neighbour, as in withPixelTwice().
  if (rows.outputs * outputs == 1) {
    x = context.pad(x, 2, 0, columns.stride, 0);
    ++columns.outputs;
  }
  const Operand y =
      context.slice(multiplyImages(context, node, x, w, std::pair(rows, columns)), 2, {0, outputs});
  return context.transpose(y.reshaped({sets, batch, rows.outputs, outputs, kernels}),
                           {1, 0, 4, 2, 3});
}

Operand lowerComputedConv(Context &context, const Node &node) {
  const auto &conv = *node.as<dlac::ConvOp>();
  const auto [depth, rows, columns] = windowAxesOf(conv.window, *node.output());
  const Operand w = context.operand(node.input(1));
  const Operand x = stackDepthTaps(context, asVolume(context.operand(node.input())), depth);
  const Ints byGroup{conv.groups, w.shape[0] / conv.groups, w.shape[1] * depth.kernel, rows.kernel,
                     columns.kernel};
  const Operand y = convolveGroups(context, node, x, w.reshaped(byGroup), rows, columns);
  return volumeOf(context, y.reshaped({x.shape[0], w.shape[0], rows.outputs, columns.outputs}),
                  depth.outputs);
}

/// With zeros between the pixels and the taps reversed, it is an ordinary convolution.
Operand lowerComputedConvTranspose(Context &context, const Node &node) {
  const auto &conv = *node.as<ConvTransposeOp>();
  auto [depth, rows, columns] = windowAxesOf(conv.window, *node.output());
  Operand x = framesOf(context, asVolume(context.operand(node.input()))),
          w = context.operand(node.input(1));
  w = w.reshaped({conv.groups, w.shape[0] / conv.groups, w.shape[1], rows.kernel, columns.kernel});
  w = context.transpose(w, {0, 2, 1, 3, 4});
  for (const auto &[axis, window] : {std::pair(2, &rows), {3, &columns}}) {
    Ints apart = x.shape, spread = x.shape;
    apart.insert(apart.begin() + axis + 1, 1);
    spread[axis] *= window->stride;
    x = context.pad(x.reshaped(apart), axis + 1, 0, window->stride - 1, 0).reshaped(spread);
    w = context.slice(w, axis + 1, {window->kernel - 1, window->kernel, -1});
    window->stride = 1;
    window->pad = window->extent() - 1 - window->pad;
  }
  return convolveGroups(context, node, x, w, rows, columns);
}

std::string productViolation(const Node &node, const Hardware &hardware) {
  const Ints sizes = node.input(1)->sizes();
  if (node.as<MatMulOp>()) {
    const int64_t count = product(ArrayRef<int64_t>(sizes).drop_back(2));
    return count > kMostProducts ? text("the second operand is ", count,
                                        " matrices, and the limit is ", kMostProducts)
                                 : "";
  }
  const auto *conv = node.as<dlac::ConvOp>();
  const Window &window = conv ? conv->window : node.as<ConvTransposeOp>()->window;
  if (!conv && window.rank() > 2)
    return "its weights are computed, and it has more than two spatial axes";
  if (std::ranges::max(window.kernel) > limit::kConvKernel ||
      std::ranges::max(window.dilations) > limit::kConvDilation ||
      (conv && std::ranges::max(window.strides) > limit::kConvStride) ||
      hardware.mostDepth(product(window.kernel)) == 0)
    return text("its weights are computed, and a kernel of ", joined(window.kernel, "x"),
                " with its strides and dilations is too large for one operation");
  return {};
}

} // namespace

Ints storedOrderOf(const Node &matMul) {
  const int64_t rank = matMul.output()->rank();
  Ints weights = matMul.input(1)->sizes(), order = axesExcept(rank, rank - 1);
  weights.insert(weights.begin(), rank - int64_t(weights.size()), 1);
  // An axis along which the weights stay the same only adds rows.
  std::stable_partition(order.begin(), order.end() - 1,
                        [&](int64_t axis) { return weights[axis] > 1; });
  order.push_back(rank - 1);
  return order;
}

Operand lowerProduct(Context &context, const Node &node) {
  const auto lower = node.as<MatMulOp>()       ? lowerMatrixProduct
                     : node.as<dlac::ConvOp>() ? lowerComputedConv
                                               : lowerComputedConvTranspose;
  const Operand y = lower(context, node).reshaped(node.output()->sizes());
  if (!node.input(2) || node.input(2)->constant())
    return y;
  Ints perKernel(y.rank(), 1);
  perKernel[node.as<MatMulOp>() ? y.rank() - 1 : 1] = node.input(2)->size(0);
  const Operand bias = context.operand(node.input(2)).reshaped(perKernel);
  return StepBuilder(context, asPartialSum(context, y, node)).apply(Kind::Add, bias).finish();
}

Constraint fitsComputedWeights(const Hardware &hardware) {
  return {text("Computed weights are at most ", kMostProducts, " matrices, or have at most ",
               limit::kConvKernel, " taps along an axis and strides of at most ",
               limit::kConvStride, "."),
          [hardware](const Node &node) {
            return hasOneConstantFilter(node) ? "" : productViolation(node, hardware);
          }};
}

} // namespace dlac::nvdla::backend
