#include "frontend/tflite/graph/State.h"

#include <llvm/ADT/STLExtras.h>

#include <map>
#include <set>

namespace dlac::importer::tflite {
namespace {

/// For each variable that the subgraph assigns, the first tensor that it gets.
std::map<std::string, const TensorInfo *> assignmentsIn(const Subgraph &graph) {
  std::map<int64_t, std::string> handles;
  std::map<std::string, const TensorInfo *> assigned;
  for (const Operator &op : graph.operators) {
    if (op.type == "VAR_HANDLE" && !op.outputs.empty())
      handles[op.outputs[0]] = variableName(op);
    if (op.type == "ASSIGN_VARIABLE" && op.inputs.size() == 2 && handles.contains(op.inputs[0]) &&
        op.inputs[1] >= 0)
      assigned.emplace(handles[op.inputs[0]], &graph.tensors[op.inputs[1]]);
  }
  return assigned;
}

TensorType typeOfState(const TensorInfo &tensor) {
  TensorType type{tensor.element(), toShape(tensor.sizes)};
  withContext("the state " + quoted(tensor.name), [&] { checkLimits(type); });
  return type;
}

bool holdsZeros(const TensorInfo &tensor) {
  return !tensor.bytes.empty() && tensor.bytes.find_first_not_of('\0') == StringRef::npos;
}

} // namespace

std::string variableName(const Operator &handle) {
  const schema::VarHandle *options = handle.stored->options_as_VarHandle();
  const StringRef container = options ? stringOf(options->container()) : "";
  return text(container, container.empty() ? "" : "/", options ? stringOf(options->name()) : "");
}

int64_t initialElement(const TensorInfo &variable) {
  return variable.element() == ElementType::I8 && !variable.zeroPoints.empty()
             ? variable.zeroPoints[0]
             : 0;
}

std::vector<StatePiece> findState(const Model &model) {
  using enum StatePiece::Kind;
  const Subgraph &graph = model.main();
  std::set<int64_t> variables, initializers;
  for (const Operator &op : graph.operators) {
    for (const int64_t index : op.inputs)
      if (index >= 0 && graph.tensors[index].isVariable())
        variables.insert(index);
    if (const schema::CallOnce *call = op.stored->options_as_CallOnce())
      initializers.insert(call->subgraph());
  }
  std::vector<StatePiece> state;
  bool startsAsZeros = true;
  for (const int64_t index : variables) {
    const TensorInfo &tensor = graph.tensors[index];
    if (llvm::is_contained(graph.inputs, index))
      refuse("the variable ", quoted(tensor.name), " is also an input; make it one or the other");
    state.push_back({Tensor, tensor.name, typeOfState(tensor), index});
    startsAsZeros &= initialElement(tensor) == 0;
  }
  const std::map<std::string, const TensorInfo *> assigned = assignmentsIn(graph);
  for (const auto &[name, tensor] : assigned)
    state.push_back({Variable, name, typeOfState(*tensor)});
  for (const int64_t index : initializers)
    for (const auto &[name, tensor] : assignmentsIn(model.subgraph(index)))
      startsAsZeros &= !assigned.contains(name) || holdsZeros(*tensor);
  if (!startsAsZeros)
    state.push_back({Started, "started", {ElementType::Bool, {}}});
  return state;
}

} // namespace dlac::importer::tflite
