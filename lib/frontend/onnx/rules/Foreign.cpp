// Nodes whose operator has no rule.
#include "frontend/onnx/rules/Rules.h"

namespace dlac::importer {
namespace {

std::optional<ForeignNode::Attribute> plainValue(NodeImport &n, StringRef name,
                                                 Attribute::Kind kind) {
  switch (kind) {
  case Attribute::Kind::Integer:
    return n.intAttr(name);
  case Attribute::Kind::Number:
    return n.floatAttr(name);
  case Attribute::Kind::String:
    return n.stringAttr(name).str();
  case Attribute::Kind::Integers:
    return n.intsAttr(name);
  case Attribute::Kind::Numbers:
    return n.floatsAttr(name);
  case Attribute::Kind::Tensor:
    return *n.tensorAttr(name).value->constant();
  default:
    return {};
  }
}

ForeignNode describeForPlugIns(NodeImport &n, ArrayRef<Value *> operands) {
  ForeignNode foreign{.domain = n.node().domain,
                      .opType = n.node().opType,
                      .name = n.node().name,
                      .outputCount = n.outputCount()};
  for (const Value *operand : operands)
    foreign.inputs.push_back(operand->type());
  for (const auto &[name, attribute] : n.attributes())
    if (auto value = plainValue(n, name, attribute->kind))
      foreign.attributes.emplace(name.str(), std::move(*value));
  return foreign;
}

} // namespace

std::string describeUnknownOperator(const OnnxNode &node) {
  if (node.opType == "ATen")
    return "PyTorch's ATen operators are not supported; export without the ATen fallback";
  if (node.domain.empty())
    return "this operator is not supported; dlac ops lists those that are";
  if (node.domain == "com.microsoft" &&
      (node.opType.ends_with("Search") || node.opType == "Sampling"))
    return "ONNX Runtime's loops that generate text are not supported; compile the decoder alone, "
           "and call it for each token";
  return text("this operator of the domain ", quoted(node.domain),
              " is not supported; define it as a function in the model, or give it a kernel with a "
              "plug-in");
}

Results importForeignNode(NodeImport &n) {
  SmallVector<Value *> operands;
  for (const Item &item : n.items())
    for (const TypedValue &part : item.parts)
      operands.push_back(part.value);
  const auto &plugIn = n.scope().session().options.customOp;
  const std::optional<CustomOp> op =
      plugIn ? plugIn(describeForPlugIns(n, operands)) : std::nullopt;
  if (!op)
    refuse(describeUnknownOperator(n.node()));
  const ArrayRef<Value *> results = n.addNode(*op, operands).outputs();
  return Items(results.begin(), results.end());
}

} // namespace dlac::importer
