#include "frontend/common/Inputs.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>

namespace dlac::importer {
namespace {

using Names = llvm::SetVector<StringRef>;

/// As a shell needs it.
std::string shellWord(const std::string &word) {
  const auto isPlain = [](char c) { return llvm::isAlnum(c) || StringRef("_-.:/=").contains(c); };
  return llvm::all_of(word, isPlain) ? word : quoted(word);
}

template <class Map>
void checkNames(const Map &given, const Names &known, StringRef option, StringRef what) {
  for (const auto &[name, value] : given)
    if (!known.count(name))
      refuse(option, " names ", quoted(name), ", but the model has no such ", what, "; it has ",
             known.empty() ? "none" : joined(llvm::map_range(known, quoted)));
}

void checkOptionNames(ArrayRef<ModelPort> ports, const ImportOptions &options,
                      ArrayRef<StringRef> weights) {
  Names inputs, dims;
  for (const ModelPort &port : ports) {
    inputs.insert(port.name);
    if (port.shape)
      for (const DeclaredDim &dim : *port.shape)
        if (dim.size < 0)
          dims.insert(dim.name);
  }
  checkNames(options.inputShapes, inputs, "--input-shape", "input");
  checkNames(options.partShapes, inputs, "a sequence's shape", "input");
  if (options.dims.contains(kLoopTripsDim))
    dims.insert(kLoopTripsDim);
  checkNames(options.dims, dims, "--dim", "dimension in its inputs");
  for (const auto &[name, tensor] : options.constants)
    if (llvm::is_contained(weights, name))
      inputs.insert(name);
  checkNames(options.constants, inputs, "--constant", "input");
}

void checkFits(const ModelPort &port, ArrayRef<int64_t> sizes) {
  if (!mayMatch(port, toShape(sizes)))
    refuse("it has the shape ", port, ", but is given [", joined(sizes, ","), "]",
           sizes.size() == port.shape->size() ? "; dlac set-dims changes a fixed dimension" : "");
}

/// --input-shape gives the tensors of a sequence "x" as "x.0", "x.1" and so on.
ImportOptions withPartShapes(ArrayRef<ModelPort> ports, ImportOptions options) {
  for (const ModelPort &port : ports) {
    std::vector<Ints> shapes;
    while (port.isSequence() && options.inputShapes.contains(text(port.name, ".", shapes.size())))
      shapes.push_back(options.inputShapes.extract(text(port.name, ".", shapes.size())).mapped());
    if (!shapes.empty())
      options.partShapes.emplace(port.name, std::move(shapes));
  }
  return options;
}

class InputBinder {
public:
  InputBinder(ArrayRef<ModelPort> ports, const ImportOptions &options, Graph &graph)
      : options_(options), ports_(ports), graph_(graph) {}

  std::vector<InputParts> bind() {
    for (const auto &[name, range] : options_.dims) {
      if (range.least < 0)
        refuse("--dim gives ", quoted(name), " the negative size ", range.least);
      dims_.emplace(name, Dim::symbol(name, range.least, range.most));
    }
    for (const ModelPort &port : ports_)
      withContext("input " + quoted(port.name), [&] { learnDims(port); });
    deriveSums();
    refuseUnboundDims();
    std::vector<InputParts> inputs;
    for (const ModelPort &port : ports_)
      inputs.push_back(withContext("input " + quoted(port.name), [&] { return addInput(port); }));
    return inputs;
  }

private:
  std::optional<Ints> givenSizes(const ModelPort &port) const {
    if (options_.constants.contains(port.name))
      return options_.constants.at(port.name).sizes();
    if (options_.inputShapes.contains(port.name))
      return options_.inputShapes.at(port.name);
    return {};
  }

  bool hasGivenParts(const ModelPort &port) const {
    return port.kind != PortKind::Tensor && options_.partShapes.contains(port.name);
  }

  void learnDims(const ModelPort &port) {
    const std::optional<Ints> sizes = givenSizes(port);
    if (!sizes || !port.shape)
      return;
    checkFits(port, *sizes);
    for (const auto &[dim, size] : llvm::zip(*port.shape, *sizes)) {
      if (dim.size >= 0)
        continue;
      givenDims_.emplace(dim.name, size);
      const Dim bound = dims_.emplace(dim.name, size).first->second;
      if (options_.dims.contains(dim.name) && (size < bound.least() || size > bound.most()))
        refuse("its shape has ", size, " for ", quoted(dim.name), ", which contradicts --dim ",
               dim.name, "=", bound.least(), bound.isStatic() ? "" : text("..", bound.most()));
    }
  }

  /// The value of a name such as "past + current" or "past + 1", if `sizes` has all its parts.
  static std::optional<Dim> sumOf(StringRef name, const std::map<std::string, Dim> &sizes) {
    if (!name.contains('+'))
      return {};
    Dim sum = 0;
    for (const StringRef part : llvm::split(name, '+')) {
      const auto known = sizes.find(part.trim().str());
      uint32_t number = 0;
      if (known == sizes.end() && part.trim().getAsInteger(10, number))
        return {};
      sum = sum + (known == sizes.end() ? Dim(number) : known->second);
    }
    return sum;
  }

  /// Optimum writes "past_length + 1" for "past_length + length", whatever that length is.
  static std::string meaningOf(StringRef name, const std::map<std::string, Dim> &named) {
    const auto [past, step] = name.split('+');
    StringRef current = past.trim();
    return step.trim() == "1" && current.consume_front("past_") && named.contains(current.str())
               ? text(past, "+", current)
               : name.str();
  }

  /// A size that is given overrules the sum.
  void deriveSums() {
    std::map<std::string, Dim> named;
    for (const ModelPort &port : ports_)
      for (const DeclaredDim &dim : port.shape.value_or(std::vector<DeclaredDim>()))
        if (dim.size < 0)
          named.emplace(dim.name, 0);
    for (const auto &[name, unused] : named) {
      const std::string parts = meaningOf(name, named);
      if (options_.dims.contains(name) || !sumOf(parts, named) ||
          (givenDims_.contains(name) && sumOf(parts, givenDims_) != givenDims_.at(name)))
        continue;
      sums_.insert(name);
      if (const std::optional<Dim> sum = sumOf(parts, dims_))
        dims_[name] = *sum;
    }
  }

  void refuseUnboundDims() const {
    std::vector<std::string> inputs, remedies;
    Names unbound;
    for (const ModelPort &port : ports_) {
      if (!port.shape || hasGivenParts(port) || port.isSequence())
        continue;
      const auto isUnbound = [&](const DeclaredDim &dim) {
        return dim.size < 0 && !dims_.contains(dim.name) && !sums_.contains(dim.name);
      };
      for (const DeclaredDim &dim : llvm::make_filter_range(*port.shape, isUnbound))
        if (unbound.insert(dim.name))
          remedies.push_back("--dim " + shellWord(dim.name + "=SIZE"));
      if (llvm::any_of(*port.shape, isUnbound))
        inputs.push_back(text("input ", quoted(port.name), " is ", port));
    }
    if (!unbound.empty())
      refuse(joined(inputs, " and "), ", and no size is given for ",
             joined(llvm::map_range(unbound, quoted)), "; add ", joined(remedies, " "),
             " (on the C target SIZE may be a range, such as 1..8)");
  }

  /// An input's own shape overrules a size that another input gave to the same name, since
  /// exporters reuse names such as "None" for dimensions that have nothing in common.
  Shape shapeOf(const ModelPort &port) const {
    const std::optional<Ints> sizes = givenSizes(port);
    if (!port.shape && !sizes)
      refuse("the model declares no shape for it; add --input-shape ",
             shellWord(port.name + "=SIZExSIZE..."));
    Shape shape = sizes ? toShape(*sizes) : Shape(port.shape->size());
    for (size_t axis = 0; port.shape && axis < shape.size(); ++axis) {
      const DeclaredDim &dim = (*port.shape)[axis];
      if (dim.size >= 0)
        shape[axis] = dim.size;
      else if (!sizes || options_.dims.contains(dim.name) ||
               (sums_.contains(dim.name) && !dims_.at(dim.name).isStatic()))
        shape[axis] = dims_.at(dim.name);
    }
    return shape;
  }

  Value *addPart(const ModelPort &port, StringRef name, Shape shape) {
    if (!port.element)
      refuse("the model declares no element type for it");
    const TensorType type{*port.element, std::move(shape)};
    checkLimits(type);
    return graph_.addInput(name, type);
  }

  InputParts addInput(const ModelPort &port) {
    if (options_.constants.contains(port.name) && !port.isSequence()) {
      const Tensor &tensor = options_.constants.at(port.name);
      if (port.element && tensor.element() != *port.element)
        refuse("it has the type ", port, ", but --constant gives ", tensor.type());
      return {graph_.addConstant(tensor, port.name)};
    }
    if (!hasGivenParts(port)) {
      if (port.isSequence())
        refuse("it is a sequence; give the shape of each of its tensors, as in --input-shape ",
               shellWord(port.name + ".0=2x3"));
      return {addPart(port, port.name, shapeOf(port))};
    }
    InputParts parts;
    for (const Ints &sizes : options_.partShapes.at(port.name))
      parts.push_back(addPart(port, text(port.name, ".", parts.size()), toShape(sizes)));
    return parts;
  }

  const ImportOptions &options_;
  ArrayRef<ModelPort> ports_;
  Graph &graph_;
  std::map<std::string, Dim> dims_;
  /// The sizes that the inputs' shapes give, whatever range --dim allows.
  std::map<std::string, Dim> givenDims_;
  /// The names whose sizes follow from others.
  llvm::StringSet<> sums_;
};

} // namespace

std::vector<InputParts> addInputs(ArrayRef<ModelPort> ports, const ImportOptions &options,
                                  Graph &graph, ArrayRef<StringRef> weights) {
  const ImportOptions completed = withPartShapes(ports, options);
  checkOptionNames(ports, completed, weights);
  return InputBinder(ports, completed, graph).bind();
}

bool mayMatch(const ModelPort &port, ArrayRef<Dim> shape) {
  const auto agrees = [](Dim size, const DeclaredDim &dim) {
    return dim.size < 0 || (size.least() <= dim.size && dim.size <= size.most());
  };
  return !port.shape ||
         std::equal(shape.begin(), shape.end(), port.shape->begin(), port.shape->end(), agrees);
}

} // namespace dlac::importer
