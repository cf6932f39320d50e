// Operators that call subgraphs, and resource variables.
#include "frontend/tflite/graph/Region.h"
#include "frontend/tflite/graph/State.h"
#include "frontend/tflite/rules/Rules.h"

namespace dlac::importer::tflite {
namespace {

Values callInline(OperatorImport &n, int64_t subgraph, ArrayRef<Value *> arguments) {
  return n.scope().call(subgraph, n.scope().resolver(), arguments);
}

Value *asCondition(Emitter &e, ArrayRef<Value *> values) {
  if (values.size() != 1 || values[0]->element() != ElementType::Bool)
    refuse("its condition must be one bool");
  return e.reshape(values[0], {});
}

Results branch(OperatorImport &n) {
  const auto &o = n.options<schema::If>();
  const Values all = n.allInputs();
  const ArrayRef<Value *> arguments = ArrayRef<Value *>(all).drop_front();
  Values operands{asCondition(n, all[0])};
  if (const Tensor fixed = n.scope().resolver().constant(operands[0]))
    return callInline(n, fixed.integerAt(0) ? o.then_subgraph() : o.else_subgraph(), arguments);
  Regions regions;
  for (const int64_t subgraph : {o.then_subgraph(), o.else_subgraph()}) {
    Region region(n);
    const Values inner(
        llvm::map_range(arguments, [&](Value *outer) { return region.capture(outer); }));
    regions.push_back(region.finish(region.call(subgraph, inner)));
    operands.resize(1);
    llvm::append_range(operands, region.captured());
  }
  IfOp op;
  for (const GraphOutput &output : regions[0]->outputs())
    op.results.push_back(output.value->type());
  const ArrayRef<Value *> results = n.addNode(op, operands, std::move(regions)).outputs();
  return Values(results.begin(), results.end());
}

/// What the body only hands on is captured, so that weights and shapes stay constants.
Values keepLoop(OperatorImport &n, const schema::While &o, Values values) {
  const Subgraph &body = n.scope().session().model.subgraph(o.body());
  if (body.inputs.size() != values.size() || body.outputs.size() != values.size())
    refuse("its body must take and give its ", values.size(), " operands");
  const auto isCarried = [&](size_t index) { return body.inputs[index] != body.outputs[index]; };
  Values operands{n.constant(Tensor::ofInts({}, INT64_MAX)),
                  asCondition(n, callInline(n, o.condition(), values))};
  Region region(n);
  for (const Value *operand : operands)
    region.addInput(operand->type());
  Values inner(values.size());
  for (size_t index = 0; index < values.size(); ++index)
    if (isCarried(index))
      inner[index] = region.addInput(operands.emplace_back(values[index])->type());
  for (size_t index = 0; index < values.size(); ++index)
    if (!isCarried(index))
      inner[index] = region.capture(values[index]);
  const Values next = region.call(o.body(), inner);
  Values outputs{asCondition(region.emitter(), region.call(o.condition(), next))};
  for (size_t index = 0; index < values.size(); ++index)
    if (isCarried(index))
      outputs.push_back(next[index]);
  llvm::append_range(operands, region.captured());
  Regions regions;
  regions.push_back(region.finish(outputs));
  const Node &loop = n.addNode(LoopOp{int64_t(outputs.size()) - 1}, operands, std::move(regions));
  for (size_t index = 0, result = 0; index < values.size(); ++index)
    if (isCarried(index))
      values[index] = loop.output(result++);
  return values;
}

/// None if a condition depends on the inputs.
std::optional<Values> unrollLoop(OperatorImport &n, const schema::While &o, Values values) {
  while (const Tensor goesOn =
             n.scope().resolver().constant(asCondition(n, callInline(n, o.condition(), values)))) {
    if (!goesOn.integerAt(0))
      return values;
    values = callInline(n, o.body(), values);
  }
  return std::nullopt;
}

/// A body whose shapes follow from its counter, as with Keras's lists of steps, is unrolled.
Results loop(OperatorImport &n) {
  const auto &o = n.options<schema::While>();
  try {
    return keepLoop(n, o, n.allInputs());
  } catch (const Error &) {
    if (std::optional<Values> results = unrollLoop(n, o, n.allInputs()))
      return *results;
    throw;
  }
}

Results composite(OperatorImport &n) {
  const schema::Composite *options = n.op().stored->more_options_as_Composite();
  if (!options)
    refuse("its options are missing");
  return callInline(n, options->decomposition(), n.allInputs());
}

/// A variable that is state keeps its input once the model has started.
Results callOnce(OperatorImport &n) {
  Session &session = n.scope().session();
  if (n.scope().depth() > 0 || !n.hasOptions<schema::CallOnce>())
    refuse("it must name a subgraph, and stand in the model's first");
  const std::map<std::string, Value *> before = session.variables;
  session.isInitializing = true;
  callInline(n, n.options<schema::CallOnce>().subgraph(), {});
  session.isInitializing = false;
  for (const std::string &name : session.stateVariables) {
    Value *input = before.at(name), *&value = session.variables[name];
    if (value != input)
      value = session.started ? n.choose(session.started, input, value) : input;
  }
  return Values();
}

Results variableHandle(OperatorImport &n) {
  if (n.scope().depth() > (n.scope().session().isInitializing ? 1 : 0))
    refuse("variables inside control flow are not supported; read and assign them outside it");
  n.resultInfo();
  n.scope().handles()[n.op().outputs[0]] = variableName(n.op());
  return Values{nullptr};
}

const std::string &variableOf(OperatorImport &n) {
  const auto &handles = n.scope().handles();
  if (n.op().inputs.empty() || !handles.contains(n.op().inputs[0]))
    refuse("its first input is not the result of a VAR_HANDLE");
  return handles.at(n.op().inputs[0]);
}

Results readVariable(OperatorImport &n) {
  const std::map<std::string, Value *> &variables = n.scope().session().variables;
  if (!variables.contains(variableOf(n)))
    refuse("nothing has assigned the variable ", quoted(variableOf(n)));
  return variables.at(variableOf(n));
}

Results assignVariable(OperatorImport &n) {
  n.scope().session().variables[variableOf(n)] = n.input(1);
  return Values();
}

constexpr Rule kControlRules[] = {
    {"ASSIGN_VARIABLE", "", assignVariable, RuleKind::Any},
    {"CALL_ONCE", "select", callOnce, RuleKind::Any},
    {"IF", "if", branch, RuleKind::Any},
    {"READ_VARIABLE", "", readVariable, RuleKind::Any},
    {"STABLEHLO_COMPOSITE", "", composite, RuleKind::Any},
    {"VAR_HANDLE", "", variableHandle, RuleKind::Any},
    {"WHILE", "loop", loop, RuleKind::Any},
};

} // namespace

ArrayRef<Rule> controlRules() {
  return kControlRules;
}

} // namespace dlac::importer::tflite
