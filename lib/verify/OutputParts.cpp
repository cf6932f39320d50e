#include "verify/OutputParts.h"

#include "ir/ops/Elementwise.h"
#include "ir/ops/Movement.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <cstring>
#include <map>

namespace dlac {
namespace {

/// Fewer elements than this may all be near zero by chance.
constexpr size_t kFewElements = 8;
/// Factors, and parts of few elements, are differently scaled only across a gap of this ratio.
constexpr double kScaleGap = 16;
/// An end to the recursion. Joins that lie further from the output count as one part.
constexpr int kMostSteps = 256;

/// The operand whose elements the node converts, scales or bounds in their places, or null.
const Value *operandInPlace(const Node &node) {
  if (node.as<ReshapeOp>() || node.as<CastOp>())
    return node.input();
  if (const auto *unary = node.as<UnaryOp>())
    return unary->fn == UnaryFn::Relu || unary->fn == UnaryFn::Clip ? node.input() : nullptr;
  if (!node.as<BinaryOp>() && !node.as<QuantizeOp>() && !node.as<DequantizeOp>())
    return nullptr;
  const auto isComputed = [](const Value *operand) { return operand && !operand->constant(); };
  if (llvm::count_if(node.inputs(), isComputed) != 1)
    return nullptr;
  const Value *operand = *llvm::find_if(node.inputs(), isComputed);
  return operand->shape() == node.output()->shape() ? operand : nullptr;
}

/// Moves elements to new parts where the node's constant factors have a gap in size.
Tensor splitByFactors(const Node &node, Tensor labels, std::vector<OutputPart> &parts) {
  const auto *binary = node.as<BinaryOp>();
  if (!binary || (binary->fn != BinaryFn::Mul && binary->fn != BinaryFn::Div))
    return labels;
  const Tensor &factors = *(node.input(0)->constant() ? node.input(0) : node.input(1))->constant();
  std::vector<double> magnitudes, gapEnds;
  for (int64_t index = 0; index < factors.elementCount(); ++index)
    if (const double factor = factors.numberAt(index); std::isnormal(factor))
      magnitudes.push_back(std::abs(factor));
  llvm::sort(magnitudes);
  for (size_t i = 1; i < magnitudes.size(); ++i)
    if (magnitudes[i] > kScaleGap * magnitudes[i - 1])
      gapEnds.push_back(magnitudes[i]);
  if (gapEnds.empty())
    return labels;

  const Ints strides = rowMajorStrides(labels.sizes()),
             ownStrides = rowMajorStrides(factors.sizes());
  std::map<std::pair<int32_t, ptrdiff_t>, int32_t> newLabels;
  for (int64_t element = 0; element < labels.elementCount(); ++element) {
    int64_t index = 0;
    for (int64_t axis = 0; axis < labels.rank(); ++axis)
      index += element / strides[axis] % factors.size(axis) * ownStrides[axis];
    const double factor = factors.numberAt(index);
    int32_t &label = labels.mutableData<int32_t>()[element];
    const auto [entry, isNew] = newLabels.try_emplace(
        {label, llvm::upper_bound(gapEnds, std::abs(factor)) - gapEnds.begin()},
        int32_t(parts.size()));
    if (isNew)
      parts.push_back({text("the part with factors like ", factor)});
    label = entry->second;
  }
  return labels;
}

bool isPadded(const Value *value) {
  const PadOp *pad = value->producer() ? value->producer()->as<PadOp>() : nullptr;
  return pad && pad->mode == PadMode::Constant && value->producer()->input()->type().isStatic();
}

/// The Pads of which the node is the sum, a way to join tensors without a Concat. Else none.
std::vector<const Node *> summedPads(const Node &last) {
  std::vector<const Node *> pads;
  for (const Node *node = &last; node;) {
    const auto *binary = node->as<BinaryOp>();
    if (!binary || binary->fn != BinaryFn::Add)
      break;
    const Value *padded = node->input(0), *rest = node->input(1);
    if (!isPadded(padded))
      std::swap(padded, rest);
    if (!isPadded(padded) || padded->shape() != rest->shape())
      break;
    pads.push_back(padded->producer());
    if (isPadded(rest)) {
      pads.push_back(rest->producer());
      return pads;
    }
    node = rest->producer();
  }
  return {};
}

/// Moves the elements that come from the Pad's operand to a new part.
void labelPadded(const Node &pad, Tensor &labels, std::vector<OutputPart> &parts) {
  const Ints sizes = pad.input()->sizes(), ownStrides = rowMajorStrides(sizes),
             strides = rowMajorStrides(labels.sizes());
  const Shape &begin = pad.as<PadOp>()->begin;
  for (int64_t index = 0; index < product(sizes); ++index) {
    int64_t element = 0;
    for (size_t axis = 0; axis < sizes.size(); ++axis)
      element += (begin[axis].most() + index / ownStrides[axis] % sizes[axis]) * strides[axis];
    labels.mutableData<int32_t>()[element] = int32_t(parts.size());
  }
  const std::string &name = pad.input()->name;
  parts.push_back({name.empty() ? text("part ", parts.size()) : text("part ", quoted(name))});
}

/// For each element of the value, the position in `parts` of the part that it comes from.
Tensor labelElements(const Value &value, std::vector<OutputPart> &parts, int steps = 0) {
  const Ints sizes = value.sizes();
  const Node *node = value.producer();
  if (node && steps < kMostSteps && llvm::all_of(node->inputs(), [](const Value *operand) {
        return !operand || operand->type().isStatic();
      })) {
    if (const auto *transpose = node->as<TransposeOp>())
      return labelElements(*node->input(), parts, steps + 1).transposed(transpose->permutation);
    if (const Value *operand = operandInPlace(*node))
      return splitByFactors(*node, labelElements(*operand, parts, steps + 1).reshaped(sizes),
                            parts);
    if (const auto *concat = node->as<ConcatOp>(); concat && product(sizes) > 0) {
      Tensor labels(ElementType::I32, sizes);
      const int64_t rows = product(ArrayRef<int64_t>(sizes).take_front(concat->axis));
      int64_t start = 0;
      for (const Value *operand : node->inputs()) {
        const size_t first = parts.size();
        const Tensor own = labelElements(*operand, parts, steps + 1);
        if (parts.size() == first + 1 && !operand->name.empty())
          parts.back().name = text("part ", quoted(operand->name));
        const int64_t length = own.elementCount() / rows;
        for (int64_t row = 0; row < rows; ++row)
          llvm::copy(own.data<int32_t>().slice(row * length, length),
                     labels.mutableData<int32_t>().data() + row * (product(sizes) / rows) + start);
        start += length;
      }
      return labels;
    }
  }
  parts.push_back({text("part ", parts.size())});
  Tensor labels = Tensor::filled({ElementType::I32, value.shape()}, double(parts.size() - 1));
  if (node)
    for (const Node *pad : summedPads(*node))
      labelPadded(*pad, labels, parts);
  return labels;
}

/// Joins each part of few elements to the next larger part, unless a gap in scale lies between.
std::vector<OutputPart> withoutChanceParts(std::vector<OutputPart> parts, const Tensor &expected) {
  std::vector<std::pair<double, OutputPart *>> byScale;
  for (OutputPart &part : parts)
    if (!part.elements.empty())
      byScale.emplace_back(rootMeanSquare(part.of(expected)), &part);
  llvm::stable_sort(byScale, llvm::less_first());
  for (size_t i = 0; i + 1 < byScale.size(); ++i) {
    const auto &[scale, part] = byScale[i];
    const auto &[nextScale, next] = byScale[i + 1];
    if (part->elements.size() < kFewElements && (scale == 0 || nextScale <= kScaleGap * scale))
      llvm::append_range(next->elements, std::exchange(part->elements, {}));
  }
  llvm::erase_if(parts, [](const OutputPart &part) { return part.elements.empty(); });
  return parts;
}

} // namespace

bool hasFewElements(const Tensor &tensor) {
  return tensor.elementCount() < int64_t(kFewElements);
}

double rootMeanSquare(const Tensor &tensor, double centre) {
  double squares = 0;
  for (int64_t index = 0; index < tensor.elementCount(); ++index)
    if (const double distance = tensor.numberAt(index) - centre; std::isfinite(distance))
      squares += distance * distance;
  return squares > 0 ? std::sqrt(squares / double(tensor.elementCount())) : 0;
}

Tensor OutputPart::of(const Tensor &whole) const {
  const Tensor from = whole.unpacked();
  Tensor part(from.element(), {int64_t(elements.size())});
  const int64_t size = elementBytes(whole.element());
  for (size_t i = 0; i < elements.size(); ++i)
    std::memcpy(&part.mutableBytes()[i * size], &from.bytes()[elements[i] * size], size);
  return part.packedAs(whole.element());
}

std::vector<OutputPart> joinedParts(const Value &output, const Tensor &expected) {
  if (output.shape() != expected.type().shape)
    return {};
  std::vector<OutputPart> parts;
  const Tensor labels = labelElements(output, parts);
  if (parts.size() < 2)
    return {};
  for (int64_t element = 0; element < labels.elementCount(); ++element)
    parts[labels.data<int32_t>()[element]].elements.push_back(element);
  return withoutChanceParts(std::move(parts), expected);
}

std::vector<OutputPart> splitParts(ArrayRef<int64_t> sizes, int64_t axis,
                                   ArrayRef<int64_t> splits) {
  const auto rank = int64_t(sizes.size());
  if (axis < -rank || axis >= rank)
    refuse("an output of rank ", rank, " has no axis ", axis);
  axis = (axis + rank) % rank;
  std::vector<OutputPart> parts;
  for (size_t i = 0; i <= splits.size(); ++i) {
    const int64_t begin = i > 0 ? splits[i - 1] : 0,
                  end = i < splits.size() ? splits[i] : sizes[axis];
    if (begin >= end)
      refuse("the cuts ", joined(splits), " must rise from 1 to at most ", sizes[axis] - 1);
    parts.push_back({text("part ", begin, "..", end - 1, " of axis ", axis)});
  }
  const int64_t stride = product(sizes.drop_front(axis + 1)), count = product(sizes);
  for (int64_t element = 0; element < count; ++element)
    parts[llvm::upper_bound(splits, element / stride % sizes[axis]) - splits.begin()]
        .elements.push_back(element);
  return parts;
}

} // namespace dlac
