#include "frontend/common/LoopSeeds.h"

#include "ir/Builder.h"
#include "ir/ops/Control.h"
#include "ir/ops/signal/Random.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::importer {
namespace {

/// Odd, so that seeds stay distinct, and large, so that the trips of nearby seeds do too.
constexpr int64_t kTripSeedFactor = 0x5851f42d4c957f2d;

void passSeedOn(Graph &graph, Value *seed);

/// A copy of a region that takes the outer seed as its last input.
std::unique_ptr<Graph> withSeedInput(const Graph &region, bool isLoop) {
  std::unique_ptr<Graph> copy = region.clone();
  Value *seed = copy->addInput({}, {ElementType::I64, {}});
  if (isLoop) {
    Builder builder(copy->nodes().front());
    Value *factor = builder.constant(Tensor::ofInts({}, {kTripSeedFactor}));
    seed = builder.binary(BinaryFn::Add, builder.binary(BinaryFn::Mul, seed, factor),
                          copy->inputs().front());
  }
  passSeedOn(*copy, seed);
  return copy;
}

/// `seed` is null in the model's own graph.
void passSeedOn(Graph &graph, Value *seed) {
  for (Node &node : llvm::make_early_inc_range(graph.nodes())) {
    if (node.as<SeedOp>() && seed)
      graph.replaceUses(node.output(), seed);
    if (node.regions().empty() || !readsSeed(node))
      continue;
    Builder builder(node);
    SmallVector<Value *> operands(node.inputs().begin(), node.inputs().end());
    operands.push_back(seed ? seed : builder.add(SeedOp{}, {}));
    Regions regions;
    for (const auto &region : node.regions())
      regions.push_back(withSeedInput(*region, node.as<LoopOp>() != nullptr));
    const Node &seeded = builder.addNode(node.op(), operands, std::move(regions));
    for (const auto &[old, result] : llvm::zip(node.outputs(), seeded.outputs()))
      graph.replaceUses(old, result);
    graph.erase(node);
  }
}

} // namespace

void varySeedsInLoops(Graph &graph) {
  passSeedOn(graph, nullptr);
}

} // namespace dlac::importer
