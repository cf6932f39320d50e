#include "ir/Builder.h"
#include "ir/text/Scanner.h"
#include "ir/text/Text.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <cstring>
#include <random>

namespace dlac {
namespace {

constexpr int64_t kMostRandomElements = 1 << 22;

/// Reads the value of the one attribute that has a given name.
class FieldReader final : public FieldVisitor {
public:
  FieldReader(Scanner &in, std::string name) : in_(in), name_(std::move(name)) {}

  void operator()(StringRef name, bool &value) override {
    read(name, value, [&] { return in_.choice({"false", "true"}) == 1; });
  }
  void operator()(StringRef name, int64_t &value) override {
    read(name, value, [&] { return in_.integer(); });
  }
  void operator()(StringRef name, double &value) override {
    read(name, value, [&] { return in_.number(); });
  }
  void operator()(StringRef name, std::string &value) override {
    read(name, value, [&] { return in_.name(); });
  }
  void operator()(StringRef name, Dim &value) override {
    read(name, value, [&] { return in_.dim(); });
  }
  void operator()(StringRef name, Ints &values) override {
    readList(name, values, &Scanner::integer);
  }
  void operator()(StringRef name, Shape &values) override { readList(name, values, &Scanner::dim); }
  void operator()(StringRef name, Types &values) override {
    readList(name, values, &Scanner::type);
  }
  void operator()(StringRef name, std::vector<double> &values) override {
    readList(name, values, &Scanner::number);
  }
  void choice(StringRef name, int &index, ArrayRef<StringRef> words) override {
    read(name, index, [&] { return in_.choice(words); });
  }

  void readInto(Op &op) {
    op.fields(*this);
    if (!llvm::is_contained(seen_, name_))
      refuse(op.name(), " has no attribute ", quoted(name_), "; it has: ", joined(seen_));
  }

private:
  template <class T, class Read>
  void read(StringRef name, T &value, Read readValue) {
    seen_.push_back(name);
    if (name == name_)
      value = readValue();
  }

  template <class List, class Item>
  void readList(StringRef name, List &values, Item (Scanner::*readItem)()) {
    read(name, values, [&] {
      List items;
      in_.list("[", "]", [&] { items.push_back((in_.*readItem)()); });
      return items;
    });
  }

  Scanner &in_;
  std::string name_;
  SmallVector<StringRef> seen_;
};

/// Parses one graph or region.
class Parser {
public:
  Parser(Scanner &in, ArrayRef<Op> extraOps) : in_(in), nesting_(in), extraOps_(extraOps) {}

  std::unique_ptr<Graph> parse() {
    in_.expect("{");
    while (!in_.accept("}")) {
      if (in_.accept("output")) {
        const std::string name = in_.name();
        graph_->addOutput(name, use());
      } else {
        definition();
      }
    }
    return std::move(graph_);
  }

private:
  struct Label {
    /// As printed, so that the number 1 and the name "1" differ.
    std::string key;
    std::string name;
    std::optional<Quantization> quantization;
  };

  Label label() {
    in_.expect("%");
    const bool isQuoted = in_.peek("\"");
    const std::string word = in_.name();
    Label result = !isQuoted && llvm::isDigit(word[0]) ? Label{word} : Label{spellName(word), word};
    if (in_.accept("<")) {
      Quantization &params = result.quantization.emplace();
      params.storage = ElementType(in_.choice(spellings(params.storage)));
      in_.expect(",");
      params.scale = float(in_.number());
      in_.expect(",");
      params.zeroPoint = int32_t(in_.integer());
      in_.expect(">");
    }
    return result;
  }

  Value *use() {
    const std::string key = label().key;
    const auto found = values_.find(key);
    if (found == values_.end())
      refuse("%", key, " is not defined");
    return found->second;
  }

  void definition() {
    std::vector<Label> labels{label()};
    while (in_.accept(","))
      labels.push_back(label());
    in_.expect("=");
    SmallVector<Value *> results;
    if (in_.accept("input"))
      results.push_back(graph_->addInput({}, in_.type()));
    else if (in_.accept("constant"))
      results.push_back(graph_->addConstant(parseTensor(in_)));
    else if (in_.accept("quantized"))
      results.push_back(graph_->addQuantized(quantized()));
    else
      llvm::append_range(results, node().outputs());

    if (results.size() != labels.size())
      refuse(labels.size(), " names stand for ", results.size(), " results");
    for (auto [named, value] : llvm::zip(labels, results)) {
      if (!values_.emplace(named.key, value).second)
        refuse("%", named.key, " is defined twice");
      value->name = named.name;
      if (!value->producedBy<FakeQuantizeOp>())
        value->quantization = named.quantization;
      else if (named.quantization && named.quantization != value->quantization)
        refuse("%", named.key, " has other quantisation parameters than its fake_quantize");
    }
  }

  QuantizedTensor quantized() {
    const auto after = [&](StringRef word) {
      in_.expect(word);
      return parseTensor(in_);
    };
    return {parseTensor(in_), after("scale"), after("zero_point")};
  }

  Op defaultOp(const std::string &name) const {
    for (const Op &op : llvm::concat<const Op>(coreOps(), extraOps_))
      if (op.name() == name)
        return op;
    refuse("there is no operator ", quoted(name));
  }

  Node &node() {
    Op op = defaultOp(in_.name());
    SmallVector<Value *> operands;
    in_.list("(", ")", [&] { operands.push_back(in_.accept("none") ? nullptr : use()); });
    if (in_.peek("{"))
      in_.list("{", "}", [&] {
        FieldReader reader(in_, in_.name());
        in_.expect("=");
        reader.readInto(op);
      });
    Regions regions;
    while (in_.accept("region"))
      regions.push_back(Parser(in_, extraOps_).parse());

    Node &added = withContext(
        op.name(), [&]() -> Node & { return graph_->addNode(op, operands, std::move(regions)); });
    if (in_.accept(":"))
      checkResultTypes(added);
    if (in_.accept("from"))
      added.origin = {in_.name(), in_.name()};
    return added;
  }

  void checkResultTypes(const Node &added) {
    for (const Value *output : added.outputs()) {
      if (output != added.output())
        in_.expect(",");
      if (const TensorType stated = in_.type(); stated != output->type())
        refuse(added.op().name(), " gives ", output->type(), ", not ", stated);
    }
  }

  Scanner &in_;
  Scanner::Nesting nesting_;
  ArrayRef<Op> extraOps_;
  std::unique_ptr<Graph> graph_ = std::make_unique<Graph>();
  std::map<std::string, Value *> values_;
};

Tensor constantOfBytes(const TensorType &type, StringRef digits) {
  std::string bytes;
  if (!llvm::tryGetFromHex(digits, bytes) || int64_t(bytes.size()) != type.mostBytes())
    refuse(type, " needs ", type.mostBytes() * 2, " hexadecimal digits");
  Tensor tensor(unpackedType(type.element), type.sizes());
  std::memcpy(tensor.mutableBytes().data(), bytes.data(), bytes.size());
  return tensor.packedAs(type.element);
}

/// Version 1 wrote a rounding as a Clip to exactly the range of its result's parameters.
Value *upgradeRounding(Node &node, Builder &builder) {
  const auto *clip = node.as<UnaryOp>();
  const std::optional<Quantization> &params = node.output()->quantization;
  if (!clip || clip->fn != UnaryFn::Clip || !params || clip->alpha != params->least() ||
      clip->beta != params->most())
    return nullptr;
  Value *x = builder.cast(node.input(), ElementType::F32);
  return builder.cast(builder.add(FakeQuantizeOp{*params}, {x}), node.output()->element());
}

/// Returns the version.
int64_t parseHeader(Scanner &in) {
  const int64_t version = in.accept("version") ? in.integer() : 1;
  if (version < 1 || version > kTextVersion)
    refuse("this is version ", version, " of the text form; this dlac reads versions 1 to ",
           kTextVersion);
  while (in.accept("symbol")) {
    const std::string name = in.name();
    const int64_t least = in.integer();
    in.expect("..");
    in.declareSymbol(name, least, in.integer());
  }
  in.expect("graph");
  return version;
}

} // namespace

Tensor randomTensor(const TensorType &type, int64_t seed) {
  std::mt19937 random(seed);
  Tensor tensor(type);
  for (int64_t index = 0; index < tensor.elementCount(); ++index)
    tensor.setNumber(index, double(random()) * 0x1p-29 - 4);
  return tensor;
}

Tensor parseTensor(Scanner &in) {
  const TensorType type = in.type();
  const int64_t count = type.elementCount().value();
  if (in.peek("..."))
    refuse("this constant's elements were left out; print it with dlac-opt to keep them");
  if (in.accept("hex"))
    return constantOfBytes(type, in.name());
  if (in.accept("random")) {
    if (count > kMostRandomElements)
      refuse("a random constant has at most ", kMostRandomElements, " elements, not ", count);
    return randomTensor(type, in.integer());
  }
  std::vector<double> numbers;
  std::vector<int64_t> integers;
  in.list("[", "]", [&] {
    isFloat(type.element) ? numbers.push_back(in.number()) : integers.push_back(in.integer());
  });
  if (numbers.size() + integers.size() != size_t(count))
    refuse(type, " has ", count, " elements, not ", numbers.size() + integers.size());
  Tensor tensor(type);
  for (int64_t index = 0; index < count; ++index)
    isFloat(type.element) ? tensor.setNumber(index, numbers[index])
                          : tensor.setInteger(index, integers[index]);
  return tensor;
}

std::unique_ptr<Graph> parseGraph(Scanner &in, ArrayRef<Op> extraOps) {
  const int64_t version = parseHeader(in);
  auto graph = Parser(in, extraOps).parse();
  if (version == 1)
    rewriteNodes(*graph, upgradeRounding);
  return graph;
}

std::unique_ptr<Graph> parseGraph(StringRef source, ArrayRef<Op> extraOps) {
  Scanner in(source);
  try {
    auto graph = parseGraph(in, extraOps);
    if (!in.atEnd())
      refuse("there is text after the graph");
    return graph;
  } catch (const Error &error) {
    refuse("line ", in.lineNumber(), ": ", error.what());
  }
}

} // namespace dlac
