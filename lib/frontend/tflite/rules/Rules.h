// A rule turns one of TFLite's operators into core operators.
#pragma once

#include "frontend/common/FrontEnd.h"
#include "frontend/tflite/graph/OperatorImport.h"

namespace dlac::importer::tflite {

/// One for each output. A null one is a resource's handle.
struct Results {
  Results(Value *value) : values{value} {}
  Results(Values all) : values(std::move(all)) {}

  Values values;
};

enum class RuleKind {
  /// It gets 16-bit floats as f32, and no complex numbers.
  Computes,
  /// The same, and it gives one result in whatever order its operands have their axes.
  Pointwise,
  /// It moves elements of any type. Complex operands are given to it part by part.
  Moves,
  /// It gets its operands as they are.
  Any,
};

struct Rule {
  StringRef type;
  /// As in SourceOperator.
  StringRef coreOps;
  Results (*apply)(OperatorImport &n);
  RuleKind kind = RuleKind::Computes;
};

ArrayRef<Rule> activationRules();
ArrayRef<Rule> arithmeticRules();
ArrayRef<Rule> controlRules();
ArrayRef<Rule> conversionRules();
ArrayRef<Rule> convolutionRules();
ArrayRef<Rule> detectionRules();
ArrayRef<Rule> indexingRules();
ArrayRef<Rule> lstmRules();
ArrayRef<Rule> normalizationRules();
ArrayRef<Rule> productRules();
ArrayRef<Rule> recurrentRules();
ArrayRef<Rule> reductionRules();
ArrayRef<Rule> resizeRules();
ArrayRef<Rule> shapeRules();
ArrayRef<Rule> signalRules();
ArrayRef<Rule> sliceRules();

bool hasRule(const Operator &op);
/// Without one of its own, it gets a rule that asks the plug-ins, and else refuses.
const Rule &ruleFor(const Operator &op);
std::string describeUnknown(const Operator &op);
std::vector<SourceOperator> listRules();

/// The first operand, of an operator that has no fixed-point form.
Value *unquantizedInput(OperatorImport &n);

/// A fused activation on floats, or on integers that have no scale.
Value *activated(Emitter &e, Value *x, schema::Activation activation);
/// The same for a recurrent layer, which may also have tanh.
Value *cellActivated(Emitter &e, Value *x, schema::Activation activation);

/// The variable that is this operand, in a shape with as many elements.
Value *readState(OperatorImport &n, size_t index, const Shape &shape);
void writeState(OperatorImport &n, size_t index, Value *next);

} // namespace dlac::importer::tflite
