#include "frontend/onnx/sizes/Choices.h"

#include "frontend/onnx/graph/Body.h"
#include "frontend/onnx/sizes/DataSizes.h"

namespace dlac::importer {
namespace {

constexpr size_t kMostChoices = 128;

struct Choice {
  int64_t key;
  Tensor contents;
};

class Chooser {
public:
  Chooser(size_t index, RuleFunction rule) : index_(index), rule_(rule) {}

  /// The keys rise, and `key` is one of them wherever the input is valid.
  Results run(NodeImport &n, Value *key, std::vector<Choice> choices) const {
    Resolver &resolver = n.scope().resolver();
    resolver.expectDataSizes(n.input(index_));
    if (choices.empty() || choices.size() > kMostChoices)
      refuse("input ", index_, " is not known until run time, and may have ", choices.size(),
             " values, where 1 to ", kMostChoices, " can be compiled; store it in the model",
             resolver.adviseConstants(n.input(index_)));
    choices = usable(n, choices);
    Shape keys;
    for (const Choice &choice : choices)
      keys.push_back(choice.key);
    Value *isValid = n.reduce(ReduceKind::Max, n.equal(key, n.sizeVector(keys)), {0});
    Items operands = n.items();
    Value *&guarded = choices.size() > 1 ? key : operands[0].parts[0].value;
    guarded = n.checked(guarded, isValid,
                        text("input ", index_, " does not fit the shape of its input or result"));
    for (const auto &[name, attribute] : n.attributes())
      n.ignoreAttrs(name);
    return choose(n, n.scope(), operands, key, choices);
  }

private:
  static Items captureAll(Body &body, Items operands) {
    for (Item &item : operands)
      for (TypedValue &part : item.parts)
        part.value = body.capture(part.value);
    return operands;
  }

  Items apply(NodeImport &n, Scope &scope, Items operands, const Choice &choice) const {
    operands[index_] =
        TypedValue{scope.resolver().graph().addConstant(choice.contents), ElementType::I64};
    NodeImport fixed(scope, n.node(), n.opset(), std::move(operands), n.attributes());
    return fixed.finish(rule_(fixed));
  }

  /// Those that the rule takes. If their results have little in common, just the declared ones.
  std::vector<Choice> usable(NodeImport &n, ArrayRef<Choice> choices) const {
    std::vector<Choice> taken, declared;
    std::string reason;
    Ints room;
    for (const Choice &choice : choices) {
      try {
        Body trial(n);
        const Items results = apply(n, trial.scope(), captureAll(trial, n.items()), choice);
        const Shape &shape = results[0].tensor().value->shape();
        room.resize(shape.size(), 1);
        bool isDeclared = true;
        for (size_t axis = 0; axis < shape.size(); ++axis) {
          room[axis] = std::max(room[axis], shape[axis].most());
          const std::optional<int64_t> size = declaredSize(n, int64_t(axis));
          isDeclared &= !size || (shape[axis].least() <= *size && *size <= shape[axis].most());
        }
        taken.push_back(choice);
        if (isDeclared)
          declared.push_back(choice);
      } catch (const Error &error) {
        reason = error.what();
      }
    }
    if (taken.empty())
      refuse(reason);
    double elements = 1;
    for (const int64_t size : room)
      elements *= double(size);
    return !declared.empty() && isWasteful(elements, n.input()->type().elementCount()) ? declared
                                                                                       : taken;
  }

  /// A search tree of branches.
  Items choose(NodeImport &n, Scope &scope, const Items &operands, Value *key,
               ArrayRef<Choice> choices) const {
    if (choices.size() == 1)
      return apply(n, scope, operands, choices[0]);
    NodeImport here(scope, n.node(), n.opset(), operands, n.attributes());
    const size_t half = choices.size() / 2;
    return addBranches(here, here.less(key, choices[half].key), [&](Body &body, bool isBelow) {
      const Items inner = captureAll(body, operands);
      return choose(n, body.scope(), inner, body.capture(key),
                    isBelow ? choices.take_front(half) : choices.drop_front(half));
    });
  }

  size_t index_;
  RuleFunction rule_;
};

} // namespace

Value *matchAxes(NodeImport &n, Value *axes, int64_t rank, bool mayRepeat) {
  if (!isInteger(axes->element()))
    refuse("its axes are ", axes->type(), ", but must be integers");
  n.scope().resolver().expectDataSizes(axes);
  axes = n.cast(n.flatten(axes), ElementType::I64);
  Value *matches = n.equal(n.iota(rank, 0, 2), n.choose(n.less(axes, 0), n.plus(axes, rank), axes));
  Value *named = mayRepeat ? matches : n.reduce(ReduceKind::Max, matches, {1});
  Value *count = n.reduce(ReduceKind::Sum, n.cast(named, ElementType::I64), {0, 1});
  return n.checked(matches, n.equal(count, axes->dim(0)),
                   text("an axis is ", mayRepeat ? "" : "given twice, or is ",
                        "out of range for a tensor of rank ", rank));
}

Results forEachSetOfAxes(NodeImport &n, size_t index, int64_t rank, RuleFunction rule,
                         bool mayRepeat) {
  Value *axes = n.input(index);
  const int64_t count = axes->type().elementCount().value();
  normalizeAxes({}, rank);
  // A set's key has one bit for each axis.
  std::vector<Choice> choices;
  for (int64_t key = 0; key < int64_t(1) << rank; ++key) {
    Ints named = axesBetween(0, rank);
    llvm::erase_if(named, [&](int64_t axis) { return (key >> axis & 1) == 0; });
    const auto size = int64_t(named.size());
    if (size == count || (mayRepeat && size > 0 && size < count))
      choices.push_back({key, Tensor::ofInts({size}, named)});
  }
  Value *bits = n.apply(BinaryFn::Pow, 2, n.iota(rank, 0, 2));
  Value *isNamed = n.reduce(ReduceKind::Max, matchAxes(n, axes, rank, mayRepeat), {1});
  Value *key = n.reduce(ReduceKind::Sum, n.choose(isNamed, bits, 0), {0});
  return Chooser(index, rule).run(n, n.reshape(key, {}), std::move(choices));
}

} // namespace dlac::importer
