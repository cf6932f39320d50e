#include "targets/nvdla/legalize/int8/Masks.h"

#include "analysis/HalfRange.h"
#include "analysis/Measurement.h"
#include "analysis/NodeKinds.h"
#include "passes/Match.h"
#include "quant/Layers.h"
#include "support/Half.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

constexpr double kSwallowingMask = -1e8;

template <class SomeValue>
SomeValue &beforeMoves(SomeValue &value) {
  const Node *node = value.producer();
  return node && quant::onlySelects(*node) ? beforeMoves<SomeValue>(*node->input()) : value;
}

bool spans(const Value &value, Interval range) {
  const Measurement *measured = value.measured.get();
  return measured && !measured->heldNan && !measured->heldInfinity && measured->extremes == range;
}

/// The zeros and ones and what they are computed from, back to an input or a value with parameters.
std::optional<SmallVector<Value *>> flagsBehind(Value &flags) {
  SmallVector<Value *> values;
  for (Value *value = &flags; isFloat(value->element());) {
    const Node *node = values.emplace_back(value)->producer();
    const bool moves = node && (quant::onlySelects(*node) || node->as<CastOp>());
    if (!moves && !spans(*value, {0, 1}) && !spans(*value, {-1, 0}))
      return std::nullopt;
    if (!node)
      break;
    const bool isStep = node->as<BinaryOp>() && (node->input(0)->constant() != nullptr ||
                                                 node->input(1)->constant() != nullptr);
    if (!moves && !isStep)
      return value->quantization ? std::optional(values) : std::nullopt;
    value = node->input(node->input(0)->constant() ? 1 : 0);
  }
  return values;
}

/// The value and its moved copies. False if they reach anything but the sums.
bool collectMoved(Value &value, const llvm::DenseSet<const Node *> &sums,
                  SmallVector<Value *> &copies) {
  copies.push_back(&value);
  return !value.isGraphOutput() && llvm::all_of(value.users(), [&](const Node *user) {
    return sums.contains(user) ||
           (quant::onlySelects(*user) && collectMoved(*user->output(), sums, copies));
  });
}

/// Gives a multiple of zeros and ones another factor.
bool setDepth(Node &multiple, double depth) {
  const std::optional<double> factor =
      applies(multiple, BinaryFn::Mul) ? uniformValue(multiple.input(1)) : std::nullopt;
  const std::optional<SmallVector<Value *>> flags =
      factor ? flagsBehind(*multiple.input()) : std::nullopt;
  if (!flags)
    return false;
  for (Value *value : llvm::reverse(*flags))
    if (const Node *node = value->producer(); node && quant::onlySelects(*node))
      value->quantization = node->input()->quantization;
    else if (!value->quantization && value->measured)
      value->quantization = quant::quantParamsFor(value->measured->extremes);
  Tensor narrow = Tensor::filled(multiple.input(1)->type(), std::copysign(depth, *factor));
  multiple.graph().setOperand(multiple, 1, multiple.graph().addConstant(std::move(narrow)));
  return true;
}

Value *measuredAs(Value *value, Interval extremes) {
  value->measured = std::make_shared<Measurement>(Measurement{extremes});
  return value;
}

/// `x`, if the condition is `x == 0` for zeros and ones, which int8 cannot compute as it stands.
Value *comparedWithZero(const Value &condition) {
  const Node *equal = producerOf(&condition, BinaryFn::Equal);
  Value *x = equal && uniformValue(equal->input(1)) == 0 ? equal->input() : nullptr;
  return x && x->element() == ElementType::F32 && x->shape() == condition.shape() &&
                 spans(beforeMoves(*x), {0, 1})
             ? x
             : nullptr;
}

/// 0, except where the condition is `hidden`. `depth` is what it stands for there.
Value *maskOf(Builder &builder, Value *condition, bool hidden, double depth) {
  if (const Tensor *known = condition->constant()) {
    Tensor mask = known->asFloats().clone();
    for (float &number : mask.mutableData<float>())
      number = (number != 0) == hidden ? -kHalfMax : 0;
    return builder.constant(std::move(mask));
  }
  const auto scalar = [&](double number) { return builder.scalar(ElementType::F32, number); };
  Value *compared = comparedWithZero(*condition);
  Value *flags = compared ? measuredAs(builder.unary(UnaryFn::Sign, compared), {0, 1})
                          : builder.cast(condition, ElementType::F32);
  flags->quantization = Quantization{ElementType::U8};
  if (hidden == (compared != nullptr)) {
    flags = measuredAs(builder.binary(BinaryFn::Sub, scalar(1), flags), {0, 1});
    flags->quantization = Quantization{ElementType::U8};
  }
  return measuredAs(builder.binary(BinaryFn::Mul, flags, scalar(-kHalfMax)),
                    {std::max(depth, kSwallowingMask), 0});
}

} // namespace

Value *turnChoiceIntoMask(Node &node, Builder &builder) {
  const Value &result = *node.output();
  if (!node.as<SelectOp>() || !result.measured || result.element() != ElementType::F32 ||
      !mayClampMask(result, true))
    return nullptr;
  for (const size_t index : {1, 2}) {
    const double depth = uniformValue(node.input(index)).value_or(0);
    Value *kept = node.input(3 - index);
    if (!(depth <= kShallowestMask))
      continue;
    if (uniformValue(kept) == 0 && node.input()->shape() == result.shape())
      return maskOf(builder, node.input(), index == 1, depth);
    if (kept->measured && kept->measured->extremes.least > depth / 2)
      return builder.binary(BinaryFn::Add, kept,
                            maskOf(builder, node.input(), index == 1, kSwallowingMask));
  }
  return nullptr;
}

std::optional<size_t> maskIndexOf(const Node &node) {
  if (!applies(node, BinaryFn::Add))
    return std::nullopt;
  for (const size_t index : {0, 1})
    if (const Measurement *measured = beforeMoves(*node.input(index)).measured.get();
        measured && !measured->heldNan && measured->extremes.most == 0 &&
        measured->extremes.least <= kShallowestMask && !node.input(index)->constant() &&
        node.input(1 - index)->shape() == node.output()->shape())
      return index;
  return std::nullopt;
}

bool swallowsLogits(const Value &mask) {
  return beforeMoves(mask).measured->extremes.least <= kSwallowingMask;
}

bool narrowMask(Value &mask, double depth, const llvm::DenseSet<const Node *> &sums) {
  Value &source = beforeMoves(mask);
  SmallVector<Value *> copies;
  if (!collectMoved(source, sums, copies) ||
      (source.producer() && !setDepth(*source.producer(), depth)))
    return false;
  for (Value *copy : copies) {
    copy->quantization = quant::quantParamsFor({-depth, 0});
    // It is no longer the model's tensor of that name.
    if (copy->producer())
      copy->name.clear();
  }
  return true;
}

} // namespace dlac::nvdla::backend
