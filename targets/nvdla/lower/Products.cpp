#include "targets/nvdla/lower/Products.h"

#include "analysis/NodeKinds.h"
#include "ir/ops/MatMul.h"
#include "targets/nvdla/lower/ops/Volumes.h"
#include "targets/nvdla/legalize/int8/Patterns.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;

/// Each takes two operations at least.
constexpr int64_t kMostProducts = 1 << 14;

/// The same numbers, in int8 with this scale and no zero point. Where they have that already, the
/// layer ends as no more than an alias.
Box asFactors(Context &context, const Box &box, double scale) {
  if (!context.isInt8() || box.feature->role == Role::Constant)
    return box;
  const Box factors = context.network().addLike(box);
  factors.feature->quantParams = {scale, 0, QuantParams::Source::Range};
  context.add({.input = box, .output = factors, .steps = {SdpStep::scalar(Kind::Mul, 1)}});
  return factors;
}

/// Weights come in whole atoms, and the idle lanes of the data may hold anything.
Box withZerosInIdleLanes(Context &context, Box box) {
  const int64_t used = box.channels.size;
  box.channels.size = roundUp(used, context.network().hardware.atomLanes());
  if (box.channels.size == used || box.feature->role == Role::Constant)
    return box;
  std::vector<float> mask(used, 1);
  mask.resize(box.channels.size);
  const Box masked = context.network().addLike(box);
  masked.feature->quantParams = box.feature->quantParams;
  context.add({.input = box, .output = masked, .steps = {{Kind::Mul, std::move(mask)}}});
  return masked;
}

/// A layout in which `images` images lie one below the other, with the last axis in the lanes.
/// Without taps any rows and columns will do, so those of the feature spare a copy.
Layout imagesLayout(const Operand &x, int64_t images, bool keepsRows) {
  Layout layout = layoutOf(x.shape, x.rank() - 1);
  if (keepsRows)
    return layout;
  const Feature &own = *x.view.feature;
  const int64_t pixels = layout.height * layout.width, each = pixels / images;
  layout.width = own.height * own.width == pixels && each % own.width == 0 ? own.width : each;
  layout.height = pixels / layout.width;
  return layout;
}

/// An operand of the multipliers, which know no zero points.
struct Multiplicand {
  Operand x;
  /// In int8.
  double scale = 1;

  Box place(Context &context, const Layout &layout) const {
    const Lanes lanes = identityLanes(x.shape.back());
    return asFactors(context, context.placeInLanes(x.view, layout, lanes).box, scale);
  }
};

/// w: [filters, kernels, taps..., lanes] becomes a row of weights for each filter.
Box packWeights(Context &context, const Multiplicand &w) {
  Network &network = context.network();
  const int64_t filters = w.x.shape[0], kernels = w.x.shape[1];
  Box source = withZerosInIdleLanes(context, w.place(context, imagesLayout(w.x, 1, false)));
  if (!source.coversAllPixels())
    source = context.whole(source);
  source.feature->needsDenseRows = true;
  const int64_t atoms = source.pixels() / filters * network.hardware.surfaces(source.channels.size);
  Feature &packed = network.addFeature(network.hardware.atomLanes(), filters, atoms);
  packed.holdsWeights = true;
  packed.storedWidth = roundUp(atoms, limit::kWeightAlignmentBytes / network.hardware.atomBytes());
  context.add({.input = source,
               .output = packed.whole(),
               .head = WeightPacking{kernels, source.pixels() / filters / kernels}});
  return packed.whole();
}

Layer productLayer(const Context &context, Box input, Box weights, Box output,
                   const Window2d &window2d) {
  input.channels.size = roundUp(input.channels.size, context.network().hardware.atomLanes());
  const int64_t taps = window2d.rows.kernel * window2d.columns.kernel;
  return {.input = input,
          .output = output,
          .head = Convolution{.filter =
                                  Filter::computed(output.channels.size, input.channels.size, taps),
                              .window2d = window2d,
                              .computedWeights = weights}};
}

/// x: [matrices, rows, depth], with the depth in the lanes. A matrix that has its rows there is the
/// weights for an identity, which takes one pass where moving each element would take many.
Multiplicand withDepthInLanes(Context &context, const Multiplicand &matrices) {
  constexpr int64_t kLeastSide = 8, kMostRows = 512;
  const Operand &x = matrices.x;
  const int64_t count = x.shape[0], rows = x.shape[1], depth = x.shape[2];
  const auto axes = factorsByAxis(x.view.factors, x.shape);
  if (x.isConstant() || !axes || std::min(rows, depth) < kLeastSide || rows > kMostRows ||
      rows > context.network().hardware.mostDepth(1) ||
      !llvm::all_of((*axes)[1], std::mem_fn(&Factor::isChannel)) ||
      llvm::any_of((*axes)[2], std::mem_fn(&Factor::isChannel)))
    return matrices;
  const Box weights = packWeights(context, {context.transpose(x, {0, 2, 1}), matrices.scale});
  Tensor identity(ElementType::F32, {rows, 1, rows});
  for (int64_t row = 0; row < rows; ++row)
    identity.setNumber(row * rows + row, 1);
  const Box ones = context.network().addConstant(std::move(identity));
  const Box turned = context.network().addFeature(depth, count, rows).whole();
  if (context.isInt8())
    turned.feature->quantParams = {matrices.scale, 0, QuantParams::Source::Range};
  for (int64_t i = 0; i < count; ++i)
    context.add(productLayer(context, ones,
                             weights.slice(weights.channels, {i, 1}, weights.columns),
                             turned.slice(turned.channels, {i, 1}, turned.columns), {{1}, {rows}}));
  return {operandOf({turned, identityLanes(depth)}, layoutOf(x.shape, 2), x.shape), matrices.scale};
}

/// In int8, some of a node's terms are stored with room for its result and its bias.
Operand asPartialSum(const Context &context, const Operand &sum, const Node &node) {
  const std::optional<QuantParams> whole = laterQuantParams(*node.output());
  if (!context.isInt8() || !whole)
    return sum;
  double magnitude = whole->magnitude();
  if (const Value *bias = node.input(2))
    magnitude += bias->constant()
                     ? measureWeights(bias->constant()->asFloats().data<float>()).largestMagnitude
                     : quantParamsOf(*bias->quantization).magnitude();
  return quantizedWith(sum, QuantParams::symmetric(magnitude));
}

/// Each image of x: [images, height, width, depth] is convolved with its own filter of w: [images,
/// kernels, rows, columns, depth], to [images, height, width, kernels]. With no windows, x is
/// [images, rows, depth] and w is [images, kernels, depth].
class Product {
public:
  Product(Context &context, const Node &node) : context_(context), node_(node) {}

  std::optional<std::pair<WindowAxis, WindowAxis>> windows;

  /// The data is the sum of `parts`.
  Operand of(ArrayRef<Operand> parts, const Operand &w) {
    std::vector<Multiplicand> data;
    Multiplicand weights{w};
    if (!context_.isInt8())
      return inPieces({{parts.front()}}, weights);
    const Terms ofWeights = termsOf(weights, quantParamsAt(1));
    for (const Operand &part : parts) {
      Multiplicand &some = data.emplace_back(Multiplicand{part});
      Terms left, right;
      for (const Operand &first :
           termsOf(some, parts.size() > 1 ? part.view.feature->quantParams : quantParamsAt(0)))
        for (const Operand &second : ofWeights) {
          left.push_back(first);
          right.push_back(second);
        }
      join(some, left);
      if (data.size() == 1)
        join(weights, right);
    }
    return inPieces(data, weights);
  }

private:
  using Terms = std::vector<Operand>;

  QuantParams quantParamsAt(size_t index) const {
    return quantParamsOf(node_.input(index)->quantization.value_or(Quantization()));
  }

  Operand step(const Operand &x, Kind kind, double operand, const QuantParams &quantParams) {
    return quantizedWith(StepBuilder(context_, x).apply(kind, operand).finish(), quantParams);
  }

  /// Tensors without a zero point whose sum is the operand times `sign_`: its stored integers, and
  /// what its zero point adds to them.
  Terms termsOf(Multiplicand &operand, const QuantParams &quantParams) {
    Operand x = operand.x;
    if (x.isConstant()) {
      operand.scale = quantParamsOfConstant(*x.view.feature).scale;
      return {x};
    }
    auto [scale, zeroPoint, source] = quantParams;
    operand.scale = scale;
    if (zeroPoint == 0)
      return {x};
    // No int8 is 128.
    if (zeroPoint == INT8_MIN) {
      zeroPoint = INT8_MAX;
      x = step(x, Kind::Mul, -1, {scale, zeroPoint, source});
      sign_ = -sign_;
    }
    const QuantParams centred{scale, 0, source};
    return {step(x, Kind::Add, scale * zeroPoint, centred),
            step(step(x, Kind::Mul, 0, centred), Kind::Add, -scale * zeroPoint, centred)};
  }

  void join(Multiplicand &operand, Terms terms) {
    if (terms.size() == 1)
      return;
    const int64_t depthAxis = operand.x.rank() - 1;
    for (Operand &term : terms) {
      if (!windows)
        term = withDepthInLanes(context_, {term, operand.scale}).x;
      if (!term.isConstant())
        term = context_.settle(term, layoutOf(term.shape, depthAxis));
    }
    operand.x = quantizedWith(context_.concat(terms, depthAxis),
                              {operand.scale, 0, QuantParams::Source::Range});
  }

  /// Kernels that are too deep for the buffer are cut, and the results added up.
  Operand inPieces(ArrayRef<Multiplicand> data, const Multiplicand &weights) {
    const Hardware &hardware = context_.network().hardware;
    const int64_t taps = windows ? windows->first.kernel * windows->second.kernel : 1;
    const int64_t total = weights.x.shape.back();
    const auto piece = [&](const Multiplicand &whole, Span depth) {
      const Multiplicand some{
          context_.slice(whole.x, whole.x.rank() - 1, {depth.begin, depth.size}), whole.scale};
      return windows ? some : withDepthInLanes(context_, some);
    };
    std::optional<Operand> sum;
    for (const Span depth : evenSpans(total, hardware.mostDepth(taps), hardware.atomLanes())) {
      const Box packed = packWeights(context_, piece(weights, depth));
      for (const Multiplicand &part : data) {
        if (sum)
          asPartialSum(context_, *sum, node_);
        const Operand y = once(piece(part, depth), packed, weights.x.shape[1],
                               depth.end() == total && &part == &data.back());
        sum = sum ? StepBuilder(context_, y).apply(Kind::Add, *sum).finish() : y;
      }
    }
    return *sum;
  }

  Operand once(const Multiplicand &data, const Box &weights, int64_t kernels, bool addsBias) {
    const int64_t images = data.x.shape[0];
    const Layout from = imagesLayout(data.x, images, windows.has_value());
    const auto [rows, columns] =
        windows.value_or(std::pair(WindowAxis{from.height / images}, WindowAxis{from.width}));
    const Box input = data.place(context_, from);
    const Box output =
        context_.network().addFeature(kernels, images * rows.outputs, columns.outputs).whole();
    Layer layer = productLayer(context_, input, weights, output, {rows, columns, images});
    if (sign_ != 1)
      layer.steps.push_back(SdpStep::scalar(Kind::Mul, sign_));
    const Value *bias = addsBias ? node_.input(2) : nullptr;
    bias && bias->constant() ? addWithBias(layer, bias->constant()->asFloats())
                             : context_.add(std::move(layer));
    const Ints shape = windows ? Ints{images, rows.outputs, columns.outputs, kernels}
                               : Ints{images, data.x.shape[1], kernels};
    return operandOf({output, identityLanes(kernels)}, layoutOf(shape, int64_t(shape.size()) - 1),
                     shape);
  }

  /// The images of a grouped convolution have different parts of the bias.
  void addWithBias(const Layer &layer, const Tensor &bias) {
    const int64_t kernels = layer.output.channels.size, parts = bias.elementCount() / kernels;
    const int64_t images = parts > 1 ? layer.computedWeights().rows.size : 1;
    for (int64_t image = 0; image < images; ++image) {
      Layer some = parts > 1 ? layerOfImage(layer, image) : layer;
      some.steps.push_back(
          {Kind::Add, bias.data<float>().slice(image * parts / images * kernels, kernels).vec()});
      context_.add(std::move(some));
    }
  }

  Context &context_;
  const Node &node_;
  double sign_ = 1;
};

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

  // An axis along which the weights stay the same only adds rows.
  Ints order = axesExcept(rank - 1, rank - 1), sizes;
  std::stable_partition(order.begin(), order.end() - 1,
                        [&](int64_t axis) { return b.shape[axis] > 1; });
  order.push_back(rank - 1);
  for (const int64_t axis : order)
    sizes.push_back(result[axis]);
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
  const Operand y = Product(context, node).of(parts, b.reshaped({count, columns, depth}));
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
  Product product(context, node);
  product.windows = {rows, columns};
  const Operand y = context.slice(product.of(x, w), 2, {0, outputs});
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
