#include "ir/text/Scanner.h"
#include "targets/nvdla/ir/text/Fields.h"
#include "targets/nvdla/ir/text/NetworkText.h"

#include <llvm/ADT/STLExtras.h>

#include <cstring>

namespace dlac::nvdla::backend {
namespace {

/// Longer lists count as large constants, and larger tensors get a line of their own.
constexpr int64_t kMostInlineItems = 16;
constexpr size_t kShortestRun = 4;

class NetworkPrinter {
public:
  explicit NetworkPrinter(PrintedConstants constants) : constants_(constants) {}

  std::string print(const Network &network) {
    for (const Feature &feature : network.features)
      line(text("%", feature.id, " = ", spell(feature.role), " ", spell(feature.precision), "[",
                feature.channels, ",", feature.height, ",", feature.width, "]",
                attributes(feature)));
    for (const Feature &feature : network.features)
      if (feature.aliasOf)
        line(text("alias %", feature.id, " = ", spell(feature.aliasOf)));
    for (const Layer &layer : network.layers)
      line(spell(layer));
    for (const NamedView &port : llvm::concat<const NamedView>(network.inputs, network.outputs))
      line("port " + spell(port));
    for (const NamedView &result : network.results)
      line("result " + spell(result));
    if (network.poolBytes > 0)
      line(text("pool_bytes ", network.poolBytes));
    return text("nvdla version ", kNetworkTextVersion, "\nhardware ",
                spellName(network.hardware.config.name), " ", spell(network.hardware.precision),
                "\nnetwork {\n", body_, "}\n");
  }

private:
  struct Collector {
    NetworkPrinter &printer;
    std::vector<std::string> attributes;

    template <class T>
    void operator()(StringRef name, const T &value, const std::type_identity_t<T> &usual = {}) {
      if (!isUsual(value, usual))
        attributes.push_back(text(name, "=", printer.spell(value)));
    }
  };

  void line(StringRef statement) { body_ += text("  ", statement, "\n"); }

  /// What has a name is defined before its first use.
  std::string nameFor(const void *address, StringRef kind,
                      llvm::function_ref<std::string()> define) {
    const auto [entry, isNew] = names_.try_emplace({address, kind.str()}, text("@", names_.size()));
    if (isNew)
      line(text(entry->second, " = ", define()));
    return entry->second;
  }

  template <class T>
  static bool isUsual(const T &value, const T &usual) {
    // What can be absent usually is.
    if constexpr (std::is_class_v<T> && std::is_constructible_v<bool, T>)
      return !value;
    else
      return NetworkPrinter(PrintedConstants::All).spell(value) ==
             NetworkPrinter(PrintedConstants::All).spell(usual);
  }

  /// With a space before them, or nothing if all are the usual ones.
  template <class T>
  std::string attributes(T copy) {
    Collector collector{*this};
    fields(collector, copy);
    return collector.attributes.empty() ? "" : " {" + joined(collector.attributes) + "}";
  }

  template <class T>
  std::string spell(const T &value) {
    if constexpr (SpelledAsWord<T>)
      return wordsOf(value)[size_t(value)].str();
    else if constexpr (std::is_integral_v<T>)
      return text(value);
    else if constexpr (std::is_floating_point_v<T>)
      return spellNumber(value);
    else if constexpr (requires { value.begin(); })
      return spellList(ArrayRef<typename T::value_type>(value));
    else if (const std::string listed = attributes(value); !listed.empty())
      return listed.substr(1);
    else
      return "{}";
  }

  template <class T>
  std::string spell(const std::optional<T> &value) {
    return spell(*value);
  }
  static std::string spell(const std::string &value) { return spellString(value); }
  static std::string spell(const TensorType &type) { return text(type); }
  static std::string spell(const Pair &pair) { return text("[", pair[0], ",", pair[1], "]"); }

  /// How many items from the first on are equal, or as integers are equally far apart.
  template <class T>
  static size_t runLength(ArrayRef<T> items) {
    size_t length = 1;
    if constexpr (std::is_integral_v<T>)
      while (length < items.size() && items[length] - items[length - 1] == items[1] - items[0])
        ++length;
    else if constexpr (std::is_floating_point_v<T>)
      while (length < items.size() && std::memcmp(&items[length], &items[0], sizeof(T)) == 0)
        ++length;
    return length < kShortestRun ? 1 : length;
  }

  template <class T>
  std::string spellList(ArrayRef<T> items) {
    std::vector<std::string> words;
    for (size_t length = 0; !items.empty(); items = items.drop_front(length)) {
      if (words.size() == kMostInlineItems && constants_ == PrintedConstants::Small)
        return "...";
      length = runLength(items);
      words.push_back(spell(items[0]) + (length > 1 ? text(" x ", length) : ""));
      if constexpr (std::is_integral_v<T>)
        if (const int64_t step = length > 1 ? items[1] - items[0] : 0)
          words.back() =
              text(items[0], "..", items[length - 1], step == 1 ? "" : text(" by ", step));
    }
    return "[" + joined(words) + "]";
  }

  std::string spell(const Tensor &tensor) {
    const auto define = [&] { return spellTensor(tensor, constants_); };
    if (tensor.elementCount() <= kMostInlineItems)
      return define();
    return nameFor(tensor.bytes().data(), text(tensor.type()), define);
  }

  std::string spell(const std::shared_ptr<const LutFunction> &lut) {
    return nameFor(lut.get(), "lut", [&] { return "lut " + spell(*lut); });
  }

  static std::string spell(const std::shared_ptr<const Graph> &graph) {
    return StringRef(printGraph(*graph)).rtrim().str();
  }

  static std::string spell(const Box &box) {
    const auto range = [](Span span, int64_t size) {
      return span == Span{0, size} ? text(size) : text(span.begin, ":", span.end());
    };
    const Feature &feature = *box.feature;
    return text("%", feature.id, "[", range(box.channels, feature.channels), ",",
                range(box.rows, feature.height), ",", range(box.columns, feature.width), "]");
  }

  std::string spell(const SdpStep &step) {
    return text(spell(step.kind), step.needsFp32 ? " fp32" : "",
                step.tensorIsPerLane ? " per_lane" : "",
                step.constants.empty() ? "" : " " + spell(step.constants),
                step.tensor ? " " + spell(step.tensor) : "",
                step.lutFunction ? " " + spell(step.lutFunction) : "");
  }

  std::string spell(const Layer &layer) {
    std::string words = text(spell(layer.output), " = ", headWords()[layer.head.index()], "(",
                             spell(layer.input), ")");
    std::visit([&](const auto &head) { words += attributes(head); }, layer.head);
    for (const SdpStep &step : layer.steps)
      words += " | " + spell(step);
    if (layer.pooling)
      words += " | pool" + attributes(*layer.pooling);
    if (layer.cascade.layers > 1)
      words += " starts_cascade" + attributes(layer.cascade);
    return layer.name.empty() ? words : text(words, " from ", spell(layer.name));
  }

  std::string spell(const NamedView &tensor) {
    return text(spellName(tensor.name), " %", tensor.view.feature->id, attributes(tensor));
  }

  PrintedConstants constants_;
  std::string body_;
  std::map<std::pair<const void *, std::string>, std::string> names_;
};

} // namespace

std::string printNetwork(const Network &network, PrintedConstants constants) {
  return NetworkPrinter(constants).print(network);
}

} // namespace dlac::nvdla::backend
