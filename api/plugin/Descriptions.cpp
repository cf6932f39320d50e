#include "api/plugin/Descriptions.h"

#include "partition/Partition.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/xxhash.h>

namespace dlac::plugin {
namespace {

class AttributeReader final : public FieldVisitor {
public:
  std::map<std::string, Attribute> attributes;

  void operator()(StringRef name, bool &value) override { add(name, int64_t(value)); }
  void operator()(StringRef name, int64_t &value) override { add(name, value); }
  void operator()(StringRef name, double &value) override { add(name, value); }
  void operator()(StringRef name, std::string &value) override { add(name, value); }
  void operator()(StringRef name, Dim &value) override { add(name, value.value()); }
  void operator()(StringRef name, Ints &values) override {
    add(name, ArrayRef<int64_t>(values).vec());
  }
  void operator()(StringRef name, Shape &values) override {
    add(name, ArrayRef<int64_t>(toInts(values)).vec());
  }
  void operator()(StringRef name, std::vector<double> &values) override { add(name, values); }
  /// They are the outputs' types.
  void operator()(StringRef, Types &) override {}
  void choice(StringRef name, int &index, ArrayRef<StringRef> words) override {
    add(name, words[index].str());
  }

private:
  void add(StringRef name, Attribute value) { attributes.emplace(name.str(), std::move(value)); }
};

} // namespace

TensorInfo describe(const TensorType &type) {
  if (!type.isStatic())
    refuse("a plug-in's code needs fixed sizes, but it is given ", type, "; fix them with --dim");
  return {type.element, ArrayRef<int64_t>(type.sizes()).vec()};
}

TensorInfo describe(const Value &value) {
  TensorInfo info = describe(value.type());
  info.isConstant = isWeight(value);
  return info;
}

NodeInfo describe(const Node &node, DescribeValue describeValue) {
  AttributeReader reader;
  Op(node.op()).fields(reader);
  NodeInfo info{.op = node.op().name().str(), .attributes = std::move(reader.attributes)};
  for (const Value *input : node.inputs())
    if (input)
      info.inputs.push_back(describeValue(*input));
  for (const Value *output : node.outputs())
    info.outputs.push_back(describeValue(*output));
  return info;
}

CustomOp customOpOf(const Code &code, Types results) {
  const std::string hash = llvm::utohexstr(llvm::xxHash64(code.declarations + code.body), true);
  CustomOp op = CustomOp::withBody("plugin_" + hash, code.body);
  op.results = std::move(results);
  op.buildFlags = code.buildFlags;
  op.sharedSource = code.declarations;
  return op;
}

} // namespace dlac::plugin
