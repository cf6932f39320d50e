#include "quant/loops/UnrollLoops.h"

#include "ir/ops/Control.h"
#include "ir/ops/Movement.h"
#include "passes/Match.h"
#include "passes/Passes.h"
#include "quant/Layers.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>

namespace dlac::quant {
namespace {

/// A node takes about a kilobyte of a program.
constexpr int64_t kMostUnrolledNodes = 1 << 16;
/// The operands before the carried values.
constexpr size_t kTripLimit = 0, kCondition = 1, kFirstCarried = 2;

bool isAlwaysTrue(const Value *condition) {
  return uniformValue(condition).value_or(0) != 0;
}

/// Hands out keys for the values of the model's nodes that hold loops.
class Keys {
public:
  void add(const Origin &origin) { counts_.try_emplace(nodeOf(origin)); }
  std::string next(const Origin &origin) {
    return text(nodeOf(origin), " step #", ++counts_[nodeOf(origin)]);
  }

  /// A value without a name is keyed by its place among those of its node, which unrolling shifts.
  /// So the key becomes its name.
  void pin(Graph &graph, StringRef suffix) const {
    for (const auto &[value, key] : keyedActivations(graph))
      if (value->name.empty() && value->producer() &&
          counts_.count(nodeOf(value->producer()->origin)))
        value->name = key + suffix.str();
  }

private:
  static std::string nodeOf(const Origin &origin) { return text(origin.opType, " ", origin.name); }

  llvm::StringMap<int> counts_;
};

class Unroller {
public:
  Unroller(Node &loop, Keys &keys) : loop_(loop), body_(*loop.regions().front()), keys_(keys) {}

  void run() {
    const auto carriedCount = size_t(loop_.as<LoopOp>()->carriedCount);
    const ArrayRef<GraphOutput> results = body_.outputs().drop_front();
    SmallVector<Value *> arguments(loop_.inputs().begin(), loop_.inputs().end());
    std::vector<SmallVector<Value *>> rows(results.size() - carriedCount);
    Builder builder(loop_);
    for (int64_t trip = 0; trip < loop_.input(kTripLimit)->constant()->integerAt(0); ++trip) {
      arguments[kTripLimit] = builder.scalar(ElementType::I64, double(trip));
      copyBody(arguments);
      for (size_t i = 0; i < carriedCount; ++i)
        arguments[kFirstCarried + i] = copyOf(results[i].value);
      for (auto [list, result] : llvm::zip(rows, results.drop_front(carriedCount))) {
        list.push_back(builder.raiseRank(copyOf(result.value), result.value->rank() + 1));
        name(list.back(), &result);
      }
    }
    for (size_t i = 0; i < results.size(); ++i)
      replace(loop_.output(i), i < carriedCount ? arguments[kFirstCarried + i]
                                                : builder.concat(rows[i - carriedCount], 0));
  }

private:
  /// All steps share one copy of a constant.
  Value *copyOf(const Value *original) {
    Value *&copy = copies_[original];
    return copy || !original ? copy : copy = loop_.graph().copyConstant(*original);
  }

  /// `source` is the same for the values that are one in the body.
  void name(Value *value, const void *source) {
    std::string &key = names_[source];
    if (key.empty())
      key = keys_.next(loop_.origin);
    if (value->producer() && isFloat(value->element()))
      value->name = key;
  }

  void copyBody(ArrayRef<Value *> arguments) {
    for (auto [input, argument] : llvm::zip(body_.inputs(), arguments))
      copies_[input] = argument;
    for (const Node &node : body_.nodes()) {
      SmallVector<Value *> operands;
      for (const Value *input : node.inputs())
        operands.push_back(copyOf(input));
      Regions regions;
      for (const auto &region : node.regions())
        regions.push_back(region->clone());
      Node &copy = loop_.graph().addNode(node.op(), operands, std::move(regions), &loop_);
      copy.origin = node.origin;
      for (auto [original, result] : llvm::zip(node.outputs(), copy.outputs()))
        name(copies_[original] = result, original);
    }
  }

  void replace(Value *result, Value *last) const {
    if (last->producer() && isOnlyKey(last->name) && !result->name.empty() &&
        !isOnlyKey(result->name))
      last->name.clear();
    loop_.graph().replaceUses(result, last);
  }

  Node &loop_;
  const Graph &body_;
  Keys &keys_;
  llvm::DenseMap<const Value *, Value *> copies_;
  llvm::DenseMap<const void *, std::string> names_;
};

std::vector<Node *> unrollableLoops(Graph &graph) {
  std::vector<Node *> loops;
  for (Node &node : graph.nodes())
    if (node.as<LoopOp>() && unrollingObstacle(node).empty())
      loops.push_back(&node);
  return loops;
}

/// The nodes that it becomes, with those of inner loops whose steps are known.
double unrolledSize(const Node &node) {
  if (!node.as<LoopOp>() || !node.input(kTripLimit)->constant())
    return 1;
  double size = 1;
  for (const Node &inner : node.regions().front()->nodes())
    size += unrolledSize(inner);
  return size * node.input(kTripLimit)->constant()->numberAt(0);
}

} // namespace

std::string unrollingObstacle(const Node &loop) {
  const Graph &body = *loop.regions().front();
  const Value *next = body.outputs().front().value;
  while (next->producedBy<ReshapeOp>())
    next = next->producer()->input();
  const Tensor *limit = loop.input(kTripLimit)->constant();
  const auto isStatic = [](const Value *value) { return value->type().isStatic(); };
  if (!limit || !isAlwaysTrue(loop.input(kCondition)) ||
      !(next == body.inputs()[kCondition] || isAlwaysTrue(next)) ||
      !llvm::all_of(loop.outputs(), isStatic))
    return "its number of steps is not known until the model runs";
  const int64_t steps = limit->integerAt(0);
  const bool stacksAll = loop.outputs().size() == size_t(loop.as<LoopOp>()->carriedCount) ||
                         loop.as<LoopOp>()->trips == Dim(steps);
  if (steps < 1 || !stacksAll)
    return steps < 1 ? "it has no steps" : "it does not stack a result of each step";
  if (const double size = unrolledSize(loop); size > kMostUnrolledNodes)
    return text("its ", steps, " steps would unroll to ", size, " nodes, and the limit is ",
                kMostUnrolledNodes, " (take fewer at a time, with the states as ports)");
  return {};
}

bool unrollLoops(Graph &graph) {
  Keys keys;
  PassManager passes;
  int round = 0;
  // Each round uncovers the loops that were nested in those of the last.
  for (std::vector<Node *> loops; !(loops = unrollableLoops(graph)).empty(); ++round) {
    for (const Node *loop : loops)
      keys.add(loop->origin);
    if (round == 0)
      keys.pin(graph, "");
    for (Node *loop : loops)
      Unroller(*loop, keys).run();
    graph.eraseDeadCode();
    simplifyGraph(graph, passes);
  }
  if (round > 0)
    keys.pin(graph, " unrolled");
  return round > 0;
}

bool isOnlyKey(StringRef name) {
  return name.contains(" #");
}

} // namespace dlac::quant
