#include "targets/c/Tuned.h"

#include "passes/Passes.h"
#include "targets/c/emit/plans/Plans.h"
#include "targets/c/passes/TunedPasses.h"

namespace dlac {

using namespace tuned;

namespace {

bool usesOneDnn(const TunedOptions &options) {
  return options.kernels == "onednn";
}

/// Packed weights, scratch memory and unrolled tiles all buy speed with size.
bool staysPlain(const TunedOptions &options) {
  return options.forSize && !usesOneDnn(options);
}

} // namespace

NhwcAliases tuneGraph(Graph &graph, const TunedOptions &options, PassManager &passes) {
  if (staysPlain(options))
    return {};
  NhwcAliases aliases;
  CpuModel cpuModel = describeCpu(options.cpu);
  cpuModel.hasOneDnn = usesOneDnn(options);
  passes.run({{"reorder-pools", "Averages on whichever side of a 1x1 convolution is less work",
               reorderPools}},
             graph);
  // The analysis knows only the core operators, so it comes before any is lowered.
  const Demands demands(graph);
  const Pass pipeline[] = {
      {"lower-to-nhwc", "Puts convolutions, and what lies between them, in NHWC",
       [&](Graph &g) { return lowerToNhwc(g, demands, cpuModel, aliases); }},
      {"fuse-prologues", "Moves a scale, shift and ReLU into the convolution after them",
       fusePrologues},
      {"lower-matmuls", "Packs constant matrices, and reads transposed ones where they lie",
       [&](Graph &g) { return lowerMatMuls(g, demands, cpuModel); }},
      {"dequantize-constants", "Makes floats of the quantised weights that remain",
       foldConstantsAndDequantize},
      {"vectorize-activations", "Gives the remaining transcendental activations vector kernels",
       vectorizeActivations}};
  passes.run(pipeline, graph);
  return aliases;
}

std::optional<Plan> planTunedNode(const Node &node, const TunedOptions &options) {
  if (staysPlain(options))
    return std::nullopt;
  if (std::optional<Plan> plan = planNhwcNode(node, describeCpu(options.cpu)))
    return plan;
  return planMatrixNode(node);
}

std::vector<std::string> tunedLinkFlags(const TunedOptions &options) {
  if (usesOneDnn(options))
    return {"-ldnnl"};
  return {};
}

} // namespace dlac
