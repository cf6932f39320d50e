// An int8 tensor has one scale, which leaves nothing of scores that lie beside boxes in pixels. So
// each part is stored in units that fill the int8 range. The units start at a concatenation, an
// input or a layer with unequal kernels, follow the data through what only moves it, and end in the
// weights of the next layer, in an output's port, or in a multiplication once a part is on its own.
#include "analysis/Measurement.h"
#include "ir/Builder.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Resize.h"
#include "ir/ops/Window.h"
#include "quant/Parts.h"
#include "targets/nvdla/ir/Filter.h"
#include "targets/nvdla/legalize/Ports.h"
#include "targets/nvdla/legalize/Scaled.h"
#include "targets/nvdla/legalize/int8/Gains.h"
#include "targets/nvdla/legalize/int8/Int8Passes.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

/// A part that is this much smaller than the whole is off by 3% and more at the whole's scale.
constexpr double kLeastSpread = 4;
/// The channels of sparse or sorted data differ by this much without being in different units.
constexpr double kSpreadByChance = 64;
/// With fewer, the extremes at one index of an axis say little of the next sample's.
constexpr int64_t kFewNumbers = 16, kManyNumbers = 1000;

bool canBeScaled(const Value &value) {
  return value.element() == ElementType::F32 && value.type().isStatic() &&
         product(value.sizes()) > 0;
}

/// Powers of two change no digit, and parts of about one size get the same.
float powerAbove(double ratio) {
  return ratio > 0 ? float(std::exp2(std::ceil(std::log2(std::max(ratio, 1e-30))))) : 1;
}

/// The layer's weights after `scale(number, kernel, channel)` has multiplied each by a factor.
Value *scaledWeightsOf(Builder &builder, const Node &layer, auto scale) {
  return builder.scaledConstant(*layer.input(1), [&](const Tensor &numbers) {
    Tensor result = numbers.clone();
    quant::weightShapeOf(layer)->forEach(result.mutableData<float>().data(), scale);
    return result;
  });
}

std::optional<Interval> storedRange(const Value &value) {
  if (!value.constant())
    return value.quantization ? std::optional(quant::rangeOf(*value.quantization)) : std::nullopt;
  const auto [least, most] = std::ranges::minmax(value.constant()->data<float>());
  return std::isfinite(most - least) ? std::optional(Interval{least, most}) : std::nullopt;
}

Interval rangeOf(const Tensor &numbers) {
  const auto [least, most] = std::ranges::minmax(numbers.data<float>());
  return {least, most};
}

Value *withRange(Value *value, Interval range, bool needsFp32 = false) {
  value->quantization = quant::quantParamsFor(range);
  value->measured =
      std::make_shared<Measurement>(Measurement{.extremes = range, .needsFp32 = needsFp32});
  return value;
}

/// The units in which each index of the axis fills -1..1, centred if some lie far from 0.
Scaled unitsAlong(Value *input, const AxisExtremes &along, double headroom) {
  const auto isFar = [](auto ends) {
    const auto [least, most] = ends;
    return least < most && std::abs(least + most) > 2 * (most - least);
  };
  const bool centres = llvm::any_of(llvm::zip(along.least, along.most), isFar);
  std::vector<float> scales, offsets;
  for (const auto [least, most] : llvm::zip(along.least, along.most)) {
    const float centre = offsets.emplace_back(centres && least < most ? least / 2 + most / 2 : 0);
    scales.push_back(float(headroom * std::max(most - centre, centre - least)));
  }
  float smallest = INFINITY;
  for (const float scale : scales)
    smallest = std::isnormal(scale) ? std::min(smallest, scale) : smallest;
  for (float &scale : scales)
    scale = std::isnormal(scale) ? scale : std::isfinite(smallest) ? smallest : 1;
  return {input, alongAxis(*input, along.axis, scales).compacted(),
          alongAxis(*input, along.axis, offsets).compacted()};
}

/// Whether its scale leaves a part that calibration saw too few steps.
bool losesPart(const Value &value) {
  constexpr double kFewestSteps = 12;
  if (!value.quantization || value.producedBy<FakeQuantizeOp>())
    return false;
  const std::optional<quant::UnequalParts> parts = quant::findUnequalParts(value);
  return parts && parts->smallSize < kFewestSteps * value.quantization->scale;
}

/// Whether it comes from a wide layer whose kernels differ in size only as trained ones do.
bool isFeatureMap(const Value &value) {
  constexpr int64_t kFewestKernels = 32;
  const Node *node = value.producer();
  while (node && quant::passesScales(*node) && !node->as<ConcatOp>() && !node->as<BinaryOp>())
    node = node->input()->producer();
  const std::optional<quant::WeightShape> shape = node ? quant::weightShapeOf(*node) : std::nullopt;
  if (!shape || shape->kernels < kFewestKernels)
    return false;
  const Value &result = *node->output();
  return result.measured && !result.measured->axes.empty() && !quant::findUnequalParts(result);
}

bool handsUnitsOn(const Node &node) {
  return quant::passesScales(node) || quant::relaysParts(node);
}

/// The same numbers with units that vary only along one axis, which keeps a port's lists short. The
/// device applies the rest.
Scaled withUnitsAlong(int64_t axis, const Scaled &x, Builder &builder) {
  const Interval range = *storedRange(*x.stored);
  const Tensor sizes = combined(x.scales, x.offsets, [&](double scale, double offset) {
    return (range * scale + Interval{offset, offset}).magnitude();
  });
  std::vector<float> units(sizes.size(axis));
  const int64_t run = rowMajorStrides(sizes.sizes())[axis];
  for (int64_t index = 0; index < sizes.elementCount(); ++index) {
    float &unit = units[index / run % units.size()];
    unit = std::max(unit, sizes.data<float>()[index]);
  }
  const Tensor scales = alongAxis(*x.stored, axis, units).compacted();
  const Tensor factors = combined(x.scales, scales, std::divides());
  const Tensor terms = combined(x.offsets, scales, std::divides());
  const Interval products = range * rangeOf(factors);
  Scaled y = Scaled::plain(
      withRange(builder.binary(BinaryFn::Mul, x.stored, builder.constant(factors)), products));
  if (x.hasOffsets())
    y.stored = withRange(builder.binary(BinaryFn::Add, y.stored, builder.constant(terms)),
                         clamped(products + rangeOf(terms), {-1, 1}));
  y.scales = scales;
  return y;
}

class Separator {
public:
  Separator(Graph &graph, const ValueSet &coarse, int64_t sampleCount, const Settings &settings)
      : graph_(graph), coarse_(coarse), sampleCount_(std::max<int64_t>(sampleCount, 1)),
        settings_(settings) {}

  ValueSet run() {
    std::vector<Node *> nodes;
    for (Node &node : graph_.nodes())
      nodes.push_back(&node);
    for (Value *input : graph_.inputs())
      if (!settings_.pixels && canBeScaled(*input) && input->quantization && input->measured)
        startAtInput(input);
    for (Node *node : nodes)
      visit(*node);
    for (size_t index = 0; index < graph_.outputs().size(); ++index)
      finishOutput(index);
    return std::move(rejoined_);
  }

private:
  const Scaled *find(const Value *value) const {
    const auto found = scaled_.find(value);
    return found == scaled_.end() ? nullptr : &found->second;
  }

  void startAtInput(Value *input) {
    std::optional<Scaled> best;
    double bestBits = 0;
    for (const AxisExtremes &along : input->measured->axes) {
      const int64_t count = sampleCount_ * product(input->sizes()) / input->size(along.axis);
      const Scaled units = unitsAlong(input, along, count < kManyNumbers ? 1.25 : 1);
      const double half = input->quantization->scale * INT8_MAX;
      const double gain = half / rangeOf(units.scales).least;
      const bool isShown = units.spread() > kSpreadByChance
                               ? quant::leadsToOutput(*input, quant::keepsPartsApart)
                               : units.spread() > 2 * kLeastSpread && quant::leadsToOutput(*input);
      const bool matters = coarse_.contains(input) || (count >= kFewNumbers && isShown);
      double bits = 0;
      for (const float scale : units.scales.data<float>())
        bits += std::log2(half / scale) / double(units.scales.elementCount());
      if (matters && gain > kLeastSpread && (!best || bits > bestBits)) {
        best = units;
        bestBits = bits;
      }
    }
    // Units that no node takes would be undone at once, at the same scale.
    const bool isTaken = llvm::any_of(input->users(), [](const Node *user) {
      return quant::passesScales(*user) || quant::weightShapeOf(*user);
    });
    if (best && !isTaken && best->spread() <= kSpreadByChance)
      return;
    if (!best || input->measured->heldNan || input->measured->heldInfinity)
      return;
    // No scale gives it the digits that even fp16 lacks; only an offset does.
    if (input->measured->needsFp32 && !best->hasOffsets())
      return;
    const bool isSigned = best->hasOffsets() || input->measured->extremes.least < 0;
    best->stored = withRange(
        scaleInput(graph_, input, best->scales, best->hasOffsets() ? best->offsets : Tensor()),
        {isSigned ? -1.0 : 0, 1}, input->measured->needsFp32);
    // The model's nodes now read the stored numbers, and mean the real ones.
    scaled_[best->stored] = *best;
    inputs_[best->stored] = {std::exchange(input->quantization, {}), input->measured};
  }

  void visit(Node &node) {
    Builder builder(node);
    Value *result = node.output();
    const bool isEligible =
        node.input() && canBeScaled(*result) && !result->producedBy<FakeQuantizeOp>();
    std::optional<Scaled> scaled;
    if (isEligible && node.as<ConcatOp>())
      scaled = join(node, builder);
    else if (const Scaled *x = isEligible ? find(node.input()) : nullptr)
      scaled = quant::passesScales(node) ? pass(node, *x, builder) : std::nullopt;
    if (!scaled) {
      const bool isFolded = find(node.input()) && foldIntoWeights(node, *find(node.input()));
      for (size_t index = isFolded ? 1 : 0; index < node.inputs().size(); ++index)
        if (find(node.input(index)))
          graph_.setOperand(node, index, real(node.input(index), builder));
      const auto isRejoined = [&](Value *operand) { return rejoined_.contains(operand); };
      if (llvm::any_of(node.inputs(), isRejoined) && quant::keepsPartsApart(node) &&
          quant::leadsToOutput(*result, quant::keepsPartsApart))
        rejoin(result);
      else if (isEligible && node.input()->quantization)
        scaled =
            node.as<BinaryOp>() ? startAtFactors(node, builder) : startAtKernels(node, builder);
      if (!scaled && losesPart(*result) && quant::leadsToOutput(*result))
        rejoinWithSources(result);
    }
    if (scaled)
      scaled_[result] = std::move(*scaled);
  }

  /// Computes the value in its own units again, once.
  Value *real(Value *value, Builder &builder) {
    if (Value *known = reals_.lookup(value))
      return known;
    const Scaled &x = *find(value);
    Value *y = builder.binary(BinaryFn::Mul, x.stored, builder.constant(x.scales));
    if (x.hasOffsets()) {
      withRange(y, *storedRange(*x.stored) * rangeOf(x.scales));
      y = builder.binary(BinaryFn::Add, y, builder.constant(x.offsets));
    }
    if (value == x.stored) {
      std::tie(y->quantization, y->measured) = inputs_.lookup(value);
    } else {
      y->name = std::exchange(value->name, {});
      y->measured = value->measured;
      // A scale from bounds is that of the whole, which this may be a small part of.
      y->quantization = value->measured ? value->quantization : std::nullopt;
    }
    if (x.spread() > (value == x.stored ? kSpreadByChance : 2 * kLeastSpread) &&
        !isFeatureMap(*value) && quant::leadsToOutput(*value, quant::keepsPartsApart))
      rejoin(y);
    return reals_[value] = y;
  }

  void rejoin(Value *value) {
    value->quantization.reset();
    rejoined_.insert(value);
  }

  void rejoinWithSources(Value *value) {
    rejoin(value);
    if (const Node *node = value->producer(); node && quant::keepsPartsApart(*node))
      for (Value *operand : node->inputs())
        if (operand && losesPart(*operand))
          rejoinWithSources(operand);
  }

  void finishOutput(size_t index) {
    Value *value = graph_.outputs()[index].value;
    const Scaled *x = find(value);
    if (x && (x->spread() > 1 || x->hasOffsets())) {
      scaleOutput(graph_, index, x->stored, x->scales, x->hasOffsets() ? x->offsets : Tensor());
    } else if (x) {
      Builder builder(graph_, value->producer()->origin);
      graph_.setOutput(index, real(value, builder));
    }
  }

  static std::optional<Scaled> pass(const Node &node, Scaled x, Builder &builder) {
    if (node.as<BinaryOp>())
      return passConstant(node, x, builder);
    const bool isWindowed =
        node.as<PoolOp>() || node.as<ResizeOp>() || node.as<ReduceOp>() || node.as<PadOp>();
    if (isWindowed || node.as<UnaryOp>()) {
      const auto mixesParts = [&](int64_t axis) {
        return isWindowed && ((axis > 1 && node.as<PoolOp>()) ||
                              node.input()->dim(axis) != node.output()->dim(axis));
      };
      // A mean of many is far smaller than its operand, by how much is not known for each part.
      const bool averages = node.as<PoolOp>() && !quant::onlySelects(node);
      if (x.hasOffsets() || !x.hasPositiveScales() || llvm::any_of(x.varyingAxes(), mixesParts) ||
          (averages && product(node.as<PoolOp>()->window.kernel) > 9) ||
          (node.as<ResizeOp>() && node.as<ResizeOp>()->mode == ResizeMode::Cubic))
        return std::nullopt;
    } else {
      x.scales = quant::moved(node, x.scales);
      x.offsets = quant::moved(node, x.offsets);
    }
    SmallVector<Value *> operands(node.inputs().begin(), node.inputs().end());
    const Value *operand = operands.front() = x.stored;
    x.stored = builder.add(node.op(), operands);
    x.stored->quantization = operand->quantization;
    if (operand->measured) {
      Measurement measured = *operand->measured;
      measured.axes.clear();
      measured.original.reset();
      x.stored->measured = std::make_shared<Measurement>(std::move(measured));
    }
    if (const auto *unary = node.as<UnaryOp>()) {
      const Interval range = *storedRange(*operand);
      const double slope = unary->fn == UnaryFn::Relu        ? 0
                           : unary->fn == UnaryFn::LeakyRelu ? unary->alpha
                                                             : -1;
      withRange(x.stored, unary->fn == UnaryFn::Neg
                              ? -range
                              : hull({0, range.most}, Interval{range.least, 0} * slope));
    }
    return x;
  }

  static std::optional<Scaled> passConstant(const Node &node, const Scaled &x, Builder &builder) {
    const std::optional<Scaled> y = absorbConstant(node, x);
    const Ints axes = x.varyingAxes();
    if (!y || y->varyingAxes().size() <= std::max<size_t>(axes.size(), 1))
      return y;
    if (axes.size() != 1 || !quant::leadsToOutput(*node.output(), quant::keepsPartsApart))
      return std::nullopt;
    return withUnitsAlong(axes.front(), *y, builder);
  }

  static std::optional<Scaled> absorbConstant(const Node &node, Scaled x) {
    const BinaryFn fn = node.as<BinaryOp>()->fn;
    if (node.input()->type() != node.output()->type())
      return std::nullopt;
    const auto apply = [fn](double a, double b) {
      return fn == BinaryFn::Add   ? a + b
             : fn == BinaryFn::Sub ? a - b
             : fn == BinaryFn::Mul ? a * b
                                   : a / b;
    };
    const Tensor constant = node.input(1)->constant()->compacted();
    x.offsets = combined(x.offsets, constant, apply);
    if (fn == BinaryFn::Mul || fn == BinaryFn::Div)
      x.scales = combined(x.scales, constant, apply);
    const bool isUsable =
        llvm::all_of(x.scales.data<float>(), [](float scale) { return std::isnormal(scale); }) &&
        std::isfinite(measureWeights(x.offsets.data<float>()).largestMagnitude);
    return isUsable ? std::optional(x) : std::nullopt;
  }

  bool matters(Value *value, bool (*passes)(const Node &) = handsUnitsOn) const {
    return coarse_.contains(value) || quant::leadsToOutput(*value, passes);
  }

  std::optional<Scaled> startAtFactors(const Node &node, Builder &builder) const {
    if (!quant::passesScales(node) || node.input()->constant())
      return std::nullopt;
    const std::optional<Scaled> x = absorbConstant(node, Scaled::plain(node.input()));
    if (!x)
      return std::nullopt;
    if (x->varyingAxes().size() > 1) {
      const std::optional<quant::UnequalParts> parts = quant::findUnequalParts(*node.output());
      return parts && matters(node.output())
                 ? std::optional(withUnitsAlong(parts->axis, *x, builder))
                 : std::nullopt;
    }
    const auto [least, most] = std::ranges::minmax(x->offsets.data<float>(), {}, fabsf);
    const bool isUnequal =
        x->spread() > kLeastSpread ||
        std::abs(most) > kLeastSpread * (std::abs(least) + storedRange(*x->stored)->magnitude());
    return isUnequal && matters(node.output()) ? x : std::nullopt;
  }

  std::optional<Scaled> startAtKernels(const Node &node, Builder &builder) const {
    Value *result = node.output();
    if (!quant::weightShapeOf(node) || !result->quantization ||
        !(settings_.uses(Optimization::Equalize) ? matters(result) : quant::leadsToOutput(*result)))
      return std::nullopt;
    const std::vector<double> sizes =
        quant::kernelSizes(node, storedRange(*node.input())->magnitude());
    const int64_t axis = node.as<dlac::ConvOp>() ? 1 : result->rank() - 1;
    const double largest = std::ranges::max(sizes), magnitude = storedRange(*result)->magnitude();
    // The weights only suggest a size, so without a measurement it gets a margin.
    std::vector<double> shares;
    for (const double size : sizes)
      shares.push_back(2 * size / largest);
    for (const AxisExtremes &along :
         result->measured ? result->measured->axes : std::vector<AxisExtremes>())
      for (size_t k = 0; along.axis == axis && k < sizes.size(); ++k)
        shares[k] = std::max(shares[k] / 2, std::max(-along.least[k], along.most[k]) / magnitude);
    std::vector<float> scales;
    for (const double share : shares)
      scales.push_back(std::min(powerAbove(share), 1.0F));
    if (std::ranges::min(scales) * kLeastSpread >= 1)
      return std::nullopt;

    SmallVector<Value *> operands(node.inputs().begin(), node.inputs().end());
    operands[1] = scaledWeightsOf(builder, node,
                                  [&](float &x, int64_t kernel, int64_t) { x /= scales[kernel]; });
    if (node.input(2)) {
      Tensor bias = operands[2]->constant()->clone();
      for (auto [number, scale] : llvm::zip(bias.mutableData<float>(), scales))
        number /= scale;
      operands[2] = builder.constant(bias);
    }
    Scaled y = Scaled::plain(withRange(builder.add(node.op(), operands), {-magnitude, magnitude}));
    y.scales = alongAxis(*result, axis, scales).compacted();
    return y;
  }

  /// Says whether the layer now reads the stored numbers.
  bool foldIntoWeights(Node &layer, const Scaled &x) {
    const std::optional<quant::WeightShape> shape = quant::weightShapeOf(layer);
    if (!shape || (!x.varyingAxes().empty() && x.varyingAxes() != Ints{shape->inputAxis}))
      return false;
    const auto *conv = layer.as<dlac::ConvOp>();
    const auto isZero = [](int64_t pad) { return pad == 0; };
    // Padding is 0 in the real numbers, not in the stored ones. And a layer cannot gain an operand.
    if (x.hasOffsets() &&
        (!layer.input(2) || (conv && !(llvm::all_of(conv->window.padsBegin, isZero) &&
                                       llvm::all_of(conv->window.padsEnd, isZero)))))
      return false;
    const ArrayRef<float> scales = x.scales.data<float>(), offsets = x.offsets.data<float>();
    const Tensor weights = *layer.input(1)->constant();
    Builder builder(layer);
    graph_.setOperand(layer, 0, x.stored);
    graph_.setOperand(layer, 1,
                      scaledWeightsOf(builder, layer, [&](float &number, int64_t, int64_t channel) {
                        number *= scales[channel % scales.size()];
                      }));
    if (x.hasOffsets()) {
      std::vector<double> shifts(shape->kernels);
      shape->forEach(weights.data<float>().data(),
                     [&](double weight, int64_t kernel, int64_t channel) {
                       shifts[kernel] += weight * offsets[channel % offsets.size()];
                     });
      Tensor bias = layer.input(2)->constant()->clone();
      for (auto [number, shift] : llvm::zip(bias.mutableData<float>(), shifts))
        number = float(number + shift);
      graph_.setOperand(layer, 2, graph_.addConstant(bias));
    }
    return true;
  }

  std::optional<Scaled> join(const Node &node, Builder &builder) {
    const int64_t axis = node.as<ConcatOp>()->axis;
    std::vector<Scaled> parts;
    std::vector<double> magnitudes;
    bool isScaled = false;
    for (Value *operand : node.inputs()) {
      const Scaled *x = find(operand);
      const Scaled &part = parts.emplace_back(x ? *x : Scaled::plain(operand));
      if (!canBeScaled(*operand) || !storedRange(*part.stored) || !part.hasPositiveScales())
        return std::nullopt;
      isScaled |= x != nullptr;
      magnitudes.push_back(storedRange(*part.stored)->magnitude());
    }
    const double largest = std::ranges::max(magnitudes);
    const auto isSmall = [&](const Value *operand) {
      // Rounding is then 2% of an ordinary number.
      constexpr double kFewestSteps = 14;
      const double step = node.output()->quantization->scale;
      if (operand->constant()) {
        const double size = storedRange(*operand)->magnitude();
        return size > 0 && size < 2 * kFewestSteps * step && quant::leadsToOutput(*node.output());
      }
      const Quantization &own = *operand->quantization;
      const Measurement *measured = operand->measured.get();
      return step > 2 * own.scale &&
             kFewestSteps * step > (measured && measured->rms ? *measured->rms : ordinarySize(own));
    };
    if (!isScaled && !(node.output()->quantization && llvm::any_of(node.inputs(), isSmall) &&
                       matters(node.output(), quant::keepsPartsApart)))
      return std::nullopt;

    Tensors scales, offsets;
    for (const auto &[part, magnitude] : llvm::zip(parts, magnitudes)) {
      const float share = powerAbove(magnitude / largest);
      scales.push_back(
          combined(part.scales, part.scales, [&](double x, double) { return x * share; }));
      offsets.push_back(part.offsets);
    }
    // Parts that are divided along another axis agree on their units, so that a port's list is
    // short.
    const auto isDividedElsewhere = [&](const Scaled &part) {
      return !part.varyingAxes().empty() && part.varyingAxes() != Ints{axis};
    };
    if (llvm::all_of(parts, isDividedElsewhere) &&
        llvm::all_of(scales, [&](const Tensor &part) { return part.size(axis) == 1; })) {
      Tensor common = scales.front();
      for (const Tensor &part : scales)
        common = combined(common, part, [](double a, double b) { return std::max(a, b); });
      const auto isNear = [&](const Tensor &part) {
        return rangeOf(combined(common, part, std::divides())).most <= kLeastSpread;
      };
      if (llvm::all_of(scales, isNear))
        scales.assign(scales.size(), common);
    }

    std::vector<Value *> operands;
    Interval whole;
    for (const auto &[part, units] : llvm::zip(parts, scales)) {
      const Tensor factors = combined(part.scales, units, std::divides());
      const Interval range = *storedRange(*part.stored) * rangeOf(factors);
      whole = hull(whole, range);
      if (part.stored->constant())
        operands.push_back(
            builder.constant(combined(*part.stored->constant(), factors, std::multiplies())
                                 .broadcast(part.stored->sizes())));
      else if (rangeOf(factors) == Interval{1, 1})
        operands.push_back(part.stored);
      else
        operands.push_back(withRange(
            builder.binary(BinaryFn::Mul, part.stored, builder.constant(factors)), range));
    }
    return Scaled{withRange(builder.add(node.op(), operands), whole), quant::moved(node, scales),
                  quant::moved(node, offsets)};
  }

  Graph &graph_;
  const ValueSet &coarse_;
  const int64_t sampleCount_;
  const Settings &settings_;
  llvm::DenseMap<const Value *, Scaled> scaled_;
  llvm::DenseMap<const Value *, Value *> reals_;
  /// For the stored numbers of an input, the parameters and the measurement of the real ones.
  llvm::DenseMap<const Value *,
                 std::pair<std::optional<Quantization>, std::shared_ptr<const Measurement>>>
      inputs_;
  ValueSet rejoined_;
};

} // namespace

ValueSet separateScales(Graph &graph, const ValueSet &coarse, int64_t sampleCount,
                        const Settings &settings) {
  return Separator(graph, coarse, sampleCount, settings).run();
}

} // namespace dlac::nvdla::backend
