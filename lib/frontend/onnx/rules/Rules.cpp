#include "frontend/onnx/rules/Rules.h"

namespace dlac::importer {
namespace {

/// By domain and name.
using RuleTable = std::map<std::pair<StringRef, StringRef>, const Rule *>;

RuleTable collectRules() {
  RuleTable table;
  for (const ArrayRef<Rule> family :
       {attentionRules(),    constantRules(),    controlRules(),      randomRules(),
        einsumRules(),       elementwiseRules(), experimentalRules(), indexingRules(),
        lossRules(),         matrixRules(),      nGramRules(),        normalizationRules(),
        quantizationRules(), recurrentRules(),   reductionRules(),    resizeRules(),
        samplingRules(),     selectionRules(),   sequenceRules(),     shapeRules(),
        signalRules(),       sliceRules(),       windowRules(),       microsoftRules(),
        featureRules(),      linearModelRules(), treeRules()})
    for (const Rule &rule : family)
      table[rule.name.contains('.') ? rule.name.rsplit('.') : std::pair(StringRef(), rule.name)] =
          &rule;
  return table;
}

const RuleTable &rules() {
  static const RuleTable table = collectRules();
  return table;
}

} // namespace

const Rule *findRule(const OnnxNode &node) {
  const auto found = rules().find({node.domain, node.opType});
  return found == rules().end() ? nullptr : found->second;
}

Value *importAs(NodeImport &n, StringRef opType, ArrayRef<Value *> operands) {
  return n.delegate(rules().at({"", opType})->apply, kNewestOpset, operands)[0].tensor().value;
}

std::vector<SourceOperator> listRules() {
  std::vector<SourceOperator> operators;
  for (const auto &[key, rule] : rules())
    operators.push_back(
        {rule->name.str(), text(rule->firstOpset, "-", rule->lastOpset), rule->coreOps});
  return operators;
}

} // namespace dlac::importer
