// Extremes alone do not tell scores beside boxes from channels that a ReLU nearly shuts, or from a
// picture's black border. So the sizes must fall into two groups, and some node must explain that.
#include "analysis/Measurement.h"
#include "ir/ops/Elementwise.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Resize.h"
#include "ir/ops/Window.h"
#include "passes/Match.h"
#include "quant/Parts.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

namespace dlac::quant {
namespace {

/// Between the two groups. Indices that are scattered over the axis need the wider one.
constexpr double kLeastGap = 8, kLeastScatteredGap = 32;
constexpr size_t kMostRuns = 8;
/// Against a gap by chance.
constexpr double kLeastOdds = 1e4;
/// One index in this many may be nearly dead in any feature map.
constexpr size_t kIndicesPerDead = 8;

bool isLayer(const Node &node) {
  return node.as<ConvOp>() || node.as<ConvTransposeOp>() || node.as<MatMulOp>();
}

/// Whether the same is computed at each index, so that only the data makes them differ.
bool countsPositions(const Value &value, int64_t axis) {
  const Node *node = value.producer();
  const int64_t last = value.rank() - 1;
  if (!node || node->as<ConvOp>() || node->as<ConvTransposeOp>() || node->as<PoolOp>() ||
      node->as<ResizeOp>())
    return axis > 1;
  if (node->as<MatMulOp>())
    return axis != last;
  if (const auto *transpose = node->as<TransposeOp>())
    return countsPositions(*node->input(), transpose->permutation[axis]);
  if (const auto *concat = node->as<ConcatOp>(); node->as<PadOp>() || concat)
    return (concat ? concat->axis != axis : node->input()->dim(axis) == value.dim(axis)) &&
           countsPositions(*node->input(), axis);
  if (node->as<ReshapeOp>()) {
    const int64_t before = axis == last ? node->input()->rank() - 1 : axis;
    return before >= 0 && before < node->input()->rank() &&
           (axis == last || node->input()->dim(before) == value.dim(axis)) &&
           countsPositions(*node->input(), before);
  }
  const Value *followed = nullptr;
  for (const Value *operand : node->inputs())
    if (operand && operand->rank() == value.rank() && operand->dim(axis) != 1) {
      if (operand->constant())
        return false;
      followed = followed ? followed : operand;
    }
  return followed && countsPositions(*followed, axis);
}

Ints startsOfRuns(ArrayRef<double> sizes, double smallSize) {
  Ints starts;
  std::optional<bool> isSmall;
  for (size_t index = 0; index < sizes.size(); ++index)
    if (sizes[index] > 0 && isSmall != (sizes[index] <= smallSize)) {
      starts.push_back(isSmall ? int64_t(index) : 0);
      isSmall = sizes[index] <= smallSize;
    }
  return starts;
}

std::optional<UnequalParts> groupsAlong(const Value &value, const AxisExtremes &along) {
  const bool varies = along.least != along.most;
  std::vector<double> sizes, live;
  for (const auto [least, most] : llvm::zip(along.least, along.most)) {
    const bool isDead = varies && most - least <= 1e-7 * value.measured->extremes.magnitude();
    if (sizes.emplace_back(isDead ? 0 : std::max(-least, most)) > 0)
      live.push_back(sizes.back());
  }
  llvm::sort(live);
  // Neighbours in a map are far from independent.
  const auto numbers = double(
      std::min<int64_t>(product(value.sizes()) / value.size(along.axis) * (varies ? 2 : 1), 4));
  for (size_t count = live.size(); count-- > 1 && count * kIndicesPerDead > live.size();) {
    const double gap = live[count] / live[count - 1];
    // Sizes may also fall off evenly, until half of the indices are within one step.
    const bool isSlope =
        numbers >= 4 && count == live.size() / 2 && live[count - 1] * UINT8_MAX < live.back();
    if (!isSlope && (gap < kLeastGap || std::pow(gap, double(count) * numbers) < kLeastOdds))
      continue;
    Ints starts = startsOfRuns(sizes, live[count - 1]);
    if (starts.size() <= kMostRuns || gap >= kLeastScatteredGap || isSlope)
      return UnequalParts{along.axis, std::move(starts), live[count - 1]};
  }
  return std::nullopt;
}

std::optional<UnequalParts> groupsOf(const Value &value) {
  if (!value.measured || !value.type().isStatic())
    return std::nullopt;
  // Scores are read against 1, and a class that calibration never saw may yet turn up.
  const Interval extremes = value.measured->extremes;
  if (extremes.least >= 0 && extremes.most <= 1 && value.producer() && !isLayer(*value.producer()))
    return std::nullopt;
  for (const AxisExtremes &along : value.measured->axes)
    if (std::optional<UnequalParts> parts = groupsAlong(value, along);
        parts && !countsPositions(value, along.axis))
      return parts;
  return std::nullopt;
}

bool makesParts(const Value &value) {
  const Node *node = value.producer();
  if (!node || isLayer(*node) || node->as<ConcatOp>() || node->as<SelectOp>())
    return groupsOf(value).has_value();
  if (const auto *unary = node->as<UnaryOp>())
    return (unary->fn == UnaryFn::Exp || unary->fn == UnaryFn::Reciprocal) && groupsOf(value);
  if (!node->as<BinaryOp>())
    return node->as<PadOp>() != nullptr;
  return llvm::any_of(node->inputs(), [](const Value *operand) {
    return operand->constant() && !uniformValue(operand);
  });
}

} // namespace

std::optional<UnequalParts> findUnequalParts(const Value &value) {
  std::optional<UnequalParts> parts = groupsOf(value);
  llvm::SmallSetVector<const Value *, 8> reached;
  reached.insert(&value);
  for (size_t next = 0; parts && next < reached.size(); ++next) {
    if (makesParts(*reached[next]))
      return parts;
    if (const Node *node = reached[next]->producer();
        node && !isLayer(*node) && (keepsPartsApart(*node) || node->as<FakeQuantizeOp>()))
      for (const Value *operand : node->inputs())
        if (operand && !operand->constant())
          reached.insert(operand);
  }
  return std::nullopt;
}

} // namespace dlac::quant
