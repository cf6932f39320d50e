#include "frontend/caffe/layers/Rules.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::importer::caffe {
namespace {

ArrayRef<LayerRule> allRules() {
  static const std::vector<LayerRule> rules = [] {
    std::vector<LayerRule> all;
    for (const auto family : {activationLayers, arithmeticLayers, detectionLayers, movementLayers,
                              normalizationLayers, recurrentLayers, resamplingLayers, windowLayers})
      llvm::append_range(all, family());
    llvm::sort(all, [](const LayerRule &a, const LayerRule &b) { return a.type < b.type; });
    return all;
  }();
  return rules;
}

} // namespace

const LayerRule *findRule(const Layer &layer) {
  const LayerRule *found =
      llvm::find_if(allRules(), [&](const LayerRule &rule) { return layer.is(rule.type); });
  return found == allRules().end() ? nullptr : found;
}

std::vector<SourceOperator> listLayers() {
  std::vector<SourceOperator> layers;
  for (const LayerRule &rule : allRules())
    layers.push_back({.name = rule.type.str(), .coreOps = rule.coreOps});
  return layers;
}

} // namespace dlac::importer::caffe
