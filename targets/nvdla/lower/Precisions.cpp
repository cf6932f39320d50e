#include "targets/nvdla/lower/Precisions.h"

#include "analysis/Measurement.h"
#include "analysis/NodeKinds.h"
#include "ir/ops/Elementwise.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Resize.h"
#include "quant/Layers.h"
#include "support/Half.h"
#include "targets/nvdla/legalize/Ports.h"
#include "targets/nvdla/legalize/int8/Int8Passes.h"
#include "targets/nvdla/legalize/int8/Patterns.h"
#include "targets/nvdla/lower/ops/Lookup.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;

std::string rangeViolationInInt8(const Value &value) {
  if (holdsIndices(value))
    return "int8 cannot hold the indices of a lookup";
  if (hasRange(value))
    return {};
  const std::string name = value.name.empty() ? "a tensor" : quoted(value.name);
  if (!value.measured)
    return name + " has no range for int8 (a table from dlac calibrate would give it one)";
  if (value.measured->heldNan || value.measured->heldInfinity)
    return name + " held NaN or an infinity in calibration, which int8 cannot";
  return text(name, " spans ", value.measured->extremes.least, " to ",
              value.measured->extremes.most,
              ", and 255 steps of that are too coarse for what the model needs of it");
}

/// An interpolation takes a pass and a rounding for each tap.
std::string resizeViolation(const Node &node) {
  const auto *resize = node.as<ResizeOp>();
  if (!resize || resize->mode == ResizeMode::Nearest)
    return {};
  if (quant::isRoundedNext(*node.output()) || !node.output()->quantization)
    return "int8 would round it after each tap, and the model does so once";
  bool shrinks = false;
  for (int64_t axis = 0; axis < node.input()->rank(); ++axis)
    shrinks |= node.output()->size(axis) < node.input()->size(axis);
  return resize->mode == ResizeMode::Cubic || (resize->antialias && shrinks)
             ? "int8 would round it after each tap, and it has more than two along an axis"
             : "";
}

bool dividesByTensor(const Node &node) {
  return applies(node, BinaryFn::Div) && !node.input(1)->constant() && chainsEndingIn(node).empty();
}

std::string divisionViolation(const Node &node, const Hardware &hardware) {
  if (!node.as<LayerNormOp>() && !laterQuantParams(*node.output()))
    return "its result has no range for int8 (a table from dlac calibrate would give it one)";
  const auto isComputed = [](const Value *operand) { return operand && !operand->constant(); };
  if (node.as<LayerNormOp>() && llvm::any_of(node.inputs().drop_front(), isComputed))
    return "in int8 its scale and bias must be constant";
  return integerDivisionViolation(hardware);
}

/// Why int8 cannot compute the node, or empty.
std::string integerViolation(const Node &node, const Hardware &hardware) {
  if (isPortScale(node))
    return {};
  SmallVector<const Value *> values(node.inputs().begin(), node.inputs().end());
  values.push_back(node.output());
  for (const Value *value : values)
    if (std::string violation = value ? rangeViolationInInt8(*value) : ""; !violation.empty())
      return violation;
  if (std::string violation = resizeViolation(node); !violation.empty())
    return violation;
  const auto *binary = node.as<BinaryOp>();
  if (node.as<LayerNormOp>() || dividesByTensor(node))
    if (std::string violation = divisionViolation(node, hardware); !violation.empty())
      return violation;
  // One stage brings the input to the other operand's unit, and the next one applies that.
  if (binary && !(hardware.config.hasSdpX1 && hardware.config.hasSdpX2) &&
      (binary->fn == BinaryFn::PRelu ||
       !(node.input(0)->constant() || node.input(1)->constant())) &&
      chainsEndingIn(node).empty())
    return "in int8 it needs both of the SDP's stages BS and BN (sdp_x1 and sdp_x2)";
  if (const auto *lrn = node.as<LrnOp>(); lrn && !fitsCdp(*lrn, node.input()->size(1), hardware))
    return "in int8 it needs the CDP, and a size of 3, 5, 7 or 9";
  return {};
}

/// Why fp16 cannot take over a tensor from int8 either, as far as calibration shows, or empty.
std::string halfViolation(const Value *value) {
  // Below this, even its largest numbers have fewer than eight bits.
  constexpr double kLeastMagnitude = 0x1p-16;
  const Measurement *measured = value ? value->measured.get() : nullptr;
  if (!measured)
    return {};
  const double magnitude = measured->extremes.magnitude();
  if (measured->heldNan || measured->heldInfinity)
    return "neither can fp16 on this hardware";
  return magnitude > kHalfMax || (magnitude > 0 && magnitude < kLeastMagnitude)
             ? text("a magnitude of ", magnitude, " is outside fp16's range")
         : measured->needsFp32 ? "fp16 has too few digits for it as well"
                               : "";
}

bool wantsFp16(const Node &node, const Settings &settings) {
  // In int8 a quotient is rounded twice, and only attention's scores get more than 8 bits.
  return settings.hardware.config.hasFp16 &&
         ((node.as<SoftmaxOp>() && !weighsProduct(node)) || isChosenForFp16(node, settings) ||
          dividesByTensor(node) || !integerViolation(node, settings.hardware).empty());
}

/// A value without a scale has no way from int8 to a node in fp16.
bool feedsFp16(const Value &value, const Settings &settings) {
  llvm::SmallSetVector<const Value *, 8> reached;
  reached.insert(&value);
  for (size_t next = 0; next < reached.size() && settings.hardware.config.hasFp16; ++next)
    if (const Value *x = reached[next]; !x->quantization && isFloat(x->element()))
      for (const Node *user : x->users()) {
        if (isPortScale(*user))
          continue;
        if (wantsFp16(*user, settings))
          return true;
        reached.insert(user->output());
      }
  return false;
}

Operand lowerQuantize(Context &context, const Node &node) {
  return StepBuilder(context, context.operand(node.input()))
      .apply(Kind::Mul, context.mapConstant(context.operand(node.input(1)),
                                            [](float scale) { return 1 / scale; }))
      .apply(Kind::Add, context.operand(node.input(2)))
      .finish();
}

Operand lowerDequantize(Context &context, const Node &node) {
  const Operand result =
      StepBuilder(context, context.operand(node.input()))
          .apply(Kind::Add, context.mapConstant(context.operand(node.input(2)),
                                                [](float zero) { return -zero; }))
          .apply(Kind::Mul, context.operand(node.input(1)))
          .finish();
  if (const Tensor &scale = *node.input(1)->constant(); scale.elementCount() == 1)
    result.view.feature->quantParams =
        quantParamsOf({node.input()->element(), float(scale.numberAt(0)),
                       int32_t(node.input(2)->constant()->integerAt(0))});
  return result;
}

QuantParams quantParamsOfValue(const Value &value) {
  const bool holdsIntegers = !isFloat(value.element());
  if (!holdsIntegers && !value.quantization)
    return {};
  QuantParams quantParams =
      quantParamsOf(holdsIntegers ? Quantization{value.element()} : *value.quantization);
  if (holdsIntegers || value.producedBy<FakeQuantizeOp>())
    quantParams.source = QuantParams::Source::Model;
  return quantParams;
}

/// Adds a layer from these lanes of the feature to a new one.
Feature &addPass(Context &context, Feature &from, int64_t lanes, Precision precision, Layer layer) {
  // To or from int8 the SDP moves whole atoms of int8, which are two of int16 each.
  const int64_t int8Atom = context.network().hardware.at(Precision::Int8).atomLanes();
  Feature &to = context.network().addFeature(
      precision == Precision::Int16 ? roundUp(lanes, int8Atom) : lanes, from.height, from.width);
  to.precision = precision;
  const Span moved{0, from.precision == Precision::Int8 ? roundUp(lanes, int8Atom) : lanes};
  layer.input = from.whole().channelSlice(moved);
  layer.output = to.whole().channelSlice(moved);
  context.add(std::move(layer));
  return to;
}

} // namespace

std::string outputViolationInInt8(const Value &result, const Hardware &hardware) {
  return hardware.config.hasFp16 || result.quantization || !isFloat(result.element()) ||
                 isPortScale(*result.producer())
             ? ""
             : "its result would go to the CPU with no range for int8";
}

const Value &roundedOnArrival(const Value &input, const Hardware &hardware) {
  const Node *user = input.soleUser();
  if (hardware.precision != Precision::Int8 || !user || !user->as<FakeQuantizeOp>())
    return input;
  return *user->output();
}

std::string portViolationInInt8(const Value &input, const Node &user, const Hardware &hardware) {
  const bool getsQuantParams = input.quantization || !isFloat(input.element()) ||
                               isPortScale(user) || user.as<FakeQuantizeOp>();
  return hardware.config.hasFp16 || getsQuantParams
             ? ""
             : "its operand comes from the CPU with no range for int8";
}

Rules quantizationRules(const Hardware &hardware) {
  if (hardware.precision != Precision::Int8)
    return {};
  const std::vector<Constraint> constraints{isConstant(1, "scale"), isConstant(2, "zero point"),
                                            storesBytes()};
  return {{DequantizeOp::kName, lowerDequantize, constraints},
          {QuantizeOp::kName, lowerQuantize, constraints}};
}

Constraint hasIntegerForm(const Hardware &hardware) {
  return {"Its tensors have ranges that 255 steps resolve. It is no LRN that the CDP cannot do, no "
          "norm with a computed scale, "
          "and no interpolation that is cubic, antialiased or rounded by the model.",
          [hardware](const Node &node) { return integerViolation(node, hardware); }};
}

Constraint hasIntegerOrHalfForm(const Hardware &hardware) {
  return {"In int8, fp16 holds the tensors of a node that int8 cannot compute.",
          [hardware](const Node &node) {
            SmallVector<const Value *> values(node.inputs().begin(), node.inputs().end());
            values.push_back(node.output());
            for (const Value *value : values)
              if (const std::string half = halfViolation(value); !half.empty())
                if (const std::string integer = integerViolation(node, hardware); !integer.empty())
                  return text(integer, "; ", half);
            return std::string();
          }};
}

Precision precisionFor(const Value &input, const Settings &settings) {
  // A quantised model's rounding of its input happens only by its arriving in int8.
  const auto keepsFloat = input.quantization ? isChosenForFp16 : wantsFp16;
  const bool staysFloat =
      !input.users().empty() &&
      llvm::all_of(input.users(), [&](const Node *user) { return keepsFloat(*user, settings); });
  return staysFloat ? Precision::Fp16 : settings.hardware.precision;
}

Precision precisionFor(const Node &node, const Context &context, const Settings &settings) {
  if (settings.hardware.precision != Precision::Int8 || wantsFp16(node, settings) ||
      feedsFp16(*node.output(), settings))
    return Precision::Fp16;
  // What only moves or clamps follows its operand, and so does what has no scale for int8.
  const bool follows = quant::onlySelects(node) || quant::clampOf(node) || node.as<CastOp>();
  const bool staysFloat = llvm::any_of(node.inputs(), [&](const Value *input) {
    return input && !input->constant() && context.precisionOf(input) == Precision::Fp16 &&
           (follows || (!input->quantization && isFloat(input->element())));
  });
  return staysFloat ? Precision::Fp16 : Precision::Int8;
}

void noteQuantParams(const Value &value, Feature &feature) {
  if (const QuantParams quantParams = quantParamsOfValue(value);
      quantParams && feature.precision == Precision::Int8)
    feature.quantParams = quantParams;
}

// The SDP converts between int8 and fp16 only by way of int16, and scales only in fp16.
View converted(Context &context, const Value &value, View view) {
  Feature *feature = view.feature;
  const int64_t lanes = feature->channels;
  if (feature->precision == Precision::Int8) {
    feature = &addPass(context, *feature, lanes, Precision::Int16, {.head = Conversion{}});
    feature = &addPass(context, *feature, lanes, Precision::Fp16, {.head = Conversion{}});
    // assignQuantParams() sets the factor, once the scale is settled.
    feature = &addPass(context, *feature, lanes, Precision::Fp16,
                       {.steps = {SdpStep::scalar(Kind::Mul, 1)}});
  } else {
    const QuantParams quantParams = quantParamsOfValue(value);
    // Around this number fp16 has only whole ones. So storing the sum is the one rounding, and it
    // takes ties to even as ONNX does, where the converter would take them away from 0.
    constexpr int32_t kRounder = 1536;
    SdpSteps steps = scaleInFp16(1 / quantParams.scale, context.network().hardware);
    steps.push_back(SdpStep::scalar(Kind::Add, kRounder));
    feature = &addPass(context, *feature, lanes, Precision::Fp16, {.steps = std::move(steps)});
    feature = &addPass(context, *feature, lanes, Precision::Int16, {.head = Conversion{}});
    feature = &addPass(context, *feature, lanes, Precision::Int8, {.head = Conversion{kRounder}});
    feature->quantParams = quantParams;
  }
  view.feature = feature;
  return view;
}

} // namespace dlac::nvdla::backend
