#include "frontend/tflite/Import.h"

#include "frontend/common/Inputs.h"
#include "frontend/tflite/graph/OperatorImport.h"
#include "frontend/tflite/graph/State.h"

#include <llvm/ADT/StringSet.h>

namespace dlac::importer::tflite {
namespace {

ModelPort portOf(const TensorInfo &tensor) {
  ModelPort port{
      .name = tensor.name, .element = tensor.element(), .shape = std::vector<DeclaredDim>()};
  for (size_t axis = 0; axis < tensor.sizes.size(); ++axis) {
    port.shape->push_back(
        declaredDim(tensor.isOpen(axis) ? -1 : tensor.sizes[axis], "", tensor.name, axis));
  }
  // Old converters left parameters of 0 on tensors that are not quantised.
  if (tensor.scales.size() == 1 && isInteger(*port.element) && tensor.scales[0] != 0)
    port.quantization = encodingOf(tensor).storedAs(*port.element);
  if (tensor.isComplex())
    port.shape->push_back({2});
  return port;
}

void bindState(Scope &scope, ArrayRef<StatePiece> state, ArrayRef<Value *> inputs) {
  Session &session = scope.session();
  if (!state.empty() && state.back().kind == StatePiece::Kind::Started)
    session.started = inputs.back();
  for (auto [piece, input] : llvm::zip(state, inputs)) {
    if (piece.kind == StatePiece::Kind::Variable) {
      session.variables[piece.name] = input;
      session.stateVariables.insert(piece.name);
    } else if (piece.kind == StatePiece::Kind::Tensor) {
      const int64_t initial = initialElement(scope.subgraph().tensors[piece.tensor]);
      Emitter emitter(scope.resolver().graph(), {"Variable", piece.name});
      scope.bind(piece.tensor,
                 initial == 0 ? input : emitter.choose(session.started, input, initial));
    }
  }
}

Value *nextValue(Scope &scope, const StatePiece &piece) {
  Value *next = piece.kind == StatePiece::Kind::Tensor ? scope.valueOf(piece.tensor)
                : piece.kind == StatePiece::Kind::Variable
                    ? scope.session().variables.at(piece.name)
                    : scope.resolver().graph().addConstant(Tensor::filled(piece.type, 1));
  if (next->type() != piece.type)
    refuse("the state ", quoted(piece.name), " is ", piece.type, ", but becomes ", next->type(),
           "; run the model with the input shapes that it was saved with");
  return next;
}

} // namespace

ModelPorts portsOf(const Model &model) {
  const Subgraph &graph = model.main();
  ModelPorts ports;
  for (const int64_t tensor : graph.inputs)
    ports.inputs.push_back(portOf(graph.tensors[tensor]));
  for (const int64_t tensor : graph.outputs) {
    // Converters write no sizes where they know none.
    if (ModelPort &port = ports.outputs.emplace_back(portOf(graph.tensors[tensor]));
        graph.tensors[tensor].sizes.empty())
      port.shape.reset();
  }
  llvm::StringSet<> taken;
  for (const TensorInfo &tensor : graph.tensors)
    if (!tensor.isVariable())
      taken.insert(tensor.name);
  const auto unique = [&](std::string name) {
    while (name.empty() || !taken.insert(name).second)
      name += "_state";
    return name;
  };
  for (const StatePiece &piece : findState(model)) {
    ModelPort port{.name = unique(piece.name),
                   .element = piece.type.element,
                   .shape = std::vector<DeclaredDim>()};
    for (const int64_t size : piece.type.sizes())
      port.shape->push_back({size});
    ports.inputs.push_back(port);
    port.name = unique(port.name + "_next");
    ports.outputs.push_back(port);
  }
  return ports;
}

ImportOptions withSavedSizes(ImportOptions options, const Subgraph &graph) {
  for (const int64_t index : graph.inputs) {
    const TensorInfo &tensor = graph.tensors[index];
    if (options.inputShapes.contains(tensor.name) || options.constants.contains(tensor.name))
      continue;
    const ModelPort port = portOf(tensor);
    for (const auto &[dim, size] : llvm::zip(*port.shape, tensor.sizes))
      if (dim.size < 0 && size >= 0)
        options.dims.emplace(dim.name, DimRange{size, size});
  }
  return options;
}

std::vector<Value *> importMain(const Model &model, ArrayRef<ModelPort> inputPorts,
                                const ImportOptions &options, Graph &graph) {
  const std::vector<StatePiece> state = findState(model);
  const ModelPorts ports = portsOf(model);
  Values inputs;
  for (const InputParts &parts : addInputs(inputPorts, options, graph))
    inputs.push_back(parts[0]);

  Session session{model, options};
  Resolver resolver(graph, options);
  Scope scope(session, model.main(), resolver);
  bindState(scope, state, ArrayRef<Value *>(inputs).take_back(state.size()));
  Values outputs = scope.run(ArrayRef<Value *>(inputs).drop_back(state.size()));
  for (const StatePiece &piece : state)
    outputs.push_back(nextValue(scope, piece));
  if (outputs.empty())
    refuse("the model has no outputs");
  for (const auto &[port, value] : llvm::zip(ports.outputs, outputs))
    graph.addOutput(port.name, value);
  std::vector<Value *> values;
  for (size_t tensor = 0; tensor < model.main().tensors.size(); ++tensor)
    values.push_back(scope.find(int64_t(tensor)));
  return values;
}

} // namespace dlac::importer::tflite
