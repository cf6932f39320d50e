// Each kernel, as text for each element type, is clean C that computes what the library does.

#include "ir/Builder.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Resize.h"
#include "ir/ops/Window.h"
#include "kernels/Plan.h"
#include "support/system/Files.h"
#include "tests/unit/c/Programs.h"
#include "tests/unit/c/Toolchains.h"

namespace dlac::testing {
namespace {

/// Adds the node as an output, unless the operator does not take those operands.
void offer(Graph &graph, const Op &op, ArrayRef<Value *> operands) {
  refusalOf([&] {
    const Node &node = graph.addNode(op, operands);
    planNode(node);
    graph.addOutput(text(op.name(), op.attributeText(), operands[0]->type()), node.output());
  });
}

void addPointwise(Graph &graph, Value *x, Value *row) {
  for (size_t fn = 0; fn < spellings(UnaryFn()).size(); ++fn)
    offer(graph, UnaryOp{UnaryFn(fn), 0.5, 1.5}, {x});
  for (size_t fn = 0; fn < spellings(BinaryFn()).size(); ++fn)
    offer(graph, BinaryOp{BinaryFn(fn)}, {x, row});
}

void addStructured(Graph &graph, Value *x) {
  Value *indices = graph.addConstant(Tensor::ofInts({2}, {-1, 0}));
  const Window window = Window::dense({2, 4});
  for (const Op &op : std::initializer_list<Op>{
           PoolOp{PoolKind::Max, window}, PoolOp{PoolKind::Average, window},
           TransposeOp{{3, 1, 0, 2}}, PadOp{{0, 1, 0, 2}, {1, 0, 0, 1}, PadMode::Reflect},
           SpaceToDepthOp{2}, ReduceOp{ReduceKind::Mean, {1}}, ReduceOp{ReduceKind::Min, {0, 3}},
           ArgReduceOp{2}, SoftmaxOp{1}, LayerNormOp{2, 1e-5}, LrnOp{3, 0.1, 0.75, 1},
           ResizeOp{{2, 2, 3, 7}}, ResizeOp{.shape = {2, 2, 3, 3}, .mode = ResizeMode::Cubic}})
    offer(graph, op, {x});
  for (const Op &op : std::initializer_list<Op>{ConvOp{window}, ConvTransposeOp{window},
                                                MatMulOp{.transposeB = true}, ConcatOp{2}})
    offer(graph, op, {x, x});
  offer(graph, GatherOp{3}, {x, indices});
}

std::unique_ptr<Graph> everyKernel() {
  using enum ElementType;
  auto graph = std::make_unique<Graph>();
  Builder builder(*graph);
  for (ElementType element : {F32, F64, I64, I8, U32, U16, Bool}) {
    Value *x = graph->addInput(text("x", element), {element, {2, 2, 2, 4}});
    addPointwise(*graph, x, graph->addInput(text("row", element), {element, {1, 2, 1, 4}}));
    addStructured(*graph, x);
  }
  for (size_t to = 0; to < spellings(F32).size(); ++to) {
    Value *narrow = builder.cast(graph->inputs()[0], ElementType(to));
    offer(*graph, TransposeOp{{1, 0, 2, 3}}, {narrow});
    offer(*graph, CastOp{I16}, {narrow});
  }
  graph->eraseDeadCode();
  return graph;
}

TEST(KernelText, ComputesWhatTheLibraryDoes) {
  const auto graph = everyKernel();
  ASSERT_GT(graph->outputs().size(), 340U);
  expectSameAsReference(*graph, {{"--optimize", "size"}});
}

TEST(KernelText, HasNoWarnings) {
  const ScratchFolder folder;
  compileToC(*everyKernel(), {{"--main", "on"}, {"--optimize", "size"}})->write(folder.path());
  for (StringRef compiler : {"cc", "cc -fopenmp", "clang"})
    if (isInstalled(compiler.split(' ').first))
      for (StringRef file : {"model.c", "model_main.c"})
        succeed(compiler, " ", kStrictFlags, " -c ", folder.file(file), " -o ",
                folder.file("model.o"));
}

} // namespace
} // namespace dlac::testing
