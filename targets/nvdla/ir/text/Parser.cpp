#include "ir/text/Scanner.h"
#include "targets/nvdla/ir/Verifier.h"
#include "targets/nvdla/ir/text/Fields.h"
#include "targets/nvdla/ir/text/NetworkText.h"

#include <llvm/ADT/STLExtras.h>

#include <utility>

namespace dlac::nvdla::backend {
namespace {

/// Past any size, offset or cycle count, and far from overflowing a sum.
constexpr int64_t kLargestInteger = int64_t(1) << 48;

class NetworkParser {
public:
  NetworkParser(StringRef source, Network &network)
      : in_(source), network_(network), verifier_(network, Form::Lowered) {}

  void parse() {
    header();
    while (!in_.peek("}"))
      statement();
    checking(in_.lineNumber(), [&] {
      addMissingPorts();
      verifier_.finish();
    });
    in_.expect("}");
    if (!in_.atEnd())
      refuse("there is text after the network");
  }

  /// Of what was being read or checked.
  int64_t lineNumber() const { return checkedLine_ ? checkedLine_ : in_.lineNumber(); }

private:
  /// Reads the one attribute that has this name.
  struct Reader {
    NetworkParser &parser;
    std::string wanted;
    Words seen;

    template <class T>
    void operator()(StringRef name, T &value, const std::type_identity_t<T> & = {}) {
      seen.push_back(name);
      if (name == wanted)
        parser.read(value);
    }
  };

  /// Gives the attributes that were left out their usual values.
  struct Completer {
    std::vector<std::string> given;

    template <class T>
    void operator()(StringRef name, T &value, const std::type_identity_t<T> &usual = {}) {
      if (!llvm::is_contained(given, name))
        value = usual;
    }
  };

  void checking(int64_t line, llvm::function_ref<void()> check) {
    checkedLine_ = line;
    check();
    checkedLine_ = 0;
  }

  void header() {
    in_.expect("nvdla");
    if (in_.accept("version"))
      if (const int64_t version = in_.integer(); version < 1 || version > kNetworkTextVersion)
        refuse("this is version ", version,
               " of the machine IR's text; this dlac reads up to version ", kNetworkTextVersion);
    if (in_.accept("hardware")) {
      const Hardware &hardware = network_.hardware;
      const std::string config = in_.name();
      if (const auto precision = next<Precision>();
          config != hardware.config.name || precision != hardware.precision)
        refuse("this network is for ", quoted(config), " in ", name(precision), ", not for ",
               quoted(hardware.config.name), " in ", name(hardware.precision),
               "; give its --config and --precision");
    }
    in_.expect("network");
    in_.expect("{");
  }

  void statement() {
    const int64_t line = in_.lineNumber();
    if (in_.accept("@"))
      return definition();
    if (in_.accept("pool_bytes"))
      return read(network_.poolBytes);
    if (const bool isPort = in_.accept("port"); isPort || in_.accept("result")) {
      NamedView tensor{in_.name()};
      tensor.view.feature = &feature(label());
      readAttributes(tensor);
      return checking(line, [&] {
        isPort ? addPort(tensor) : verifier_.checkResult(network_.results.emplace_back(tensor));
      });
    }
    if (in_.accept("alias")) {
      Feature &alias = feature(label());
      if (alias.aliasOf)
        refuse("this feature is an alias already");
      in_.expect("=");
      read(alias.aliasOf);
      return checking(line, [&] { verifier_.checkAlias(alias); });
    }
    const std::string result = label();
    if (!features_.count(result))
      return declaration(result, line);
    Layer layer{.output = boxIn(feature(result))};
    in_.expect("=");
    readWork(layer);
    checking(line, [&] { verifier_.checkLayer(network_.layers.emplace_back(std::move(layer))); });
  }

  std::string label() {
    in_.expect("%");
    return in_.name();
  }

  Feature &feature(const std::string &label) {
    if (!features_.count(label))
      refuse("%", spellName(label), " is not declared");
    return *features_[label];
  }

  void declaration(const std::string &label, int64_t line) {
    if (!in_.accept("=") ||
        llvm::none_of(wordsOf(Role()), [&](StringRef role) { return in_.peek(role); }))
      refuse("%", spellName(label),
             " is not declared; add a line such as: %x = scratch fp16[16,8,8]");
    Feature declared{
        .id = int(network_.features.size()), .role = next<Role>(), .precision = next<Precision>()};
    const auto sizes = next<Indices>();
    if (sizes.size() != 3)
      refuse("a feature has 3 sizes, [channels,height,width], not ", sizes.size());
    std::tie(declared.channels, declared.height, declared.width) =
        std::tie(sizes[0], sizes[1], sizes[2]);
    readAttributes(declared);
    features_[label] = &network_.features.emplace_back(std::move(declared));
    checking(line, [&] { verifier_.checkFeature(*features_[label]); });
  }

  void definition() {
    const std::string name = in_.name();
    if (tensors_.count(name) || luts_.count(name))
      refuse("@", spellName(name), " is defined twice");
    in_.expect("=");
    if (in_.accept("lut"))
      luts_[name] = next<std::shared_ptr<const LutFunction>>();
    else
      tensors_[name] = next<Tensor>();
  }

  void addPort(const NamedView &port) {
    const Role role = port.view.feature->role == Role::Input ? Role::Input : Role::Output;
    verifier_.checkPort(
        (role == Role::Input ? network_.inputs : network_.outputs).emplace_back(port), role);
  }

  /// An input or output without a port statement gets the usual one, named as the feature is.
  void addMissingPorts() {
    std::map<int, NamedView> missing;
    for (const auto &[label, feature] : features_)
      if (feature->role == Role::Input || feature->role == Role::Output)
        missing[feature->id] = {.name = label, .view = {feature}};
    for (const NamedView &port : llvm::concat<NamedView>(network_.inputs, network_.outputs))
      missing.erase(port.view.feature->id);
    for (auto &[id, port] : missing) {
      Completer completer;
      fields(completer, port);
      addPort(port);
    }
  }

  template <size_t Index = 0>
  void readHead(Layer &layer, size_t index) {
    if constexpr (Index < std::variant_size_v<decltype(layer.head)>)
      index == Index ? readAttributes(layer.head.emplace<Index>())
                     : readHead<Index + 1>(layer, index);
  }

  void readWork(Layer &layer) {
    const int head = in_.choice(headWords());
    in_.expect("(");
    read(layer.input);
    in_.expect(")");
    readHead(layer, head);
    while (!layer.pooling && in_.accept("|"))
      in_.accept("pool") ? readAttributes(layer.pooling.emplace())
                         : read(layer.steps.emplace_back());
    if (in_.accept("starts_cascade"))
      readAttributes(layer.cascade);
    if (in_.accept("from"))
      layer.name = in_.name();
  }

  template <class T>
  void readAttributes(T &object) {
    Completer completer;
    if (in_.peek("{"))
      in_.list("{", "}", [&] {
        Reader reader{*this, completer.given.emplace_back(in_.name())};
        in_.expect("=");
        fields(reader, object);
        if (!llvm::is_contained(reader.seen, reader.wanted))
          refuse("there is no attribute ", quoted(reader.wanted),
                 " here; there are: ", joined(reader.seen));
      });
    fields(completer, object);
  }

  template <class T>
  T next() {
    T value{};
    read(value);
    return value;
  }

  template <class T>
  void read(T &value) {
    if constexpr (SpelledAsWord<T>) {
      value = T(in_.choice(wordsOf(value)));
    } else if constexpr (std::is_integral_v<T>) {
      const int64_t integer = in_.integer();
      if (!std::in_range<T>(integer) || integer < -kLargestInteger || integer > kLargestInteger)
        refuse(integer, " is out of range here");
      value = T(integer);
    } else if constexpr (std::is_floating_point_v<T>) {
      value = T(in_.number());
    } else if constexpr (requires { value.begin(); }) {
      if (in_.peek("..."))
        refuse("this list's items were left out; print it with dlac-opt to keep them");
      value.clear();
      in_.list("[", "]", [&] { readRun(value); });
    } else {
      readAttributes(value);
    }
  }

  /// `item`, `item x count`, `first..last` or `first..last by step`.
  template <class List>
  void readRun(List &items) {
    using T = typename List::value_type;
    T item = next<T>();
    int64_t count = in_.accept("x") ? next<int64_t>() : 1, step = 0;
    if constexpr (std::is_integral_v<T>)
      if (count == 1 && in_.accept("..")) {
        const int64_t distance = int64_t(next<T>()) - item;
        step = in_.accept("by") ? next<int64_t>() : 1;
        count = step != 0 && distance % step == 0 ? distance / step + 1 : 0;
      }
    if (count < 1 || int64_t(items.size()) + count > budget::kAxisSize)
      refuse("a run ends at its last item and has at least one, and a list has at most ",
             budget::kAxisSize);
    for (int64_t i = 0; i < count; ++i)
      if constexpr (std::is_integral_v<T>)
        items.push_back(T(item + i * step));
      else
        items.push_back(item);
  }

  template <class T>
  void read(std::optional<T> &value) {
    read(value.emplace());
  }
  void read(std::string &value) { value = in_.name(); }
  void read(TensorType &type) { type = in_.type(); }
  void read(Box &box) { box = boxIn(feature(label())); }

  void read(Pair &pair) {
    const auto items = next<Indices>();
    if (items.size() != pair.size())
      refuse("expected 2 numbers, found ", items.size());
    pair = {items[0], items[1]};
  }

  template <class T>
  T defined(const std::map<std::string, T> &definitions, StringRef kind) {
    const std::string name = in_.name();
    if (!definitions.count(name))
      refuse("@", spellName(name), " is not defined as a ", kind);
    return definitions.at(name);
  }

  void read(Tensor &tensor) {
    tensor = in_.accept("@") ? defined(tensors_, "tensor") : parseTensor(in_);
  }
  void read(std::shared_ptr<const Graph> &graph) { graph = parseGraph(in_); }

  /// Without a graph or a formula, its function is what its tables give.
  void read(std::shared_ptr<const LutFunction> &shared) {
    if (in_.accept("@"))
      return void(shared = defined(luts_, "LUT"));
    auto lut = next<LutFunction>();
    if (!lut.function)
      lut.function = lut.graph ? evaluatorOf(lut.graph) : lut.fit;
    shared = std::make_shared<LutFunction>(std::move(lut));
  }

  /// Each axis is `begin:end`, or an end alone.
  Box boxIn(Feature &whole) {
    if (!in_.peek("["))
      return whole.whole();
    std::vector<Span> spans;
    in_.list("[", "]", [&] {
      const auto first = next<int64_t>();
      spans.push_back(in_.accept(":") ? Span{first, next<int64_t>() - first} : Span{0, first});
    });
    if (spans.size() != 3)
      refuse("a box has 3 axes, [channels,rows,columns], not ", spans.size());
    return {&whole, spans[0], spans[1], spans[2]};
  }

  void read(SdpStep &step) {
    read(step.kind);
    if (step.kind == SdpStep::Kind::Table)
      read(step.lutFunction);
    if (step.kind == SdpStep::Kind::Table || step.kind == SdpStep::Kind::Relu)
      return;
    step.needsFp32 = in_.accept("fp32");
    step.tensorIsPerLane = in_.accept("per_lane");
    in_.peek("%") ? read(step.tensor) : read(step.constants);
  }

  Scanner in_;
  Network &network_;
  NetworkVerifier verifier_;
  int64_t checkedLine_ = 0;
  std::map<std::string, Feature *> features_;
  std::map<std::string, Tensor> tensors_;
  std::map<std::string, std::shared_ptr<const LutFunction>> luts_;
};

} // namespace

void parseNetwork(StringRef source, Network &network) {
  NetworkParser parser(source, network);
  try {
    parser.parse();
  } catch (const Error &error) {
    refuse("line ", parser.lineNumber(), ": ", error.what());
  }
}

} // namespace dlac::nvdla::backend
