// Which channels must share a factor, and which tensors an order. Relu(f x) is f Relu(x), and the
// terms of a sum have one unit, so a factor reaches from the layers that make a channel to all that
// read it.
#include "analysis/NodeKinds.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Window.h"
#include "quant/Parts.h"
#include "targets/nvdla/legalize/Tabulation.h"
#include "targets/nvdla/legalize/int8/Int8Passes.h"
#include "targets/nvdla/legalize/int8/channels/Channels.h"

#include <llvm/ADT/STLExtras.h>

#include <numeric>

namespace dlac::nvdla::backend {
namespace {

bool takesTable(const Node *node) {
  return !isDirect(*node) ||
         (node->as<BinaryOp>() && !node->input(0)->constant() && !node->input(1)->constant());
}

/// Whether scaling all its operands by one positive factor scales the result by it. A Clip from 0
/// up passes too: a magnified channel stays within the tensor's range, so the Clip takes nothing
/// from it that int8 would have kept.
bool isHomogeneous(const Node &node, int64_t axis) {
  using enum BinaryFn;
  if (const std::optional<Interval> bounds = quant::clampOf(node))
    return bounds->least == 0;
  if (const auto *unary = node.as<UnaryOp>())
    return llvm::is_contained(ArrayRef{UnaryFn::LeakyRelu, UnaryFn::Abs, UnaryFn::Neg}, unary->fn);
  // A constant that all channels share has no place for their factors.
  if (const auto *binary = node.as<BinaryOp>())
    return llvm::is_contained(ArrayRef{Add, Sub, Max, Min}, binary->fn) &&
           llvm::none_of(node.inputs(), [&](const Value *operand) {
             return operand->constant() && operand->size(axis) == 1;
           });
  if (const auto *reduce = node.as<ReduceOp>())
    return reduce->kind != ReduceKind::Product;
  return !node.as<PadOp>() || !node.input(1);
}

class Tier {
public:
  Tier(ChannelPlan &plan, const Settings &settings) : plan_(plan), settings_(settings) {}

  void findActivation(Node &last) {
    const std::vector<Chain> chains = chainsEndingIn(last);
    if (chains.empty() || plan_.roles.count(&last))
      return;
    const Chain &chain = chains.back();
    const Node *layer = chain.root->producer();
    const auto isInside = [&](const Node *user) { return llvm::is_contained(chain.nodes, user); };
    const auto staysFloat = [&](const Node *node) { return isChosenForFp16(*node, settings_); };
    if (!layer || !quant::weightShapeOf(*layer) || !layer->input(1)->soleUser() ||
        llvm::none_of(chain.nodes, takesTable) || chain.root->isGraphOutput() ||
        !llvm::all_of(chain.root->users(), isInside) || staysFloat(layer) ||
        llvm::any_of(chain.nodes, staysFloat))
      return;
    // Near an output, a small part of the result may get units of its own, and needs all digits.
    if (quant::leadsToOutput(*last.output(), quant::keepsPartsApart))
      return;
    const Channels *x = plan_.find(chain.root), *y = plan_.find(last.output());
    if (!x || !y || x->axis != y->axis || !x->hasSpread() || !y->hasSpread())
      return;
    for (const Node *node : chain.nodes)
      plan_.roles[node] = ChannelRole::Tabulated;
    plan_.activations.push_back({chain, layer->output(), last.output()});
    plan_.orderTies.join(x->firstId, y->firstId);
  }

  void visit(const Node &node) {
    if (plan_.roles.count(&node))
      return;
    const ChannelRole role = plan_.roles[&node] = tie(node);
    if (role == ChannelRole::Fixed)
      for (const Value *value : llvm::concat<Value *const>(node.inputs(), node.outputs()))
        fix(value);
  }

  void fix(const Value *value) {
    fixOrder(value);
    fixFactors(value);
  }

  void fixFactors(const Value *value) {
    if (const Channels *channels = plan_.find(value))
      for (unsigned index = 0; index < channels->count; ++index)
        plan_.factorTies.join(ChannelPlan::kFixed, channels->firstId + index);
  }

private:
  void fixOrder(const Value *value) {
    if (const Channels *channels = plan_.find(value))
      plan_.orderTies.join(ChannelPlan::kFixed, channels->firstId);
  }

  /// The part lies in the whole from `start` on.
  void tieFactors(const Channels &part, const Channels &whole, int64_t start = 0) {
    for (unsigned index = 0; index < part.count; ++index)
      plan_.factorTies.join(part.firstId + index, whole.firstId + start + index);
  }

  /// The operand's channels, if each becomes the result's of the same index.
  const Channels *aligned(const Node &node, const Value *operand) {
    const Channels *x = plan_.find(operand);
    return x && quant::axisAfter(node, *operand, x->axis) == plan_.find(node.output())->axis
               ? x
               : nullptr;
  }

  ChannelRole tie(const Node &node) {
    if (node.outputs().size() != 1 || !plan_.find(node.output()) ||
        isChosenForFp16(node, settings_))
      return ChannelRole::Fixed;
    const Channels &y = *plan_.find(node.output());
    if (const std::optional<quant::WeightShape> shape = quant::weightShapeOf(node))
      return tieLayer(node, *shape, y);
    if (const auto *norm = node.as<LayerNormOp>())
      return tieNorm(node, *norm, y);
    const auto *concat = node.as<ConcatOp>();
    if ((concat && concat->axis == y.axis) ||
        (node.as<SliceOp>() && node.input()->dim(y.axis) != Dim(y.count)))
      return tieParts(node, y);
    if (applies(node, BinaryFn::Mul) || applies(node, BinaryFn::Div) ||
        applies(node, BinaryFn::PRelu))
      return tieProduct(node, y);
    if (!llvm::all_of(node.inputs(), [&](const Value *operand) {
          return !operand || operand->constant() || aligned(node, operand);
        }))
      return ChannelRole::Fixed;
    for (const Value *operand : node.inputs())
      if (const Channels *x = plan_.find(operand)) {
        plan_.orderTies.join(x->firstId, y.firstId);
        tieFactors(*x, y);
      }
    if (!isHomogeneous(node, y.axis))
      fixFactors(node.output());
    return ChannelRole::Passes;
  }

  ChannelRole tieLayer(const Node &node, const quant::WeightShape &shape, const Channels &y) {
    // Layers that share weights, like the steps of a loop, would each need their own.
    if (y.axis != (node.as<dlac::ConvOp>() ? 1 : node.output()->rank() - 1) ||
        !node.input(1)->soleUser())
      return ChannelRole::Fixed;
    const Channels *x = plan_.find(node.input());
    if (shape.groups == shape.kernels && shape.groups > 1 && shape.groupChannels == 1 && x) {
      plan_.orderTies.join(x->firstId, y.firstId);
    } else if (shape.groups > 1) {
      fixOrder(node.input());
      fixOrder(node.output());
    }
    return ChannelRole::Layer;
  }

  ChannelRole tieNorm(const Node &node, const LayerNormOp &norm, const Channels &y) {
    const Channels *x = plan_.find(node.input());
    if (norm.axis != y.axis || y.axis + 1 != node.output()->rank() || (x && x->axis != y.axis) ||
        (x && !x->statistics) || !node.input(1) || !node.input(1)->constant() ||
        (node.input(2) && !node.input(2)->constant()))
      return ChannelRole::Fixed;
    fixOrder(node.input());
    fixOrder(node.output());
    return ChannelRole::Normalizes;
  }

  /// A concatenation or a slice along the channels.
  ChannelRole tieParts(const Node &node, const Channels &y) {
    const auto *slice = node.as<SliceOp>();
    if ((slice && slice->steps[y.axis] != 1) ||
        !llvm::all_of(node.inputs(), [&](const Value *operand) {
          return plan_.find(operand) && plan_.find(operand)->axis == y.axis;
        }))
      return ChannelRole::Fixed;
    int64_t start = 0;
    for (const Value *operand : node.inputs()) {
      const Channels &x = *plan_.find(operand);
      if (slice)
        tieFactors(y, x, slice->starts[y.axis].value());
      else
        tieFactors(x, y, std::exchange(start, start + x.count));
      fixOrder(operand);
    }
    fixOrder(node.output());
    return ChannelRole::Passes;
  }

  /// The factors go with one operand. The other is a constant, a slope or a gate.
  ChannelRole tieProduct(const Node &node, const Channels &y) {
    const bool isSwapped =
        applies(node, BinaryFn::Mul) && node.input(0)->type() != node.output()->type();
    const Value *other = node.input(isSwapped ? 0 : 1);
    const Channels *x = aligned(node, node.input(isSwapped ? 1 : 0)), *gate = aligned(node, other);
    if (!x || (!gate && !other->constant() && other->dim(y.axis) != Dim(1)))
      return ChannelRole::Fixed;
    plan_.orderTies.join(x->firstId, y.firstId);
    if (other->constant() && applies(node, BinaryFn::Mul) && other->size(y.axis) > 1)
      return ChannelRole::Scales;
    tieFactors(*x, y);
    fixFactors(other);
    if (gate)
      plan_.orderTies.join(gate->firstId, y.firstId);
    else
      fixOrder(other);
    return ChannelRole::Passes;
  }

  ChannelPlan &plan_;
  const Settings &settings_;
};

/// A range alone says nothing of the room that a channel has.
bool mustKeepUnits(const Value &value, const Channels &channels) {
  return (value.measured && (value.measured->heldNan || value.measured->heldInfinity)) ||
         (channels.statistics && !channels.isMeasured() && isRoundedAnew(value));
}

} // namespace

Channels *ChannelPlan::find(const Value *value) {
  const auto found = tensors.find(value);
  return found == tensors.end() ? nullptr : &found->second;
}

bool Channels::isScaled() const {
  return !offsets.empty() || llvm::any_of(factors, [](double factor) { return factor != 1; });
}

bool isRoundedAnew(const Value &value) {
  return !(value.soleUser() && quant::clampOf(*value.soleUser())) &&
         !(value.producer() && quant::onlySelects(*value.producer()));
}

ChannelPlan tieChannels(Graph &graph, const quant::StatisticsByValue &statistics,
                        const Settings &settings) {
  ChannelPlan plan;
  const quant::ChannelAxes axes = quant::findChannelAxes(graph);
  unsigned nextId = ChannelPlan::kFixed + 1;
  for (const auto &[value, key] : quant::keyedActivations(graph)) {
    constexpr int64_t kMostChannels = 1 << 16;
    if (!axes.count(value) || value->element() != ElementType::F32 || !value->type().isStatic() ||
        product(value->sizes()) == 0 || value->size(axes.lookup(value)) > kMostChannels)
      continue;
    Channels &channels =
        plan.tensors[value] = {axes.lookup(value), value->size(axes.lookup(value))};
    channels.firstId = std::exchange(nextId, nextId + channels.count);
    if (const auto found = statistics.find(value); found != statistics.end())
      channels.statistics = found->second;
    channels.factors.assign(channels.count, 1);
    channels.order.resize(channels.count);
    std::iota(channels.order.begin(), channels.order.end(), 0);
  }
  plan.factorTies.grow(nextId);
  plan.orderTies.grow(nextId);

  Tier tier(plan, settings);
  for (Node &node : llvm::reverse(graph.nodes()))
    tier.findActivation(node);
  for (const Node &node : graph.nodes())
    tier.visit(node);
  for (const auto &[value, channels] : plan.tensors)
    if (value->isGraphInput() || value->isGraphOutput())
      tier.fix(value);
    else if (mustKeepUnits(*value, channels))
      tier.fixFactors(value);
  return plan;
}

} // namespace dlac::nvdla::backend
