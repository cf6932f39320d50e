// The table of import rules. Each family of operators keeps its rows in a file of its own.
#pragma once

#include "frontend/common/FrontEnd.h"
#include "frontend/onnx/graph/NodeImport.h"

namespace dlac::importer {

/// The newest opset of the default domain that the rules were written for.
constexpr int64_t kNewestOpset = 29;
/// Likewise of ai.onnx.ml.
constexpr int64_t kNewestMlOpset = 5;

/// One rule serves every opset of its operator.
struct Rule {
  /// With its domain and a dot before it, unless that is ONNX's default one.
  StringRef name;
  int64_t firstOpset;
  /// The core operators that it may become, besides reshapes and casts, with spaces between.
  StringRef coreOps;
  Results (*apply)(NodeImport &n);
  int64_t lastOpset = kNewestOpset;
};

ArrayRef<Rule> attentionRules();
ArrayRef<Rule> constantRules();
ArrayRef<Rule> controlRules();
ArrayRef<Rule> einsumRules();
ArrayRef<Rule> elementwiseRules();
ArrayRef<Rule> experimentalRules();
ArrayRef<Rule> featureRules();
ArrayRef<Rule> indexingRules();
ArrayRef<Rule> linearModelRules();
ArrayRef<Rule> lossRules();
ArrayRef<Rule> matrixRules();
ArrayRef<Rule> microsoftRules();
ArrayRef<Rule> nGramRules();
ArrayRef<Rule> normalizationRules();
ArrayRef<Rule> quantizationRules();
ArrayRef<Rule> randomRules();
ArrayRef<Rule> recurrentRules();
ArrayRef<Rule> reductionRules();
ArrayRef<Rule> resizeRules();
ArrayRef<Rule> samplingRules();
ArrayRef<Rule> selectionRules();
ArrayRef<Rule> sequenceRules();
ArrayRef<Rule> shapeRules();
ArrayRef<Rule> signalRules();
ArrayRef<Rule> sliceRules();
ArrayRef<Rule> treeRules();
ArrayRef<Rule> windowRules();

/// Null if there is none.
const Rule *findRule(const OnnxNode &node);

/// Sorted by domain and name.
std::vector<SourceOperator> listRules();

/// The first result of one of ONNX's own operators, with the node's attributes and these operands.
Value *importAs(NodeImport &n, StringRef opType, ArrayRef<Value *> operands);

/// Offers a node that has no rule to the plug-ins, and refuses it if none takes it.
Results importForeignNode(NodeImport &n);
std::string describeUnknownOperator(const OnnxNode &node);

} // namespace dlac::importer
