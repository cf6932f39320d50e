// An input whose means dwarf its spread, such as a year or an air pressure, becomes
// `centred + offset`, and the port takes the offset off. A linear node f then gives
// f(centred) + f(offset), whose second term is a constant, until the offset has cancelled.
#include "analysis/HalfRange.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Resize.h"
#include "ir/ops/Window.h"
#include "kernels/Evaluator.h"
#include "targets/nvdla/legalize/Ports.h"
#include "targets/nvdla/legalize/fp16/Arithmetic.h"
#include "targets/nvdla/legalize/fp16/Fp16.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace dlac::nvdla::backend {
namespace {

struct Centred {
  Value *centred = nullptr;
  /// As large as the value.
  Tensor offset;
};

bool needsFp32(const Value &value) {
  return value.measured && value.measured->needsFp32;
}

/// The bits that centring along this axis saves, on average.
double bitsSaved(const AxisExtremes &along) {
  double bits = 0;
  for (const auto [least, most] : llvm::zip(along.least, along.most))
    if (most > least)
      bits += std::log2(Interval{least, most}.magnitude() / (double(most) - least) * 2);
  return bits / double(along.least.size());
}

/// Whether the node adds this operand to its result, rather than multiplying by it or indexing.
bool isTerm(const Node &node, size_t index) {
  return index == 0 || applies(node, BinaryFn::Add) || applies(node, BinaryFn::Sub) ||
         node.as<ConcatOp>() || node.as<PadOp>() || (hasConstantWeights(node) && index == 2);
}

bool isLinear(const Node &node) {
  const auto *reduce = node.as<ReduceOp>();
  const auto *pool = node.as<PoolOp>();
  const auto *resize = node.as<ResizeOp>();
  for (size_t index = 0; index < node.inputs().size(); ++index)
    if (const Value *operand = node.input(index);
        operand && (!operand->type().isStatic() || (!isTerm(node, index) && !operand->constant())))
      return false;
  return onlyMoves(node) || hasConstantWeights(node) ||
         (node.as<BinaryOp>() && node.as<BinaryOp>()->fn <= BinaryFn::Div) ||
         (reduce && (reduce->kind == ReduceKind::Sum || reduce->kind == ReduceKind::Mean)) ||
         (pool && pool->kind == PoolKind::Average) || (resize && resize->extrapolationValue == 0);
}

class Centrer {
public:
  explicit Centrer(Graph &graph) : graph_(graph) {}

  bool run() {
    std::vector<Node *> nodes;
    for (Node &node : graph_.nodes())
      nodes.push_back(&node);
    for (Value *input : graph_.inputs())
      if (needsFp32(*input) && input->element() == ElementType::F32 && !input->users().empty())
        centreInput(input, *nodes.front());
    for (Node *node : nodes)
      if (llvm::any_of(node->inputs(), [&](const Value *x) { return centred_.count(x); }) &&
          isLinear(*node))
        carryOffset(*node);
    graph_.eraseDeadCode();
    return !centred_.empty();
  }

private:
  Value *define(Builder &builder, const Value &old, const Centred &parts) {
    Value *real =
        builder.binary(BinaryFn::Add, parts.centred, builder.constant(parts.offset.compacted()));
    real->measured = old.measured;
    if (needsFp32(old))
      centred_[real] = parts;
    return real;
  }

  void centreInput(Value *input, Node &first) {
    // Taking the middle off data that starts at 0 saves one bit.
    constexpr double kLeastBits = 2;
    const std::vector<AxisExtremes> &axes = input->measured->axes;
    const auto best = std::ranges::max_element(axes, {}, bitsSaved);
    if (best == axes.end() || bitsSaved(*best) < kLeastBits)
      return;
    std::vector<float> middles;
    double receptiveField = 0;
    for (const auto [least, most] : llvm::zip(best->least, best->most)) {
      middles.push_back(std::midpoint(least, most));
      receptiveField = std::max(receptiveField, (double(most) - least) / 2);
    }
    const double scale = halfScaleFor(receptiveField);
    const Tensor offsets = alongAxis(*input, best->axis, middles);
    const SmallVector<Node *> users(input->users().begin(), input->users().end());
    Value *stored = scaleInput(graph_, input, alongAxis(*input, 0, {float(scale)}), offsets);
    stored->measured = std::make_shared<Measurement>(
        Measurement{{-receptiveField / scale, receptiveField / scale}});

    Builder builder(first);
    Value *real =
        define(builder, *input, {times(builder, stored, scale), offsets.broadcast(input->sizes())});
    real->producer()->origin = {"input", input->name};
    for (Node *user : users)
      graph_.setOperand(*user, llvm::find(user->inputs(), stored) - user->inputs().begin(), real);
  }

  void carryOffset(Node &node) {
    Builder builder(node);
    SmallVector<Value *> operands(node.inputs().begin(), node.inputs().end());
    Tensors offsets;
    for (Value *&operand : operands) {
      const bool isAdded = operand && isTerm(node, offsets.size());
      if (const auto parts = centred_.find(operand); parts != centred_.end()) {
        offsets.push_back(parts->second.offset);
        operand = parts->second.centred;
      } else if (operand && operand->constant()) {
        offsets.push_back(*operand->constant());
        operand = isAdded ? builder.constant(Tensor(operand->type())) : operand;
      } else {
        offsets.push_back(operand ? Tensor(operand->type()) : Tensor());
      }
    }
    const bool onlyShifts = node.as<BinaryOp>() && isTerm(node, 1) && node.input(1)->constant() &&
                            node.input()->type() == node.output()->type();
    const Centred parts{onlyShifts ? operands[0] : builder.add(node.op(), operands),
                        evaluateNode(node, offsets).front()};
    graph_.replaceUses(node.output(), define(builder, *node.output(), parts));
  }

  Graph &graph_;
  /// By the value that holds the real numbers, while those have too many digits for fp16.
  llvm::DenseMap<const Value *, Centred> centred_;
};

} // namespace

bool centreInputs(Graph &graph) {
  return Centrer(graph).run();
}

} // namespace dlac::nvdla::backend
