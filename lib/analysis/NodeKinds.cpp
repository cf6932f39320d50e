#include "analysis/NodeKinds.h"

#include "ir/ops/MatMul.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Window.h"
#include "ir/ops/integer/IntegerLayers.h"

namespace dlac {

bool applies(const Node &node, UnaryFn fn) {
  return node.as<UnaryOp>() && node.as<UnaryOp>()->fn == fn;
}

bool applies(const Node &node, BinaryFn fn) {
  return node.as<BinaryOp>() && node.as<BinaryOp>()->fn == fn;
}

bool isElementwise(const Node &node) {
  return node.as<UnaryOp>() || node.as<BinaryOp>() || node.as<FakeQuantizeOp>();
}

bool onlyMoves(const Node &node) {
  return node.as<ReshapeOp>() || node.as<TransposeOp>() || node.as<SliceOp>() ||
         node.as<ExpandOp>() || node.as<GatherOp>() || node.as<DepthToSpaceOp>() ||
         node.as<SpaceToDepthOp>() || node.as<ConcatOp>() || node.as<PadOp>();
}

bool sumsProducts(const Node &node) {
  return node.as<ConvOp>() || node.as<ConvTransposeOp>() || node.as<MatMulOp>();
}

bool hasConstantWeights(const Node &node) {
  return sumsProducts(node) && node.input(1)->constant() &&
         (!node.input(2) || node.input(2)->constant());
}

bool hasOneConstantFilter(const Node &node) {
  return hasConstantWeights(node) &&
         (!node.as<MatMulOp>() ||
          product(ArrayRef<Dim>(node.input(1)->shape()).drop_back(2)) == Dim(1));
}

int64_t kernelAxisOf(const Node &layer) {
  if (const auto *matMul = layer.as<MatMulOp>())
    return layer.input(1)->rank() - (matMul->transposeB ? 2 : 1);
  return layer.as<ConvTransposeOp>() ? 1 : 0;
}

llvm::DenseMap<const Value *, int> depthsOf(const Graph &graph) {
  llvm::DenseMap<const Value *, int> depths;
  for (const Node &node : graph.nodes()) {
    int depth = 0;
    for (const Value *operand : node.inputs())
      depth = std::max(depth, depths.lookup(operand));
    for (const Value *result : node.outputs())
      depths[result] =
          depth + (sumsProducts(node) || node.as<IntegerConvOp>() || node.as<IntegerMatMulOp>());
  }
  return depths;
}

} // namespace dlac
