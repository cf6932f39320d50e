#include "frontend/tflite/graph/Scope.h"

#include "frontend/tflite/rules/Rules.h"

#include <llvm/ADT/DenseSet.h>

namespace dlac::importer::tflite {
namespace {

constexpr int64_t kMostOperators = 200'000;
constexpr int kMostNesting = 16;

/// Applies a rule that only moves elements to the real parts, and then to the imaginary ones.
Values moveParts(const Rule &rule, OperatorImport &n) {
  const Values whole = n.operands();
  std::array<Values, 2> parts;
  for (const int64_t part : {0, 1}) {
    for (size_t i = 0; i < whole.size(); ++i)
      if (whole[i] && n.info(i).isComplex())
        n.operands()[i] = n.pick(whole[i], whole[i]->rank() - 1, part);
    parts[part] = rule.apply(n).values;
  }
  for (auto [real, imaginary] : llvm::zip(parts[0], parts[1]))
    real = n.stack({real, imaginary}, real->rank());
  return parts[0];
}

/// Keeps float images in NCHW, where their names survive for `dlac verify` to find.
Values applyPointwise(const Rule &rule, OperatorImport &n) {
  const auto isFloatImage = [](const Value *x) {
    return x && x->element() == ElementType::F32 && x->rank() <= 4;
  };
  if (!llvm::all_of(n.operands(), isFloatImage) || llvm::none_of(n.operands(), channelsFirstSource))
    return rule.apply(n).values;
  for (Value *&operand : n.operands())
    operand = n.channelsFirst(n.raiseRank(operand, 4));
  return {n.channelsLast(rule.apply(n).values[0])};
}

Values applyRule(const Rule &rule, OperatorImport &n) {
  for (size_t i = 0; i < n.operands().size(); ++i) {
    if (!n.has(i) || !n.info(i).isComplex() || rule.kind == RuleKind::Any)
      continue;
    if (rule.kind != RuleKind::Moves)
      refuse("it is not supported on complex numbers; apply it to their REAL and IMAG parts");
    return moveParts(rule, n);
  }
  return rule.kind == RuleKind::Pointwise ? applyPointwise(rule, n) : rule.apply(n).values;
}

} // namespace

Dim Session::newSymbol(StringRef stem, int64_t most) {
  // The name of an input's dimension has a colon.
  return Dim::symbol(text(stem, "_", symbolCount++), 0, std::max<int64_t>(most, 1));
}

Scope::Scope(Session &session, const Subgraph &subgraph, Resolver &resolver, int depth)
    : session_(session), subgraph_(subgraph), resolver_(resolver), depth_(depth) {
  if (depth > kMostNesting)
    refuse("subgraphs are nested too deeply, or one calls itself: the limit is ", kMostNesting);
}

Value *Scope::valueOf(int64_t tensor) {
  if (Value *known = values_.lookup(tensor))
    return known;
  const TensorInfo &info = subgraph_.tensors[tensor];
  info.element();
  if (info.isVariable())
    refuse("the variable ", quoted(info.name),
           " keeps state inside control flow; make the state an operand of the WHILE or the IF");
  if (!info.isConstant())
    refuse("tensor ", quoted(info.name),
           " is no input, has no data, and no operator before computes it");
  if (!session_.constants.count(&info))
    session_.constants.insert({&info, session_.model.read(info)});
  return values_[tensor] =
             resolver_.graph().addConstant(session_.constants[&info], depth_ == 0 ? info.name : "");
}

void Scope::bindResult(int64_t tensor, Value *value) {
  const TensorInfo &info = subgraph_.tensors[tensor];
  if (value->element() != info.element() ||
      (info.isComplex() && (value->rank() == 0 || value->shape().back() != 2)))
    refuse("it gives ", value->type(), ", but the file declares ", quoted(info.name), " as ",
           schema::EnumNameElement(info.stored->element()));
  // Other subgraphs may repeat a name, and a name must find one tensor.
  if (depth_ == 0 && value->name.empty())
    value->name = info.name;
  if (Value *source = channelsFirstSource(value); depth_ == 0 && source && source->name.empty())
    source->name = text(info.name, " (NCHW)");
  bind(tensor, value);
}

void Scope::importOperator(const Operator &op, const Origin &origin) {
  const Rule &rule = ruleFor(op);
  OperatorImport n(*this, op, origin);
  for (const int64_t tensor : op.inputs) {
    const bool isHandle =
        rule.kind == RuleKind::Any && op.type.ends_with("_VARIABLE") && handles_.contains(tensor);
    Value *operand = tensor < 0 || isHandle ? nullptr : valueOf(tensor);
    const bool computes = rule.kind != RuleKind::Moves && rule.kind != RuleKind::Any;
    n.operands().push_back(operand && computes && isFloat(operand->element()) &&
                                   isStorageOnly(operand->element())
                               ? n.cast(operand, ElementType::F32)
                               : operand);
  }
  const Values results = applyRule(rule, n);
  if (results.size() < op.outputs.size())
    refuse("it has ", op.outputs.size(), " outputs, but gives ", results.size());
  for (auto [tensor, result] : llvm::zip(op.outputs, results)) {
    if (!result)
      continue;
    const ElementType declared = subgraph_.tensors[tensor].element();
    const bool narrows =
        result->element() == ElementType::F32 && isFloat(declared) && isStorageOnly(declared);
    bindResult(tensor, narrows ? n.cast(result, declared) : result);
  }
}

Values Scope::run(ArrayRef<Value *> arguments) {
  if (arguments.size() != subgraph_.inputs.size())
    refuse("its subgraph has ", subgraph_.inputs.size(), " inputs, but is given ",
           arguments.size());
  for (auto [tensor, argument] : llvm::zip(subgraph_.inputs, arguments))
    bindResult(tensor, argument);

  std::vector<std::string> problems;
  llvm::DenseSet<int64_t> failed;
  for (const Operator &op : subgraph_.operators) {
    if (++session_.operatorCount > kMostOperators)
      refuse("the model has too many operators: the limit is ", kMostOperators,
             ", with loops unrolled");
    const Origin origin{printable(op.type),
                        op.outputs.empty() ? "" : subgraph_.tensors[op.outputs[0]].name};
    try {
      if (llvm::none_of(op.inputs, [&](int64_t tensor) { return failed.contains(tensor); })) {
        importOperator(op, origin);
        continue;
      }
      if (!hasRule(op))
        refuse(describeUnknown(op));
    } catch (const Error &error) {
      problems.push_back(text(origin.opType, " ", quoted(origin.name), ": ", error.what()));
    }
    failed.insert(op.outputs.begin(), op.outputs.end());
    if (depth_ > 0)
      break;
  }
  if (problems.size() == 1)
    refuse(problems[0]);
  if (!problems.empty())
    refuse(problems.size(), " operators cannot be imported:\n  ", joined(problems, "\n  "));
  return Values(
      llvm::map_range(subgraph_.outputs, [&](int64_t tensor) { return valueOf(tensor); }));
}

Values Scope::call(int64_t subgraph, Resolver &resolver, ArrayRef<Value *> arguments) const {
  ++session_.operatorCount;
  return Scope(session_, session_.model.subgraph(subgraph), resolver, depth_ + 1).run(arguments);
}

} // namespace dlac::importer::tflite
