#include "ir/ops/Elementwise.h"
#include "ir/text/Scanner.h"
#include "ir/text/Text.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

namespace dlac {
namespace {

constexpr int64_t kMostSmallElements = 16;

std::string spellElements(const Tensor &tensor) {
  const ElementType element = tensor.element();
  if (isFloat(element) && elementBits(element) <= 8)
    return "hex " + spellString(llvm::toHex(tensor.unpacked().bytes()));
  std::vector<std::string> words;
  for (int64_t index = 0; index < tensor.elementCount(); ++index)
    words.push_back(!isFloat(element)             ? text(tensor.integerAt(index))
                    : element == ElementType::F64 ? spellNumber(tensor.numberAt(index))
                                                  : spellNumber(float(tensor.numberAt(index))));
  return "[" + joined(words) + "]";
}

/// Prints one graph or region. Each has names of its own.
class Printer {
public:
  Printer(llvm::raw_ostream &os, std::vector<Dim> &symbols, PrintedConstants constants, int indent)
      : os_(os), symbols_(symbols), constants_(constants), indent_(indent) {}

  void print(const Graph &graph) {
    os_ << "{\n";
    for (const Value *input : graph.inputs())
      line() << define(input) << " = input " << input->type() << "\n";
    for (const Node &node : graph.nodes())
      print(node);
    for (const GraphOutput &output : graph.outputs()) {
      const std::string value = use(output.value);
      line() << "output " << spellName(output.name) << " " << value << "\n";
    }
    os_.indent(indent_) << "}";
  }

private:
  llvm::raw_ostream &line() { return os_.indent(indent_ + 2); }

  Dim noteSymbols(Dim dim) {
    for (const Dim symbol : dim.symbols())
      if (!llvm::is_contained(symbols_, symbol))
        symbols_.push_back(symbol);
    return dim;
  }

  std::string define(const Value *value) {
    for (const Dim dim : value->shape())
      noteSymbols(dim);
    const bool hasOwnName = !value->name.empty() && takenNames_.insert(value->name).second;
    std::string result = names_[value] =
        "%" + (hasOwnName ? spellName(value->name) : text(unnamedCount_++));
    if (const auto &params = value->quantization; params && !value->producedBy<FakeQuantizeOp>())
      result +=
          text("<", params->storage, ",", spellNumber(params->scale), ",", params->zeroPoint, ">");
    return result;
  }

  std::string spell(const Tensor &tensor) const { return spellTensor(tensor, constants_); }

  /// A constant is printed before its first use.
  std::string use(const Value *value) {
    if (!value)
      return "none";
    if (value->constant() && !names_.count(value)) {
      line() << define(value) << " = ";
      if (const QuantizedTensor *quantized = value->quantized())
        os_ << "quantized " << spell(quantized->integers) << " scale " << spell(quantized->scales)
            << " zero_point " << spell(quantized->zeroPoints) << "\n";
      else
        os_ << "constant " << spell(*value->constant()) << "\n";
    }
    return names_.lookup(value);
  }

  void print(const Node &node) {
    std::vector<std::string> operands, results;
    Types types;
    for (const Value *input : node.inputs())
      operands.push_back(use(input));
    for (const Value *output : node.outputs()) {
      results.push_back(define(output));
      types.push_back(output->type());
    }
    line() << joined(results) << " = " << node.op().name() << "(" << joined(operands) << ")";
    const std::string attributes =
        node.op().withDims([&](Dim dim) { return noteSymbols(dim); }).attributeText();
    if (!attributes.empty())
      os_ << " {" << attributes << "}";
    for (const auto &region : node.regions())
      Printer(os_ << " region ", symbols_, constants_, indent_ + 2).print(*region);
    os_ << " : " << joined(types);
    if (!node.origin.opType.empty())
      os_ << " from " << spellName(node.origin.opType) << " " << spellString(node.origin.name);
    os_ << "\n";
  }

  llvm::raw_ostream &os_;
  std::vector<Dim> &symbols_;
  PrintedConstants constants_;
  int indent_;
  llvm::DenseMap<const Value *, std::string> names_;
  llvm::StringSet<> takenNames_;
  int64_t unnamedCount_ = 0;
};

} // namespace

std::string spellTensor(const Tensor &tensor, PrintedConstants constants) {
  const bool isShown =
      constants == PrintedConstants::All || tensor.elementCount() <= kMostSmallElements;
  return text(tensor.type(), " ", isShown ? spellElements(tensor) : "...");
}

std::string printGraph(const Graph &graph, PrintedConstants constants) {
  std::string body;
  llvm::raw_string_ostream os(body);
  std::vector<Dim> symbols;
  Printer(os, symbols, constants, 0).print(graph);

  std::string header = text("version ", kTextVersion, "\n");
  for (const Dim symbol : symbols)
    header += text("symbol ", symbol, " ", symbol.least(), "..", symbol.most(), "\n");
  return header + "graph " + body + "\n";
}

} // namespace dlac
