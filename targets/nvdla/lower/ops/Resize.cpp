// Resize, one axis at a time. Which inputs an output takes, and how much of each, is read off the
// reference's result for a probe, so every coordinate mode and filter comes for free.
#include "ir/ops/Resize.h"

#include "kernels/Evaluator.h"
#include "targets/nvdla/legalize/int8/Int8Passes.h"
#include "targets/nvdla/lower/Rules.h"

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

/// Only shrinking an axis of thousands to a few comes near it.
constexpr int64_t kMostProbeElements = 1 << 24;
/// A sum of taps has four tensors of its size alive, so a large result is computed in bands.
constexpr int64_t kMostBandBytes = 48 << 20;
/// Beyond it, a resized ramp no longer shows where an output's inputs are.
constexpr double kMostCubicCoefficient = 4;

/// The probe's first axis, resized as this axis of the node is.
Tensor resized(const Node &node, int64_t axis, const Tensor &probe) {
  ResizeOp op = *node.as<ResizeOp>();
  op.shape = probe.type().shape;
  op.shape[0] = node.output()->dim(axis);
  if (!op.scales.empty()) {
    op.scales = {op.scales[axis]};
    op.scales.resize(probe.rank(), 1);
  }
  Graph graph;
  const Node &resize = graph.addNode(op, {graph.addInput("x", probe.type())});
  return evaluateNode(resize, {probe}, 1).front();
}

bool changesAxis(const Node &node, int64_t axis) {
  const std::vector<double> &scales = node.as<ResizeOp>()->scales;
  return node.input()->dim(axis) != node.output()->dim(axis) ||
         (!scales.empty() && scales[axis] != 1);
}

/// For each output, about where its inputs are.
Tensor centresOf(const Node &node, int64_t axis) {
  Tensor positions(ElementType::F32, {node.input()->size(axis)});
  for (int64_t i = 0; i < positions.elementCount(); ++i)
    positions.setNumber(i, double(i));
  return resized(node, axis, positions);
}

Operand takeNearest(Context &context, const Operand &x, const Node &node, int64_t axis) {
  return context.gather(x, axis, centresOf(node, axis).integers());
}

/// A run of inputs around an output's centre that holds all that it reads, even through an
/// antialiasing cubic filter.
int64_t reachOf(const Node &node, int64_t axis) {
  const int64_t inputs = node.input()->size(axis);
  return std::min(inputs, 8 * ceilDiv(inputs, std::max<int64_t>(node.output()->size(axis), 1)) + 8);
}

/// The sum over taps of a gathered input times a weight for each output.
Operand interpolate(Context &context, const Operand &x, const Node &node, int64_t axis) {
  const int64_t inputs = x.shape[axis], outputs = node.output()->size(axis);
  // Inputs that are a reach apart never meet in an output, so they share a column of the probe.
  const int64_t receptiveField = reachOf(node, axis);
  Tensor combs(ElementType::F32, {inputs, receptiveField});
  for (int64_t i = 0; i < inputs; ++i)
    combs.setNumber(i * receptiveField + i % receptiveField, 1);
  const Tensor matrix = resized(node, axis, combs), centres = centresOf(node, axis);
  const auto weightOf = [&](int64_t output, int64_t input) {
    return matrix.data<float>()[output * receptiveField + input % receptiveField];
  };

  std::vector<Span> used;
  int64_t taps = 1;
  for (int64_t o = 0; o < outputs; ++o) {
    // The centre is NaN where all of an output's inputs are excluded.
    const double centre = std::fmin(std::fmax(centres.numberAt(o), 0), double(inputs));
    int64_t first =
        std::clamp<int64_t>(std::llround(centre) - receptiveField / 2, 0, inputs - receptiveField);
    int64_t last = first + receptiveField - 1;
    while (first < last && weightOf(o, first) == 0)
      ++first;
    while (first < last && weightOf(o, last) == 0)
      --last;
    used.push_back({first, last + 1 - first});
    taps = std::max(taps, used.back().size);
  }

  const auto sumOfTaps = [&](Span band) {
    Ints weightShape(x.rank(), 1);
    weightShape[axis] = band.size;
    std::optional<Operand> sum;
    for (int64_t tap = 0; tap < taps; ++tap) {
      Ints indices;
      std::vector<float> weights;
      for (int64_t o = band.begin; o < band.end(); ++o) {
        indices.push_back(std::min(used[o].begin + tap, inputs - 1));
        weights.push_back(tap < used[o].size ? weightOf(o, indices.back()) : 0);
      }
      StepBuilder steps(context, context.gather(x, axis, indices));
      steps.apply(SdpStep::Kind::Mul, context.constant(Tensor::ofFloats(weightShape, weights)));
      sum = (sum ? steps.apply(SdpStep::Kind::Add, *sum) : steps).finish();
      // Weights that are positive and add up to 1 keep the sum within its input's range.
      if (const QuantParams &quantParams = x.view.feature->quantParams;
          node.as<ResizeOp>()->mode == ResizeMode::Linear)
        sum->view.feature->quantParams = {quantParams.scale, quantParams.zeroPoint,
                                          std::min(quantParams.source, QuantParams::Source::Range)};
    }
    return *sum;
  };
  const Layout layout = x.ownLayout();
  const int64_t bytesPerOutput = ceilDiv(
      context.network().hardware.featureBytes(layout.channels(), layout.height * layout.width),
      inputs);
  std::vector<Operand> bands;
  for (const Span band : evenSpans(outputs, std::max<int64_t>(kMostBandBytes / bytesPerOutput, 1)))
    bands.push_back(sumOfTaps(band));
  return context.concat(bands, axis);
}

Operand resizeAxes(Context &context, Operand x, const Node &node) {
  const auto along = node.as<ResizeOp>()->mode == ResizeMode::Nearest ? takeNearest : interpolate;
  // Columns first: they take the most copies, and there are still few rows.
  for (int64_t axis = x.rank() - 1; axis >= 0; --axis)
    if (changesAxis(node, axis))
      x = along(context, x, node, axis);
  return x;
}

Operand lowerResize(Context &context, const Node &node) {
  const Value *input = node.input();
  const Operand x = context.operand(input);
  if (context.isInt8() || input->constant() || !input->quantization ||
      context.precisionOf(input) != Precision::Int8)
    return resizeAxes(context, x, node);
  // Counted in its steps, an int8 operand is exact in fp16, and so are halves and quarters of it.
  // Fusion joins both factors with those of the conversions around them.
  const auto scaled = [&](const Operand &y, double factor) {
    return StepBuilder(context, y).apply(scaleInFp16(factor, context.network().hardware)).finish();
  };
  const double step = input->quantization->scale;
  return scaled(resizeAxes(context, scaled(x, 1 / step), node), step);
}

std::string coordinateViolation(const Node &node) {
  const ResizeOp &op = *node.as<ResizeOp>();
  const bool shiftsEveryAxis =
      op.coordinates == ResizeCoordinates::TfHalfPixelForNn &&
      (op.mode != ResizeMode::Nearest || op.rounding == NearestRounding::PreferCeil ||
       op.rounding == NearestRounding::Ceil);
  return shiftsEveryAxis || op.coordinates == ResizeCoordinates::TfCropAndResize
             ? text("its coordinates are ", spelling(op.coordinates))
             : "";
}

std::string filterViolation(const Node &node) {
  const ResizeOp &op = *node.as<ResizeOp>();
  return op.mode != ResizeMode::Cubic || std::abs(op.cubicCoefficient) <= kMostCubicCoefficient
             ? ""
             : text("its cubic coefficient is ", op.cubicCoefficient, "; the usual one is -0.75");
}

std::string sizeViolation(const Node &node) {
  for (int64_t axis = 0; axis < node.input()->rank(); ++axis)
    if (node.as<ResizeOp>()->mode != ResizeMode::Nearest && changesAxis(node, axis) &&
        node.input()->size(axis) * reachOf(node, axis) > kMostProbeElements)
      return text("it interpolates an axis of ", node.input()->size(axis), " to ",
                  node.output()->size(axis), "; do that in several steps");
  return {};
}

} // namespace

Rules resizeRules() {
  return {{ResizeOp::kName,
           lowerResize,
           {{"It neither crops nor shifts axes that keep their size.", coordinateViolation},
            {"A cubic coefficient is between -4 and 4.", filterViolation},
            {"The inputs of an interpolated axis, times the factor by which it shrinks, are under "
             "a million.",
             sizeViolation}}}};
}

} // namespace dlac::nvdla::backend
