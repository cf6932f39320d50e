// A function's table, a sum of tensors or a mean serves one scale. Where calibration shows parts of
// unequal size in such a result on its way to an output, f(x) becomes Concat(f(x1), f(x2)): each
// part is computed at scales of its own, and the Concat then keeps their units.
#include "analysis/Measurement.h"
#include "analysis/NodeKinds.h"
#include "ir/Builder.h"
#include "ir/ops/Elementwise.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Window.h"
#include "kernels/Evaluator.h"
#include "passes/Match.h"
#include "quant/Parts.h"
#include "targets/nvdla/legalize/int8/Int8Passes.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

/// Each part takes its own layers.
constexpr size_t kMostParts = 8;
/// How far back from the result the parts are computed apart.
constexpr int kMostDepth = 6;

/// Whether the units of parts could start at the node, or pass it, as it is.
bool keepsUnits(const Node &node) {
  if (!quant::passesScales(node))
    return quant::weightShapeOf(node).has_value();
  if (node.as<BinaryOp>()) {
    const Tensor &constant = *node.input(1)->constant();
    return llvm::count(constant.sizes(), 1) + 1 >= constant.rank() &&
           !llvm::is_contained(constant.asFloats().data<float>(), 0);
  }
  return !node.as<PoolOp>() || quant::onlySelects(node);
}

/// Whether a layer has a kernel of its own for each index of this axis of its result.
bool countsKernels(const Node &node, int64_t axis) {
  if (!hasConstantWeights(node))
    return false;
  if (const auto *conv = node.as<dlac::ConvOp>())
    return conv->groups == 1 && axis == 1;
  if (const auto *conv = node.as<ConvTransposeOp>())
    return conv->groups == 1 && axis == 1;
  return node.input(1)->rank() == 2 && axis == node.output()->rank() - 1;
}

/// Whether each index of the result's axis comes from the same index of the operands.
bool worksByIndex(const Node &node, int64_t axis) {
  const bool reduces = node.as<ReduceOp>() || (node.as<PoolOp>() && axis == 1);
  return node.as<UnaryOp>() || node.as<BinaryOp>() ||
         (reduces && node.outputs().size() == 1 && node.input()->rank() == node.output()->rank() &&
          node.input()->dim(axis) == node.output()->dim(axis));
}

const AxisExtremes *extremesAlong(const Value &value, int64_t axis) {
  if (!value.measured)
    return nullptr;
  const auto found = llvm::find_if(value.measured->axes,
                                   [&](const AxisExtremes &along) { return along.axis == axis; });
  return found == value.measured->axes.end() ? nullptr : &*found;
}

bool canComputeParts(const Value &value, int64_t axis) {
  const Node *node = value.producer();
  return node && value.quantization && extremesAlong(value, axis) &&
         (countsKernels(*node, axis) || worksByIndex(*node, axis));
}

/// Builds one run of indices of a result, and of what that is computed from.
class PartBuilder {
public:
  PartBuilder(Node &before, int64_t axis, int64_t start, int64_t size)
      : builder_(before), axis_(axis), start_(start), size_(size) {}

  Value *partOf(Value *whole, int depth = 0) {
    if (whole->size(axis_) == 1)
      return whole;
    if (whole->constant())
      return sliced(*whole, axis_);
    if (Value *known = parts_.lookup(whole))
      return known;
    Value *part = whole->producedBy<PadOp>() ? paddedPart(*whole) : joinedOperand(*whole);
    if (!part) {
      part = depth < kMostDepth && canComputeParts(*whole, axis_)
                 ? compute(*whole->producer(), depth)
                 : builder_.slice(whole, axis_, start_, size_);
      describe(*part, *whole);
    }
    return parts_[whole] = part;
  }

private:
  /// The operand or the padding, if the part is just that.
  Value *paddedPart(const Value &whole) {
    const Node &node = *whole.producer();
    const PadOp &pad = *node.as<PadOp>();
    const std::optional<double> filler = node.input(1) ? uniformValue(node.input(1)) : 0;
    if (pad.mode != PadMode::Constant || !filler || whole.element() != ElementType::F32)
      return nullptr;
    const int64_t begin = pad.begin[axis_].value(), size = node.input()->size(axis_);
    if (start_ + size_ <= begin || start_ >= begin + size) {
      TensorType type = whole.type();
      type.shape[axis_] = size_;
      return builder_.constant(Tensor::filled(std::move(type), *filler));
    }
    for (int64_t axis = 0; axis < whole.rank(); ++axis)
      if (axis != axis_ && (pad.begin[axis] != 0 || pad.end[axis] != 0))
        return nullptr;
    return start_ == begin && size_ == size ? node.input() : nullptr;
  }

  Value *joinedOperand(const Value &whole) const {
    const auto *concat = whole.producedBy<ConcatOp>();
    if (!concat || concat->axis != axis_)
      return nullptr;
    int64_t start = 0;
    for (Value *operand : whole.producer()->inputs()) {
      if (start == start_ && operand->size(axis_) == size_ && !operand->constant())
        return operand;
      start += operand->size(axis_);
    }
    return nullptr;
  }

  Value *compute(const Node &node, int depth) {
    SmallVector<Value *> operands(node.inputs().begin(), node.inputs().end());
    if (countsKernels(node, axis_)) {
      operands[1] = sliced(*operands[1], kernelAxisOf(node));
      if (node.input(2))
        operands[2] = sliced(*operands[2], 0);
    } else {
      for (Value *&operand : operands)
        operand = partOf(operand, depth + 1);
    }
    Node &part = builder_.addNode(node.op(), operands);
    part.origin = node.origin;
    return part.output();
  }

  Value *sliced(const Value &constant, int64_t axis) {
    Graph graph;
    const Node &slice = *Builder(graph)
                             .slice(graph.addInput("x", constant.type()), axis, start_, size_)
                             ->producer();
    if (constant.quantized())
      return builder_.graph().addQuantized(quant::moved(slice, *constant.quantized()));
    return builder_.constant(evaluateNode(slice, *constant.constant(), 1).front());
  }

  void describe(Value &part, const Value &whole) const {
    part.quantization = whole.quantization;
    if (!whole.measured)
      return;
    Measurement measured = *whole.measured;
    measured.axes.clear();
    if (const AxisExtremes *along = extremesAlong(whole, axis_)) {
      const AxisExtremes &own = measured.axes.emplace_back(
          AxisExtremes{axis_, ArrayRef(along->least).slice(start_, size_).vec(),
                       ArrayRef(along->most).slice(start_, size_).vec()});
      measured.extremes = {std::ranges::min(own.least), std::ranges::max(own.most)};
      measured.rms.reset();
      if (whole.quantization && !whole.producedBy<FakeQuantizeOp>())
        part.quantization = quant::quantParamsFor(measured.extremes);
    }
    part.measured = std::make_shared<Measurement>(std::move(measured));
  }

  Builder builder_;
  const int64_t axis_, start_, size_;
  llvm::DenseMap<const Value *, Value *> parts_;
};

bool split(Graph &graph, Node &node) {
  Value *whole = node.output();
  const std::optional<quant::UnequalParts> found = quant::findUnequalParts(*whole);
  if (!found || found->starts.size() > kMostParts || keepsUnits(node) ||
      !canComputeParts(*whole, found->axis) || !quant::leadsToOutput(*whole))
    return false;
  std::vector<Value *> parts;
  for (size_t index = 0; index < found->starts.size(); ++index) {
    const int64_t start = found->starts[index];
    const int64_t end =
        index + 1 < found->starts.size() ? found->starts[index + 1] : whole->size(found->axis);
    parts.push_back(PartBuilder(node, found->axis, start, end - start).partOf(whole));
  }
  Value *joined = Builder(node).concat(parts, found->axis);
  joined->quantization = whole->quantization;
  joined->measured = whole->measured;
  const std::string name = whole->name;
  graph.replaceUses(whole, joined);
  whole->name.clear();
  joined->name = name;
  // A part may have parts of its own.
  for (Value *part : parts)
    split(graph, *part->producer());
  return true;
}

} // namespace

void splitUnequalParts(Graph &graph, quant::StatisticsByValue &statistics) {
  std::vector<Node *> nodes;
  for (Node &node : graph.nodes())
    nodes.push_back(&node);
  bool changed = false;
  for (Node *node : llvm::reverse(nodes))
    changed |= split(graph, *node);
  if (!changed)
    return;
  graph.eraseDeadCode();
  quant::StatisticsByValue kept;
  for (const auto &[value, key] : quant::keyedActivations(graph))
    if (const auto found = statistics.find(value); found != statistics.end())
      kept[value] = std::move(found->second);
  statistics = std::move(kept);
}

} // namespace dlac::nvdla::backend
