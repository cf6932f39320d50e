#include "kernels/Evaluator.h"

#include "ir/Builder.h"
#include "ir/Liveness.h"
#include "ir/ops/Control.h"
#include "ir/ops/Movement.h"
#include "ir/ops/signal/Random.h"
#include "kernels/CustomEvaluator.h"
#include "kernels/Execution.h"

#include <llvm/ADT/DenseMap.h>

namespace dlac {
namespace {

constexpr int64_t kMostTripsForImport = 100'000;

Tensor reshaped(const Tensor &x, const TensorType &type) {
  if (type.elementCount() != x.elementCount())
    refuse(x.type(), " cannot be reshaped to ", type);
  return x.reshaped(type.sizes());
}

Tensor stacked(ArrayRef<Tensor> rows, const TensorType &type) {
  Tensor result(unpackedType(type.element), type.sizes());
  uint8_t *next = result.mutableBytes().data();
  for (const Tensor &row : rows) {
    if (row.type().shape != Shape(type.shape.begin() + 1, type.shape.end()))
      refuse("a row of type ", row.type(), " cannot be stacked into ", type);
    next = llvm::copy(row.unpacked().bytes(), next);
  }
  return result.packedAs(type.element);
}

class Evaluation {
public:
  /// With `tripsLeft`, all loops together may make only so many trips.
  Evaluation(SizeBindings sizes, int threads, int64_t *tripsLeft = nullptr, uint64_t seed = 0)
      : sizes_(std::move(sizes)), threads_(threads), tripsLeft_(tripsLeft), seed_(seed) {}

  Tensors runGraph(const Graph &graph, ArrayRef<Tensor> inputs,
                   const decltype(EvaluationOptions::observe) &observe = {}) {
    const Liveness liveness(graph);
    llvm::DenseMap<const Value *, Tensor> live;
    const auto tensorOf = [&](const Value *value) {
      return value && value->constant() ? *value->constant() : live.lookup(value);
    };
    const auto define = [&](ArrayRef<Value *> values, Tensors tensors) {
      for (size_t i = 0; i < values.size(); ++i) {
        if (observe)
          observe(*values[i], tensors[i]);
        if (values[i]->isUsed())
          live[values[i]] = std::move(tensors[i]);
      }
    };
    define(graph.inputs(), inputs.vec());
    for (const Node &node : graph.nodes()) {
      Tensors operands;
      for (const Value *input : node.inputs())
        operands.push_back(tensorOf(input));
      for (const Value *input : node.inputs())
        if (input && liveness.of(*input).last == liveness.of(node).last)
          live.erase(input);
      define(node.outputs(), runNode(node, operands));
    }
    Tensors outputs;
    for (const GraphOutput &output : graph.outputs())
      outputs.push_back(tensorOf(output.value));
    return outputs;
  }

  Tensors runNode(const Node &node, ArrayRef<Tensor> operands) {
    try {
      return compute(node, operands);
    } catch (const Error &error) {
      refuse(node.describe(), ": ", error.what());
    }
  }

private:
  Tensors compute(const Node &node, ArrayRef<Tensor> operands) {
    if (node.as<ReshapeOp>())
      return {reshaped(operands[0], sizes_.resolve(node.output()->type()))};
    if (isPointwise(node))
      return {
          executeFormula(pointwiseFormula(node), operands, sizes_.resolve(node.output()->type()))};
    if (blocksOf(node.op()))
      return runBlocked(node, operands);
    if (node.as<SeedOp>())
      return {Tensor::ofInts({}, {int64_t(seed_)})};
    if (node.as<IfOp>())
      return runIf(node, operands);
    if (const auto *loop = node.as<LoopOp>())
      return runLoop(*loop, node, operands);
    if (node.as<CustomOp>() && customEvaluator)
      return customEvaluator(node, operands);
    const std::optional<Plan> plan = planNode(node);
    if (!plan)
      refuse("the reference cannot compute it; use --target c");
    Types results;
    for (const Value *result : node.outputs())
      results.push_back(result->type());
    return executePlan(*plan, operands, results, sizes_, threads_);
  }

  /// Sizes that the region finds stay inside it.
  Tensors runRegion(const Graph &region, ArrayRef<Tensor> arguments) const {
    return Evaluation(sizes_, threads_, tripsLeft_, seed_).runGraph(region, arguments);
  }

  Tensors runBlocked(const Node &node, ArrayRef<Tensor> operands) const {
    Graph graph;
    for (const Tensor &operand : operands)
      graph.addInput({}, operand.type());
    graph.addOutput({}, Builder(graph, node.origin).withoutBlocks(node.op(), graph.inputs()));
    return runRegion(graph, operands);
  }

  Tensors runIf(const Node &node, ArrayRef<Tensor> operands) {
    const Graph &branch = *node.regions()[operands[0].integerAt(0) != 0 ? 0 : 1];
    Tensors results = runRegion(branch, operands.drop_front());
    for (size_t i = 0; i < results.size(); ++i) {
      sizes_.learn(node.output(i)->type(), results[i].type());
      sizes_.expect(node.output(i)->type(), results[i].type());
    }
    return results;
  }

  Tensors runLoop(const LoopOp &op, const Node &node, ArrayRef<Tensor> operands) {
    const auto carried = size_t(op.carriedCount);
    std::vector<Tensors> rows(node.outputs().size() - carried);
    Tensors arguments = operands.vec();
    int64_t trip = 0;
    for (; trip < operands[0].integerAt(0) && arguments[1].integerAt(0) != 0; ++trip) {
      if (!rows.empty() && trip == op.trips.most())
        refuse("the loop makes more than the ", trip, " trips that its results have room for");
      if (tripsLeft_ && --*tripsLeft_ < 0)
        refuse("its result is needed to import the model, and it makes more than ",
               kMostTripsForImport, " trips; store the result as a constant");
      arguments[0] = Tensor::ofInts({}, {trip});
      const Tensors results = runRegion(*node.regions()[0], arguments);
      std::copy_n(results.begin(), carried + 1, arguments.begin() + 1);
      for (size_t i = 0; i < rows.size(); ++i)
        rows[i].push_back(results[carried + 1 + i]);
    }
    if (!rows.empty()) {
      sizes_.learn({.shape = {op.trips}}, {.shape = {trip}});
      if (sizes_.resolve(op.trips) != trip)
        refuse("the loop made ", trip, " trips, not ", sizes_.resolve(op.trips));
    }
    Tensors results = ArrayRef<Tensor>(arguments).slice(2, carried).vec();
    for (const Tensors &parts : rows)
      results.push_back(stacked(parts, sizes_.resolve(node.output(results.size())->type())));
    return results;
  }

  SizeBindings sizes_;
  int threads_;
  int64_t *tripsLeft_;
  uint64_t seed_;
};

SizeBindings bindOperands(const Node &node, ArrayRef<Tensor> operands) {
  SizeBindings sizes;
  for (auto [input, tensor] : llvm::zip(node.inputs(), operands))
    if (input)
      sizes.learn(input->type(), tensor.type());
  return sizes;
}

} // namespace

bool canEvaluate(const Node &node) {
  if (node.as<IfOp>() || node.as<LoopOp>())
    return llvm::all_of(node.regions(), [](const std::unique_ptr<Graph> &region) {
      return llvm::all_of(region->nodes(), canEvaluate);
    });
  return node.as<ReshapeOp>() || isPointwise(node) || blocksOf(node.op()) || planNode(node);
}

Tensors evaluateNode(const Node &node, ArrayRef<Tensor> operands, int threads) {
  return Evaluation(bindOperands(node, operands), threads).runNode(node, operands);
}

Tensors evaluateForImport(const Node &node, ArrayRef<Tensor> operands) {
  int64_t tripsLeft = kMostTripsForImport;
  return Evaluation(bindOperands(node, operands), 0, &tripsLeft).runNode(node, operands);
}

Tensors evaluateGraph(const Graph &graph, ArrayRef<Tensor> inputs,
                      const EvaluationOptions &options) {
  return Evaluation(bindInputs(graph, inputs), options.threads, nullptr, options.seed)
      .runGraph(graph, inputs, options.observe);
}

} // namespace dlac
