#include "frontend/tflite/rules/Rules.h"

#include "frontend/tflite/format/CustomOptions.h"

namespace dlac::importer::tflite {
namespace {

const std::map<StringRef, const Rule *> &rulesByType() {
  static const auto rules = [] {
    std::map<StringRef, const Rule *> all;
    for (const ArrayRef<Rule> family :
         {activationRules(), arithmeticRules(), controlRules(), conversionRules(),
          convolutionRules(), detectionRules(), indexingRules(), lstmRules(), normalizationRules(),
          productRules(), recurrentRules(), reductionRules(), resizeRules(), shapeRules(),
          signalRules(), sliceRules()})
      for (const Rule &rule : family)
        all.emplace(rule.type, &rule);
    return all;
  }();
  return rules;
}

Results askPlugIns(OperatorImport &n) {
  const auto &plugIn = n.scope().session().options.customOp;
  if (!plugIn)
    refuse(describeUnknown(n.op()));
  ForeignNode foreign{.domain = "tflite",
                      .opType = n.op().type,
                      .name = n.origin().name,
                      .outputCount = n.op().outputs.size(),
                      .attributes = customAttributes(n.op().customOptions)};
  const Values operands(
      llvm::make_filter_range(n.operands(), [](Value *operand) { return operand; }));
  for (const Value *operand : operands)
    foreign.inputs.push_back(operand->type());
  const std::optional<CustomOp> op = plugIn(foreign);
  if (!op)
    refuse(describeUnknown(n.op()));
  const ArrayRef<Value *> results = n.addNode(*op, operands).outputs();
  return Values(results.begin(), results.end());
}

} // namespace

bool hasRule(const Operator &op) {
  // Only the names of builtins are all capitals.
  return rulesByType().contains(op.type) && op.isCustom == llvm::any_of(op.type, islower);
}

const Rule &ruleFor(const Operator &op) {
  static constexpr Rule kForeign{"", "", askPlugIns, RuleKind::Any};
  return hasRule(op) ? *rulesByType().at(op.type) : kForeign;
}

std::string describeUnknown(const Operator &op) {
  if (!op.isCustom)
    return "this operator is not supported; dlac ops lists those that are";
  if (op.type == "ethos-u" || op.type == "edgetpu-custom-op")
    return "the model has been compiled for another accelerator; give it as it was before that";
  if (op.type.starts_with("Flex"))
    return "TensorFlow's own operators are not supported; convert the model with TFLITE_BUILTINS "
           "alone";
  return "this custom operator is not supported; give it a kernel with a plug-in, in the domain "
         "'tflite'";
}

std::vector<SourceOperator> listRules() {
  std::vector<SourceOperator> operators;
  for (const auto &[type, rule] : rulesByType())
    operators.push_back({type.str(), "", rule->coreOps});
  return operators;
}

} // namespace dlac::importer::tflite
