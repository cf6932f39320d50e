#include "frontend/caffe/Import.h"

#include "frontend/caffe/Ending.h"
#include "frontend/caffe/graph/DataLayers.h"
#include "frontend/caffe/layers/Rules.h"
#include "frontend/common/Inputs.h"

#include <llvm/ADT/StringSet.h>

namespace dlac::importer::caffe {
namespace {

constexpr size_t kMostProblemsShown = 20;

void refuseUnknown(const Net &net) {
  std::vector<std::string> problems;
  for (const Layer &layer : net.layers) {
    if (!findRule(layer))
      problems.push_back(layer.describe() + ": dlac has no layer of this type");
    else if (!layer.unknownFields.empty())
      problems.push_back(text(layer.describe(), ": dlac does not know the field ",
                              joined(layer.unknownFields), ", which may change the result"));
  }
  if (problems.size() == 1)
    refuse(problems.front(), "; take it out of the prototxt if the network can do without");
  if (!problems.empty())
    refuse(problems.size(), " layers cannot be imported:\n  ",
           joined(ArrayRef(problems).take_front(kMostProblemsShown), "\n  "));
}

/// Whether its tops are the memory of its bottom.
bool sharesMemory(const Layer &layer) {
  return layer.is("Split") || layer.is("Flatten") || layer.is("Reshape") ||
         (layer.is("Concat") && layer.bottoms.size() == 1) ||
         (layer.is("Slice") && layer.tops.size() == 1);
}

class NetImporter {
public:
  NetImporter(const Model &model, Graph &graph) : model_(model), graph_(graph) {}

  void run(const ImportOptions &options) {
    const std::vector<ModelPort> ports = model_.ports(options).inputs;
    const std::vector<InputParts> inputs = addInputs(ports, options, graph_);
    for (const auto &[port, parts] : llvm::zip(ports, inputs)) {
      if (parts[0]->type().elementCount() == 0)
        refuse("input ", quoted(port.name), " is ", parts[0]->type(), ", which has no elements");
      blobs_[port.name] = {parts[0]};
      names_.insert(port.name);
    }
    for (const Layer &layer : model_.net.layers)
      withContext(layer.describe(), [&] { add(layer); });
    for (const Layer &layer : model_.net.layers)
      withContext(layer.describe(), [&] { checkBlobsTaken(layer); });
    nameValues();
    for (const std::string &name : model_.net.outputs)
      graph_.addOutput(name, blobs_[name].value);
  }

private:
  struct Blob {
    Value *value = nullptr;
    /// The blobs in the same memory, if there are others.
    std::shared_ptr<std::vector<std::string>> sharers = {};
    bool isView = false;
  };
  struct Result {
    Value *value;
    StringRef blob, layer;
  };

  void add(const Layer &layer) {
    SmallVector<Value *> bottoms;
    for (const std::string &name : layer.bottoms)
      bottoms.push_back(blobs_[name].value);
    const LayerRule &rule = *findRule(layer);
    LayerImport n(graph_, layer, rule, bottoms, model_.weights, results_.size());
    const Tops tops = rule.import(n);
    if (tops.size() < layer.tops.size())
      refuse("it has ", layer.tops.size(), " tops, but gives ", tops.size());
    if (n.takenBlobCount() > 0 && !blobsTaken_.try_emplace(layer.name, n.takenBlobCount()).second)
      refuse("an earlier layer with weights has the same name, so Caffe would load only that one");
    for (const auto &[name, value] : llvm::zip(layer.tops, tops)) {
      write(n, name, value);
      results_.push_back({value, name, layer.name});
    }
    if (sharesMemory(layer))
      share(layer);
  }

  /// In Caffe, a layer that runs in place on a view changes all the blobs in that memory.
  void write(Builder &builder, const std::string &name, Value *value) {
    Blob &blob = blobs_[name];
    if (blob.isView && product(blob.value->shape()) == product(value->shape()))
      for (const std::string &other : *blob.sharers)
        if (other != name && product(blobs_[other].value->shape()) == product(value->shape()))
          blobs_[other].value = builder.reshape(value, blobs_[other].value->shape());
    blob.value = value;
  }

  void share(const Layer &layer) {
    auto &sharers = blobs_[layer.bottoms.front()].sharers;
    if (!sharers)
      sharers = std::make_shared<std::vector<std::string>>(layer.bottoms);
    for (const std::string &name : layer.tops)
      if (name != layer.bottoms.front()) {
        sharers->push_back(name);
        blobs_[name].sharers = sharers;
        blobs_[name].isView = true;
      }
  }

  void checkBlobsTaken(const Layer &layer) const {
    const size_t stored = model_.weights.storedFor(layer).size();
    if (const size_t taken = blobsTaken_.lookup(layer.name); stored > taken)
      refuse("it takes ", taken, " blob(s), but ", stored,
             " are stored for it; the weights belong to another network");
  }

  void nameValues() {
    for (const Result &result : results_)
      if (result.value->name.empty() && blobs_[result.blob].value == result.value &&
          names_.insert(result.blob).second)
        result.value->name = result.blob.str();
    for (const Result &result : results_) {
      std::string name = text(result.blob, "@", result.layer);
      if (names_.contains(name))
        name += text("@", &result - results_.data());
      if (result.value->name.empty() && names_.insert(name).second)
        result.value->name = name;
    }
  }

  const Model &model_;
  Graph &graph_;
  llvm::StringMap<Blob> blobs_;
  std::vector<Result> results_;
  llvm::StringMap<size_t> blobsTaken_;
  llvm::StringSet<> names_;
};

} // namespace

void importNet(const Model &model, const ImportOptions &options, Graph &graph) {
  refuseUnknown(model.net);
  NetImporter(model, graph).run(options);
}

std::vector<std::string> warningsOf(const Model &model) {
  std::vector<std::string> warnings;
  for (const NetInput &input : model.net.inputs)
    if (input.source && input.port.name == input.source->tops[0] &&
        normalizesPictures(*input.source))
      warnings.push_back(text("input ", quoted(input.port.name), " is the top of ",
                              input.source->describe(),
                              ", so give it pictures with that layer's mean and scale applied"));
  if (const std::optional<std::string> warning = checkEnding(model))
    warnings.push_back(*warning);
  return warnings;
}

} // namespace dlac::importer::caffe
