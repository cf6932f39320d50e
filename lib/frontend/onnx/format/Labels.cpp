#include "frontend/onnx/format/Labels.h"

#include "frontend/onnx/format/TypeCodes.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/ADT/StringSet.h>

#include <numeric>

namespace dlac::importer {
namespace {

using Strings = std::vector<std::string>;

/// They move strings as they do numbers.
constexpr StringRef kMoversOfStrings[] = {"ArrayFeatureExtractor",
                                          "Concat",
                                          "Expand",
                                          "Flatten",
                                          "Gather",
                                          "GatherElements",
                                          "GatherND",
                                          "Identity",
                                          "Reshape",
                                          "SequenceConstruct",
                                          "Slice",
                                          "Split",
                                          "Squeeze",
                                          "Tile",
                                          "Transpose",
                                          "Unsqueeze",
                                          "Where"};
/// Their results are the same for strings as for the indices.
constexpr StringRef kReadersOfStrings[] = {"Equal", "Shape", "Size"};

Attribute *attributeNamed(OnnxNode &node, StringRef name) {
  const auto found =
      llvm::find_if(node.attributes, [&](const Attribute &each) { return each.name == name; });
  return found == node.attributes.end() ? nullptr : &*found;
}

/// Removes the attribute, and gives the strings that it holds, if it holds any.
std::optional<Strings> takeStrings(OnnxNode &node, StringRef name) {
  const Attribute *attribute = attributeNamed(node, name);
  if (!attribute)
    return {};
  std::optional<Strings> strings;
  if (attribute->kind == Attribute::Kind::Tensor) {
    if (std::optional<StringTensor> tensor = attribute->tensor.strings())
      strings = std::move(tensor->strings);
  } else if (attribute->kind == Attribute::Kind::Strings ||
             attribute->kind == Attribute::Kind::String) {
    strings = attribute->strings;
  }
  if (strings)
    node.attributes.erase(node.attributes.begin() + (attribute - node.attributes.data()));
  return strings && strings->empty() ? std::nullopt : strings;
}

void setIntegers(OnnxNode &node, StringRef name, Ints integers,
                 Attribute::Kind kind = Attribute::Kind::Integers) {
  llvm::erase_if(node.attributes, [&](const Attribute &each) { return each.name == name; });
  node.attributes.push_back({.name = name.str(), .kind = kind, .integers = std::move(integers)});
}

class StringReplacer {
public:
  explicit StringReplacer(OnnxGraph &graph) : graph_(graph) {}

  void run() {
    for (const ModelPort &port : graph_.inputs)
      if (port.labelling != Labelling::None)
        refuse(
            "input ", quoted(port.name),
            ": string tensors and maps are not supported; encode them as numbers before the model");
    replaceInitializers();
    for (OnnxNode &node : graph_.nodes)
      withContext(node.describe(), [&] { replaceIn(node); });
    for (ModelPort &port : graph_.outputs)
      label(port);
  }

private:
  Ints indicesOf(ArrayRef<std::string> strings) {
    Ints indices;
    for (const std::string &string : strings) {
      const auto [entry, isNew] = indices_.try_emplace(string, int64_t(labels_.size()));
      if (isNew)
        labels_.push_back(string);
      indices.push_back(entry->second);
    }
    return indices;
  }

  /// Those of more axes stay, and are refused where they are read.
  void replaceInitializers() {
    std::vector<OnnxNode> constants;
    std::erase_if(graph_.initializers, [&](const auto &initializer) {
      const std::optional<StringTensor> tensor = initializer.second.strings();
      if (!tensor || tensor->sizes.size() > 1 ||
          product(tensor->sizes) != int64_t(tensor->strings.size()))
        return false;
      OnnxNode &node = constants.emplace_back(
          OnnxNode{.opType = "Constant", .outputs = {initializer.first.str()}});
      if (tensor->sizes.empty())
        setIntegers(node, "value_int", indicesOf(tensor->strings), Attribute::Kind::Integer);
      else
        setIntegers(node, "value_ints", indicesOf(tensor->strings));
      strings_.insert(initializer.first);
      return true;
    });
    graph_.nodes.insert(graph_.nodes.begin(), std::move_iterator(constants.begin()),
                        std::move_iterator(constants.end()));
  }

  /// Says whether there were strings.
  bool replaceAttribute(OnnxNode &node, StringRef name, StringRef replacement) {
    const std::optional<Strings> strings = takeStrings(node, name);
    if (strings)
      setIntegers(node, replacement, indicesOf(*strings));
    return strings.has_value();
  }

  /// Gives CategoryMapper, and LabelEncoder's first form, keys and values. Both map either way.
  static void orientMapping(OnnxNode &node, bool takesStrings) {
    std::optional<Strings> strings = takeStrings(node, "cats_strings");
    if (!strings)
      strings = takeStrings(node, "classes_strings");
    if (!strings)
      return;
    const StringRef numbers = takesStrings ? "values_int64s" : "keys_int64s";
    if (Attribute *given = attributeNamed(node, "cats_int64s")) {
      given->name = numbers.str();
    } else {
      Ints positions(strings->size());
      std::iota(positions.begin(), positions.end(), 0);
      setIntegers(node, numbers, positions);
    }
    node.attributes.push_back({.name = takesStrings ? "keys_strings" : "values_strings",
                               .kind = Attribute::Kind::Strings,
                               .strings = *strings});
  }

  /// Says whether the results are strings.
  bool replaceInEncoder(OnnxNode &node, bool takesStrings) {
    orientMapping(node, takesStrings);
    const bool hasStringKeys = replaceAttribute(node, "cats_strings", "cats_int64s") ||
                               replaceAttribute(node, "keys_strings", "keys_int64s") ||
                               replaceAttribute(node, "keys_tensor", "keys_int64s");
    if (hasStringKeys != takesStrings)
      refuse("of its keys and its input only one holds strings");
    if (!replaceAttribute(node, "values_strings", "values_int64s") &&
        !replaceAttribute(node, "values_tensor", "values_int64s"))
      return false;
    const Strings fallback =
        takeStrings(node, "default_tensor")
            .value_or(takeStrings(node, "default_string").value_or(Strings{"_Unused"}));
    setIntegers(node, "default_int64", indicesOf(fallback[0]), Attribute::Kind::Integer);
    return true;
  }

  void replaceInZipMap(OnnxNode &node) {
    Strings keys;
    if (const std::optional<Strings> strings = takeStrings(node, "classlabels_strings"))
      setIntegers(node, "classlabels_int64s", indicesOf(keys = *strings));
    else if (const Attribute *numbers = attributeNamed(node, "classlabels_int64s"))
      for (const int64_t number : numbers->integers)
        keys.push_back(text(number));
    mapKeys_[node.outputs[0]] = std::move(keys);
  }

  /// Says whether its first result holds strings.
  bool replaceInMlNode(OnnxNode &node, bool takesStrings) {
    const StringRef op = node.opType;
    if (op == "LabelEncoder" || op == "CategoryMapper")
      return replaceInEncoder(node, takesStrings);
    if (op == "OneHotEncoder" &&
        replaceAttribute(node, "cats_strings", "cats_int64s") == takesStrings)
      return false;
    if (takesStrings || op == "OneHotEncoder")
      refuseStrings();
    if (op == "ZipMap")
      replaceInZipMap(node);
    return replaceAttribute(node, "classlabels_strings",
                            op == "TreeEnsembleClassifier" ? "classlabels_int64s"
                                                           : "classlabels_ints");
  }

  [[noreturn]] static void refuseStrings() {
    refuse("string tensors are supported only as class labels, which may be moved, compared and "
           "encoded");
  }

  void replaceIn(OnnxNode &node) {
    const auto holdsStrings = [&](const std::string &name) { return strings_.contains(name); };
    for (const Attribute &attribute : node.attributes)
      if (attribute.graph && llvm::any_of(attribute.graph->captures, holdsStrings))
        refuseStrings();
    const bool takesStrings = llvm::any_of(node.inputs, holdsStrings);
    const bool isMl = node.domain == "ai.onnx.ml", isStandard = isMl || node.domain.empty();
    if (node.outputs.empty() || node.inputs.empty())
      return;
    if (const Attribute *to = attributeNamed(node, "to");
        takesStrings && node.opType == "Cast" && to && to->integers == Ints{kStringCode}) {
      node.opType = "Identity";
      node.attributes.clear();
    }
    if (node.opType == "Identity" && mapKeys_.count(node.inputs[0]))
      mapKeys_[node.outputs[0]] = mapKeys_.lookup(node.inputs[0]);
    if (isStandard && llvm::is_contained(kMoversOfStrings, node.opType)) {
      if (takesStrings)
        strings_.insert(node.outputs.begin(), node.outputs.end());
    } else if (isMl) {
      if (replaceInMlNode(node, takesStrings))
        strings_.insert(node.outputs[0]);
    } else if (takesStrings &&
               !(isStandard && llvm::is_contained(kReadersOfStrings, node.opType))) {
      refuseStrings();
    }
  }

  void label(ModelPort &port) const {
    if (strings_.contains(port.name)) {
      port.labelling = Labelling::Elements;
      port.labels = labels_;
    } else if (mapKeys_.count(port.name)) {
      port = {.name = port.name,
              .element = ElementType::F32,
              .labelling = Labelling::Columns,
              .labels = mapKeys_.lookup(port.name)};
    } else if (port.labelling != Labelling::None) {
      refuse("output ", quoted(port.name),
             ": string tensors and maps are supported only as a classifier's results");
    }
  }

  OnnxGraph &graph_;
  Strings labels_;
  llvm::StringMap<int64_t> indices_;
  /// The names of the tensors that hold strings.
  llvm::StringSet<> strings_;
  /// By the name of a result of ZipMap.
  llvm::StringMap<Strings> mapKeys_;
};

} // namespace

void declareElement(ModelPort &port, int64_t code) {
  if (code == kStringCode) {
    port.element = ElementType::I64;
    port.labelling = Labelling::Elements;
  } else if (code != 0) {
    port.element = withContext(quoted(port.name), [&] { return elementOfCode(code); });
  }
}

void replaceStrings(OnnxGraph &graph) {
  StringReplacer(graph).run();
}

} // namespace dlac::importer
