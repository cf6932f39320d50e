// Custom operators. Their code is their only definition, so the reference compiles it too.
#include "api/plugin/Descriptions.h"
#include "compile/CustomOperators.h"
#include "kernels/CustomEvaluator.h"
#include "target/Registry.h"
#include "target/Support.h"
#include "targets/Builtin.h"

#include <mutex>

namespace dlac::plugin {
namespace {

struct PublicAttribute {
  Attribute operator()(const auto &plain) const { return plain; }
  Attribute operator()(const Ints &integers) const { return ArrayRef<int64_t>(integers).vec(); }
  Attribute operator()(const Tensor &tensor) const {
    if (!isFloat(tensor.element()))
      return (*this)(tensor.integers());
    std::vector<double> numbers;
    for (int64_t index = 0; index < tensor.elementCount(); ++index)
      numbers.push_back(tensor.numberAt(index));
    return numbers;
  }
};

CustomOp instantiate(const Operator &implementation, const ForeignNode &foreign) {
  // A size that no tensor has shows which outputs the plug-in forgot.
  const TensorInfo unset{.shape = {-1}};
  NodeInfo node{.op = foreign.opType, .outputs = std::vector(foreign.outputCount, unset)};
  for (const TensorType &type : foreign.inputs)
    node.inputs.push_back(describe(type));
  for (const auto &[name, value] : foreign.attributes)
    node.attributes.emplace(name, std::visit(PublicAttribute(), value));
  const Code code = implementation(node);

  Types results;
  for (const TensorInfo &output : node.outputs) {
    if (output.shape == unset.shape)
      refuse("its plug-in did not set the shape of output ", results.size());
    results.push_back({output.element, toShape(output.shape)});
  }
  return customOpOf(code, std::move(results));
}

std::unique_ptr<Program> compileAlone(const CustomOp &op, ArrayRef<Tensor> operands) {
  auto graph = std::make_unique<Graph>();
  for (const Tensor &operand : operands)
    graph->addInput({}, operand.type());
  for (Value *result : graph->addNode(op, graph->inputs()).outputs())
    graph->addOutput({}, result);
  const dlac::Target &c = findTarget("c");
  PassManager passes;
  return c.compile(std::move(graph), withDefaults({}, c), passes);
}

Tensors evaluate(const Node &node, ArrayRef<Tensor> operands) {
  static std::mutex mutex;
  static std::map<std::string, std::unique_ptr<Program>> programs;
  std::string key = node.op().attributeText();
  for (const Tensor &operand : operands)
    key += text(operand.type());
  const std::lock_guard lock(mutex);
  std::unique_ptr<Program> &program = programs[key];
  if (!program)
    program = compileAlone(*node.as<CustomOp>(), operands);
  return program->run(operands, {});
}

} // namespace

void registerOperator(const std::string &domain, const std::string &opType,
                      Operator implementation) {
  if (!implementation)
    refuse("the operator ", quoted(opType), " has no implementation");
  registerBuiltinTargets();
  customEvaluator = evaluate;
  registerCustomOperator(domain, opType,
                         [implementation = std::move(implementation)](const ForeignNode &node) {
                           return instantiate(implementation, node);
                         });
}

} // namespace dlac::plugin
