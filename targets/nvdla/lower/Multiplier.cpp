#include "targets/nvdla/lower/Multiplier.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;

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

class Product {
public:
  Product(Context &context, const Node &node, const ProductWindows &windows)
      : context_(context), node_(node), windows_(windows) {}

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
      if (!windows_)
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
    const int64_t taps = windows_ ? windows_->first.kernel * windows_->second.kernel : 1;
    const int64_t total = weights.x.shape.back();
    const auto piece = [&](const Multiplicand &whole, Span depth) {
      const Multiplicand some{
          context_.slice(whole.x, whole.x.rank() - 1, {depth.begin, depth.size}), whole.scale};
      return windows_ ? some : withDepthInLanes(context_, some);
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
    const Layout from = imagesLayout(data.x, images, windows_.has_value());
    const auto [rows, columns] =
        windows_.value_or(std::pair(WindowAxis{from.height / images}, WindowAxis{from.width}));
    const Box input = data.place(context_, from);
    const Box output =
        context_.network().addFeature(kernels, images * rows.outputs, columns.outputs).whole();
    Layer layer = productLayer(context_, input, weights, output, {rows, columns, images});
    if (sign_ != 1)
      layer.steps.push_back(SdpStep::scalar(Kind::Mul, sign_));
    const Value *bias = addsBias ? node_.input(2) : nullptr;
    bias && bias->constant() ? addWithBias(layer, bias->constant()->asFloats())
                             : context_.add(std::move(layer));
    const Ints shape = windows_ ? Ints{images, rows.outputs, columns.outputs, kernels}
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
  const ProductWindows windows_;
  double sign_ = 1;
};

} // namespace

Operand multiplyImages(Context &context, const Node &node, ArrayRef<Operand> parts,
                       const Operand &w, const ProductWindows &windows) {
  return Product(context, node, windows).of(parts, w);
}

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

} // namespace dlac::nvdla::backend
