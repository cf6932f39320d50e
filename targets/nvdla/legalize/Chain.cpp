#include "targets/nvdla/legalize/Chain.h"

#include "analysis/NodeKinds.h"
#include "ir/Builder.h"
#include "ir/text/Text.h"
#include "kernels/Evaluator.h"
#include "quant/Quantize.h"
#include "support/Half.h"
#include "targets/nvdla/legalize/Ports.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SetVector.h>

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

constexpr int64_t kHalfCount = 1 << 16;

bool isPointwise(const Node &node) {
  return isElementwise(node) && isFloat(node.output()->element()) && !isPortScale(node) &&
         llvm::all_of(node.inputs(), [](const Value *input) {
           return !input->constant() || input->constant()->elementCount() == 1;
         });
}

/// The chain, applied to a vector with room for every fp16 value, or for one number in int8.
void buildGraph(const Chain &chain, Graph &graph, bool inInt8 = false) {
  Builder builder(graph);
  llvm::DenseMap<const Value *, Value *> copies;
  copies[chain.root] = graph.addInput("x", {ElementType::F32, {inInt8 ? 1 : kHalfCount}});
  for (const Node *node : chain.nodes) {
    SmallVector<Value *, 2> inputs;
    for (const Value *input : node->inputs())
      inputs.push_back(input->constant() ? builder.constant(Tensor::ofFloats(
                                               {1}, {float(input->constant()->numberAt(0))}))
                                         : copies[input]);
    copies[node->output()] = builder.add(node->op(), inputs);
  }
  graph.addOutput("y", copies[chain.nodes.back()->output()]);
  // In fp16 the hardware only saturates, and no table would follow the steps.
  if (!inInt8)
    quant::dropRounding(graph);
}

/// The reference's own results at every fp16 value, with straight lines in between.
RealFunction functionOf(const Graph &graph) {
  Tensor inputs(ElementType::F32, {kHalfCount});
  for (int64_t bits = 0; bits < kHalfCount; ++bits)
    inputs.mutableData<float>()[bits] = halfToFloat(uint16_t(bits));
  const Tensor results = evaluateGraph(graph, {inputs}, {.threads = 1}).front();
  return [results](double x) -> double {
    x = std::clamp<double>(x, -kHalfMax, kHalfMax);
    const uint16_t near = floatToHalf(float(x));
    const double nearX = halfToFloat(near), nearY = results.data<float>()[near];
    if (x == nearX || !std::isfinite(nearY))
      return nearY;
    const auto far = uint16_t(std::abs(x) > std::abs(nearX) ? near + 1 : near - 1);
    return nearY + (results.data<float>()[far] - nearY) * (x - nearX) / (halfToFloat(far) - nearX);
  };
}

std::string nameOf(const Chain &chain) {
  std::vector<StringRef> words;
  for (const Node *node : chain.nodes)
    words.push_back(node->as<UnaryOp>()    ? spelling(node->as<UnaryOp>()->fn)
                    : node->as<BinaryOp>() ? spelling(node->as<BinaryOp>()->fn)
                                           : node->op().name());
  return joined(words, "+");
}

/// An exponential's small results matter as much as its large ones, as they are often divided by
/// their sum.
bool endsInExponential(const Chain &chain) {
  const auto *last = chain.nodes.back()->as<UnaryOp>();
  return last && last->fn == UnaryFn::Exp;
}

} // namespace

std::vector<Chain> chainsEndingIn(const Node &last) {
  constexpr size_t kMostNodes = 32;
  std::vector<Chain> chains;
  std::vector<const Node *> nodes;
  llvm::SmallSetVector<const Value *, 4> open;
  // Where the model rounds is the place to start, unless a second way leads around it.
  auto isInner = [&](const Value *value) {
    return value->producer() && isPointwise(*value->producer()) && !value->isGraphOutput() &&
           (open.size() > 1 || !value->producedBy<FakeQuantizeOp>()) &&
           llvm::all_of(value->users(),
                        [&](Node *user) { return llvm::is_contained(nodes, user); });
  };
  for (const Node *node = isPointwise(last) ? &last : nullptr; node && nodes.size() < kMostNodes;) {
    nodes.insert(nodes.begin(), node);
    open.remove(node->output());
    for (const Value *input : node->inputs())
      if (!input->constant())
        open.insert(input);
    if (open.size() == 1)
      chains.push_back({open.front(), nodes});
    const auto inner = llvm::find_if(open, isInner);
    node = inner == open.end() ? nullptr : (*inner)->producer();
  }
  return chains;
}

std::shared_ptr<const LutFunction> bareLutOf(const Chain &chain) {
  const auto graph = std::make_shared<Graph>();
  buildGraph(chain, *graph, true);
  return std::make_shared<LutFunction>(
      LutFunction{.name = nameOf(chain), .function = evaluatorOf(graph), .graph = graph});
}

double errorOn(const LutFunction &lutFunction, const Measurement &operands) {
  // A prime, so that the points do not fall in step with the knots.
  constexpr int kPoints = 509;
  const Interval all = clamped(operands.extremes, {-kHalfMax, kHalfMax});
  const double receptiveField = 2 * operands.rms.value_or(INFINITY);
  double squaredErrors = 0, squares = 0;
  // Most operands lie near 0, and a few anywhere.
  for (const auto &[range, share] :
       {std::pair(clamped({-receptiveField, receptiveField}, all), 1.0), {all, 0.05}})
    for (int i = 0; i < kPoints; ++i) {
      const double x = std::lerp(range.least, range.most, (i + 0.5) / kPoints),
                   y = lutFunction.function(x);
      if (std::abs(y) <= kHalfMax) {
        squaredErrors += share * std::pow(lutFunction.fit(x) - y, 2);
        squares += share * y * y;
      }
    }
  return squares > 0 ? std::sqrt(squaredErrors / squares) : 0;
}

std::shared_ptr<const LutFunction> LutCache::of(const Chain &chain) {
  Graph graph;
  buildGraph(chain, graph);
  const std::string key = printGraph(graph);
  std::shared_ptr<const LutFunction> &general = lutFunctions_[key];
  if (!general)
    general =
        makeLutFunction(nameOf(chain), functionOf(graph), {.isRelative = endsInExponential(chain)});

  constexpr double kGoodError = 1e-3;
  const Measurement *operands = chain.root->measured.get();
  if (!operands || !(operands->rms.value_or(0) > 0) || endsInExponential(chain) ||
      errorOn(*general, *operands) <= kGoodError)
    return general;
  const FitGoal goal{
      .typicalInput = std::exp2(std::clamp(std::round(std::log2(*operands->rms)), -14.0, 12.0)),
      .largestInput = std::exp2(std::ceil(std::log2(operands->extremes.magnitude())) + 1)};
  std::shared_ptr<const LutFunction> &fitted =
      lutFunctions_[text(key, goal.typicalInput, " ", goal.largestInput)];
  if (!fitted)
    fitted = makeLutFunction(nameOf(chain), general->function, goal);
  return errorOn(*fitted, *operands) < errorOn(*general, *operands) ? fitted : general;
}

std::shared_ptr<const LutFunction> LutCache::of(StringRef name, const RealFunction &function,
                                                const FitGoal &goal) {
  std::shared_ptr<const LutFunction> &lutFunction = lutFunctions_[name];
  if (!lutFunction)
    lutFunction = makeLutFunction(name.str(), function, goal);
  return lutFunction;
}

} // namespace dlac::nvdla::backend
