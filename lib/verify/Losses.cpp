#include "verify/Losses.h"

#include "analysis/NodeKinds.h"
#include "ir/ops/Elementwise.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Window.h"
#include "support/Half.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

#include <cmath>

namespace dlac {
namespace {

/// A layer whose error shrinks to this share of the output's on the way there did no harm.
constexpr double kHarmlessShare = 0.1;
/// Without a layer that adds this share of the output's error, none stands out.
constexpr double kOutstandingShare = 0.25;
/// A tensor vanishes in fp16 if more than this share of its elements is tiny.
constexpr double kMostTinyShare = 0.05;
/// Terms that are this many times their sum have cancelled.
constexpr double kCancellation = 3;

std::string nameOf(const Value &value) {
  if (value.isGraphInput())
    return text("input ", quoted(value.name));
  return value.name.empty() ? text("a result of ", value.producer()->describe())
                            : quoted(value.name);
}

bool decides(const Node &node) {
  if (const auto *unary = node.as<UnaryOp>())
    return llvm::is_contained(std::array{UnaryFn::Floor, UnaryFn::Ceil, UnaryFn::Round,
                                         UnaryFn::Sign, UnaryFn::ThresholdedRelu},
                              unary->fn);
  return node.input() && isFloat(node.input()->element()) &&
         llvm::any_of(node.outputs(),
                      [](const Value *value) { return !isFloat(value->element()); });
}

bool isLutFunction(const Node &node) {
  if (const auto *unary = node.as<UnaryOp>())
    return !llvm::is_contained(
        std::array{UnaryFn::Abs, UnaryFn::Neg, UnaryFn::Relu, UnaryFn::Clip, UnaryFn::LeakyRelu},
        unary->fn);
  const auto *binary = node.as<BinaryOp>();
  return node.as<LrnOp>() || (binary && binary->fn == BinaryFn::Pow);
}

bool sums(const Node &node) {
  if (const auto *binary = node.as<BinaryOp>())
    return binary->fn == BinaryFn::Add || binary->fn == BinaryFn::Sub;
  return sumsProducts(node) || node.as<ReduceOp>() || node.as<PoolOp>() || node.as<LayerNormOp>();
}

} // namespace

std::optional<std::pair<double, double>> Losses::findSaturation(const Tensor &got,
                                                                const Tensor &expected) {
  const Tensor ours = got.asFloats(), right = expected.asFloats();
  float least = INFINITY, most = -INFINITY;
  for (const float number : ours.data<float>()) {
    least = std::min(least, number);
    most = std::max(most, number);
  }
  double all = 0, clipped = 0;
  std::pair<double, double> worst;
  for (const auto &[kept, wanted] : llvm::zip(ours.data<float>(), right.data<float>())) {
    const double off = std::abs(double(wanted) - kept);
    if (!std::isfinite(off))
      continue;
    all += off * off;
    if (least < most && ((kept == most && wanted > most) || (kept == least && wanted < least))) {
      clipped += off * off;
      if (off > std::abs(worst.first - worst.second))
        worst = {wanted, kept};
    }
  }
  return clipped > all / 2 ? std::optional(worst) : std::nullopt;
}

void Losses::observe(const Value &value, const Tensor &tensor) {
  const auto isKnown = [&](const Value *operand) { return magnitudes_.count(operand); };
  if (value.producer() && llvm::none_of(value.producer()->inputs(), isKnown))
    return;
  Magnitudes &seen = magnitudes_[&value];
  if (!isFloat(tensor.element()) || tensor.elementCount() == 0)
    return;
  const Tensor floats = tensor.asFloats();
  double squares = 0;
  for (const double number : floats.data<float>())
    if (std::isfinite(number)) {
      squares += number * number;
      seen.tinyShare += number != 0 && std::abs(number) < kHalfLeastNormal;
      seen.largest = std::max(seen.largest, std::abs(number));
    } else {
      seen.isFinite = false;
    }
  seen.tinyShare /= double(tensor.elementCount());
  seen.typical = std::sqrt(squares / double(tensor.elementCount()));
}

std::vector<const Value *> Losses::valuesWithin(const Value &result) const {
  llvm::SetVector<const Value *> values;
  values.insert(&result);
  for (size_t i = 0; i < values.size(); ++i)
    if (const Node *node = values[i]->producer(); node && (i == 0 || !layers_.count(values[i])))
      for (const Value *operand : node->inputs())
        if (magnitudes_.count(operand))
          values.insert(operand);
  return values.takeVector();
}

std::string Losses::rangeFault(ArrayRef<const Value *> values, const LayerLoss &layer) const {
  // Operands first, since what they hold is the cause of what follows.
  for (const Value *value : llvm::reverse(values))
    if (!magnitudes_.lookup(value).isFinite)
      return text(nameOf(*value), " holds NaN or an infinity, which ",
                  layer.isInt8 ? "int8 cannot hold" : "spreads or is lost on the device");
  if (const auto &clipped = layer.saturation; clipped && values.front()->isGraphInput())
    return text(nameOf(*values.front()), " does not fit its port: it holds ", clipped->first,
                ", which is cut to ", clipped->second);
  if (const auto &clipped = layer.saturation; clipped && layer.isInt8)
    return text("its int8 range saturates: ", clipped->first, " is cut to ", clipped->second);
  if (layer.isInt8)
    return {};
  for (const Value *value : llvm::reverse(values))
    if (const double largest = magnitudes_.lookup(value).largest; largest > kHalfMax)
      return text(nameOf(*value), " reaches ", largest,
                  value->isGraphInput() ? ", which does not fit its fp16 port"
                                        : ", which overflows fp16");
  for (const Value *value : llvm::reverse(values))
    if (magnitudes_.lookup(value).tinyShare > kMostTinyShare)
      return text(nameOf(*value), " holds many numbers below ", kHalfLeastNormal,
                  ", which vanish in fp16");
  return {};
}

std::string Losses::causeOf(const Value &result, const LayerLoss &layer, bool standsOut) const {
  const std::vector<const Value *> values = valuesWithin(result);
  if (!standsOut && !layer.isOutsideOwnBound)
    return "it does not stand out, and the rounding of many layers adds up";
  if (std::string fault = computesInF32_ ? "" : rangeFault(values, layer); !fault.empty())
    return fault;
  const auto find = [&](bool (*holds)(const Node &)) -> const Node * {
    for (const Value *value : values)
      if (value->producer() && (value == &result || !layers_.count(value)) &&
          holds(*value->producer()))
        return value->producer();
    return nullptr;
  };
  const bool isOwn = layer.ownError > layer.totalError / 2 || layer.isOutsideOwnBound;
  if (layer.isInt8 && isOwn)
    return "the steps of int8 are too coarse for its numbers, and small ones vanish";
  if (const Node *node = find(decides))
    return text(node->describe(), " decides otherwise on rounded numbers");
  if (const Node *node = find(isLutFunction); node && isOwn && !computesInF32_) {
    const Magnitudes operand = magnitudes_.lookup(node->input());
    return text("the operand of ", node->describe(), " is about ", operand.typical, " and reaches ",
                operand.largest, ", outside the domain in which its lookup table is accurate");
  }
  if (const Node *node = find(sums)) {
    const Magnitudes terms = magnitudes_.lookup(node->input()), sum = magnitudes_.lookup(&result);
    // As in Winograd's transforms.
    if (isOwn && !computesInF32_ && std::max(terms.largest, sum.largest) > kHalfMax / 4)
      return "its numbers are near the end of fp16's range, and their sums overflow";
    if (!isOwn || terms.typical > kCancellation * sum.typical)
      return "its terms cancel, and what is left is mostly their rounding";
  }
  if (!isOwn)
    return "it magnifies the rounding of its operands";
  return text("on its own operands it is off by ", layer.ownError);
}

Loss Losses::greatest(const Value &output, double outputError) const {
  // An error of 1 has lost everything already.
  outputError = std::min(outputError, 1.0);
  const auto totalAt = [&](const Value *value, double otherwise) {
    if (value == &output)
      return outputError;
    const auto layer = layers_.find(value);
    return layer == layers_.end() ? otherwise : std::min(layer->second.totalError, 1.0);
  };
  std::vector<const Value *> values(reference_.inputs().begin(), reference_.inputs().end());
  for (const Node &node : reference_.nodes())
    llvm::append_range(values, node.outputs());
  const auto operandsOf = [](const Value *value) {
    return value->producer() ? value->producer()->inputs() : ArrayRef<Value *>();
  };

  // The error of a value's operands, and the least error on its worst path to the output.
  llvm::DenseMap<const Value *, double> inherited, surviving{{&output, outputError}};
  for (const Value *value : values)
    for (const Value *operand : operandsOf(value)) {
      const double error = totalAt(operand, inherited.lookup(operand));
      inherited[value] = std::max(inherited.lookup(value), error);
    }
  for (const Value *value : llvm::reverse(values))
    if (surviving.count(value))
      for (const Value *operand : operandsOf(value)) {
        const double error = std::min(surviving.lookup(value), totalAt(operand, 1));
        surviving[operand] = std::max(surviving.lookup(operand), error);
      }

  const Value *blamed = &output;
  std::pair<bool, double> worst{false, 0};
  for (const Value *value : values) {
    if ((!layers_.count(value) && value != &output) || !surviving.count(value) ||
        surviving.lookup(value) < kHarmlessShare * outputError)
      continue;
    const LayerLoss layer = layers_.lookup(value);
    const std::pair<bool, double> loss{
        layer.isOutsideOwnBound,
        std::max(std::min(layer.ownError, 1.0), totalAt(value, 0) - inherited.lookup(value))};
    if (loss > worst) {
      worst = loss;
      blamed = value;
    }
  }
  if (blamed->constant())
    return {"a constant", outputError, false, "the program holds it at a lower precision"};
  LayerLoss layer = layers_.lookup(blamed);
  if (layer.name.empty())
    layer.name = blamed->isGraphInput() ? "input" : blamed->producer()->describe();
  // An output's error may be that of a part, which its layer's own figures hide.
  if (blamed == &output && layer.totalError < outputError / 2 &&
      inherited.lookup(blamed) < outputError / 2)
    layer.ownError = layer.totalError = worst.second;
  return {layer.name, worst.second, worst.first,
          causeOf(*blamed, layer, worst.second >= kOutstandingShare * outputError)};
}

} // namespace dlac
