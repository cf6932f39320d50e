// Ensembles of decision trees.
#include "frontend/onnx/rules/ml/Forest.h"
#include "frontend/onnx/rules/ml/Scores.h"

#include <cmath>
#include <set>

namespace dlac::importer {
namespace {

using enum ElementType;

/// In the order of TreeEnsemble's numbers for them.
enum class Aggregate { Average, Sum, Min, Max };

/// Doubles are compared as they are, and all else as floats.
Value *treeRows(NodeImport &n) {
  return featureRows(n, n.input()->element() == F64 ? F64 : F32);
}

std::vector<double> tensorNumbers(NodeImport &n, StringRef name) {
  const Tensor tensor = n.tensorAttr(name).value->constant()->convertedTo(F64);
  return tensor.data<double>().vec();
}

/// A list of floats, or the tensor that stands for it where they are doubles.
std::vector<double> floatsOrTensor(NodeImport &n, StringRef name) {
  const std::string other = text(name, "_as_tensor");
  std::vector<double> numbers = n.floatsAttr(name);
  return n.hasAttr(other) && numbers.empty() ? tensorNumbers(n, other) : numbers;
}

Ints listOfLength(NodeImport &n, StringRef name, size_t length) {
  Ints list = n.intsAttr(name, Ints());
  expectLength(name, list.size(), int64_t(length));
  return list;
}

/// What all opsets give alike.
std::vector<TreeNode> readTreeNodes(NodeImport &n, ArrayRef<double> thresholds) {
  n.ignoreAttrs({"nodes_hitrates", "nodes_hitrates_as_tensor"});
  const Ints features = listOfLength(n, "nodes_featureids", thresholds.size());
  const Ints passed = listOfLength(n, "nodes_truenodeids", thresholds.size());
  const Ints failed = listOfLength(n, "nodes_falsenodeids", thresholds.size());
  Ints nanPasses = n.intsAttr("nodes_missing_value_tracks_true", Ints());
  if (nanPasses.empty())
    nanPasses.resize(thresholds.size());
  expectLength("nodes_missing_value_tracks_true", nanPasses.size(), int64_t(thresholds.size()));
  std::vector<TreeNode> nodes;
  for (size_t i = 0; i < thresholds.size(); ++i)
    nodes.push_back(
        {TreeTest::Leaf, nanPasses[i] != 0, features[i], {thresholds[i]}, passed[i], failed[i]});
  return nodes;
}

TreeTest treeTestNamed(StringRef mode) {
  static constexpr StringRef kModes[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",    "BRANCH_GT",
                                         "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"};
  const auto test = TreeTest(llvm::find(kModes, mode) - kModes);
  if (test > TreeTest::Leaf || test == TreeTest::Member)
    refuse("nodes_modes has ", quoted(mode), ", which is no mode of this operator");
  return test;
}

/// Before opset 5 a node is named by its tree and a number in that, and a tree's first node is its
/// root. `prefix` is that of the attributes for the leaves.
Forest readNamedForest(NodeImport &n, StringRef prefix, int64_t targets) {
  Forest forest{readTreeNodes(n, floatsOrTensor(n, "nodes_values")), {}, targets};
  const size_t count = forest.nodes.size();
  const Ints trees = listOfLength(n, "nodes_treeids", count),
             ids = listOfLength(n, "nodes_nodeids", count);
  const std::vector<std::string> modes = n.stringsAttr("nodes_modes");
  expectLength("nodes_modes", modes.size(), int64_t(count));

  std::map<std::pair<int64_t, int64_t>, int64_t> positions;
  std::set<int64_t> seenTrees;
  for (size_t i = 0; i < count; ++i) {
    if (!positions.emplace(std::pair(trees[i], ids[i]), i).second)
      refuse("node ", ids[i], " of tree ", trees[i], " stands twice");
    if (seenTrees.insert(trees[i]).second)
      forest.roots.push_back(int64_t(i));
  }
  const auto find = [&](int64_t tree, int64_t id) {
    const auto found = positions.find({tree, id});
    if (found == positions.end())
      refuse("tree ", tree, " has no node ", id);
    return found->second;
  };
  for (size_t i = 0; i < count; ++i) {
    TreeNode &node = forest.nodes[i];
    node.test = treeTestNamed(modes[i]);
    if (node.test != TreeTest::Leaf) {
      node.ifPassed = find(trees[i], node.ifPassed);
      node.ifFailed = find(trees[i], node.ifFailed);
    }
  }
  const std::vector<double> weights = floatsOrTensor(n, text(prefix, "_weights"));
  const auto list = [&](StringRef name) {
    return listOfLength(n, text(prefix, name), weights.size());
  };
  const Ints leafTrees = list("_treeids"), leafIds = list("_nodeids"), leafTargets = list("_ids");
  // With one target ONNX Runtime reads only a leaf's first weight, and skl2onnx repeats that.
  const bool takesAll = targets != 1 || n.scope().session().model.followsOnnxText();
  for (size_t i = 0; i < weights.size(); ++i) {
    TreeNode &leaf = forest.nodes[find(leafTrees[i], leafIds[i])];
    if (takesAll || leaf.weights.empty() || leafTargets[i] != 0)
      leaf.weights.push_back({leafTargets[i], weights[i]});
  }
  return forest;
}

Value *aggregated(NodeImport &n, const Forest &forest, Aggregate aggregate) {
  Value *scores = forest.score(n, treeRows(n),
                               aggregate == Aggregate::Min   ? LeafReduction::Min
                               : aggregate == Aggregate::Max ? LeafReduction::Max
                                                             : LeafReduction::Sum);
  return aggregate == Aggregate::Average ? n.over(scores, forest.roots.size()) : scores;
}

Value *plusBase(Emitter &e, Value *scores, ArrayRef<double> base) {
  if (base.empty())
    return scores;
  return e.plus(scores, numberTable(e, "base_values", base, {scores->element(), {scores->dim(1)}}));
}

/// Whether the leaves that a row reaches have a weight for a class, as [rows, classes].
Value *isVotedFor(NodeImport &n, Forest forest) {
  for (TreeNode &node : forest.nodes)
    for (LeafWeight &entry : node.weights)
      entry.weight = 1;
  return n.less(0, forest.score(n, treeRows(n)));
}

/// Whether each class has a tree in which every leaf has a weight for it, as far as the order of
/// the nodes shows that.
bool votesForAll(const Forest &forest) {
  std::set<int64_t> covered;
  for (size_t tree = 0; tree < forest.roots.size(); ++tree) {
    const int64_t end =
        tree + 1 < forest.roots.size() ? forest.roots[tree + 1] : int64_t(forest.nodes.size());
    std::map<int64_t, int64_t> votes;
    int64_t leaves = 0;
    for (const TreeNode &node :
         ArrayRef<TreeNode>(forest.nodes).slice(0, end).drop_front(forest.roots[tree])) {
      if (node.test != TreeTest::Leaf)
        continue;
      for (const LeafWeight &entry : node.weights)
        votes[entry.target] += votes[entry.target] == leaves;
      ++leaves;
    }
    for (const auto &[target, count] : votes)
      if (count == leaves)
        covered.insert(target);
  }
  return int64_t(covered.size()) == forest.targets;
}

Results treeRegressor(NodeImport &n) {
  constexpr Aggregate kAggregates[] = {Aggregate::Sum, Aggregate::Average, Aggregate::Min,
                                       Aggregate::Max};
  const Forest forest = readNamedForest(n, "target", n.intAttr("n_targets"));
  const std::vector<double> base = floatsOrTensor(n, "base_values");
  Value *scores = aggregated(
      n, forest, kAggregates[n.choiceAttr("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})]);
  scores = plusBase(n, scores, base);
  // Of several targets, ONNX Runtime gives 0 for one that gets no weight.
  if (!base.empty() && forest.targets > 1 && !n.scope().session().model.followsOnnxText() &&
      !votesForAll(forest))
    scores = n.choose(isVotedFor(n, forest), scores, 0);
  return n.typed(transformScores(n, readPostTransform(n), scores), F32);
}

bool anyWeight(const Forest &forest, llvm::function_ref<bool(const LeafWeight &)> holds) {
  return llvm::any_of(forest.nodes,
                      [&](const TreeNode &node) { return llvm::any_of(node.weights, holds); });
}

bool hasNegativeWeight(const Forest &forest) {
  return anyWeight(forest, [](const LeafWeight &entry) { return entry.weight < 0; });
}

bool votesOnlyFor(const Forest &forest, int64_t target) {
  return !anyWeight(forest, [&](const LeafWeight &entry) { return entry.target != target; });
}

/// Of two classes only one has weights. They are the second's probability if none is negative, and
/// else its margin.
Value *labelOfOneScore(Emitter &e, const Forest &forest, ArrayRef<int64_t> labels, Value *score) {
  return labelOfSide(e, labels, score, hasNegativeWeight(forest) ? 0 : 0.5);
}

/// Exporters give a binary classifier's one score to its first class.
Results classifyByFirstScore(NodeImport &n, const Forest &forest, ArrayRef<int64_t> labels) {
  const PostTransform transform = readPostTransform(n);
  const std::vector<double> base = floatsOrTensor(n, "base_values");
  if (base.size() > 2)
    expectLength("base_values", base.size(), 2);
  Value *score = plusBase(n, n.slice(forest.score(n, treeRows(n)), 1, 0, 1),
                          ArrayRef<double>(base).take_front(1));
  Value *scores =
      base.size() == 2
          ? transformScores(n, transform, n.concat({score, n.filled(score->type(), 0)}, 1))
          : binaryScores(n, transform, score, hasNegativeWeight(forest));
  return {labelOfOneScore(n, forest, labels, score), n.typed(scores, F32)};
}

Value *labelOfVotes(NodeImport &n, const Forest &forest, ArrayRef<int64_t> labels, Value *scores,
                    bool hasBase) {
  if (hasBase)
    return labelOfLargest(n, labels, scores);
  // Of two classes ONNX Runtime looks only at the second's score, and may give 0 and 1 as labels.
  if (labels.size() == 2 && !n.scope().session().model.followsOnnxText()) {
    if (votesOnlyFor(forest, 1))
      return labelOfOneScore(n, forest, labels, n.slice(scores, 1, 1, 1));
    if (votesForAll(forest))
      return labelOfSide(n, {0, 1}, n.slice(scores, 1, 1, 1));
  }
  // A class without a vote cannot win, though its 0 may be the largest score.
  if (hasNegativeWeight(forest) && !votesForAll(forest))
    scores = n.choose(isVotedFor(n, forest), scores, -INFINITY);
  return labelOfLargest(n, labels, scores);
}

Results treeClassifier(NodeImport &n) {
  const Ints labels = n.intsAttr("classlabels_int64s");
  const Forest forest = readNamedForest(n, "class", int64_t(labels.size()));
  if (labels.size() == 2 && votesOnlyFor(forest, 0))
    return classifyByFirstScore(n, forest, labels);
  const std::vector<double> base = floatsOrTensor(n, "base_values");
  Value *scores = plusBase(n, forest.score(n, treeRows(n)), base);
  return {labelOfVotes(n, forest, labels, scores, !base.empty()),
          n.typed(transformScores(n, readPostTransform(n), scores), F32)};
}

template <class Enum>
Enum numberedChoice(NodeImport &n, StringRef name, Enum fallback, Enum last) {
  const int64_t number = n.intAttr(name, int64_t(fallback));
  if (number < 0 || number > int64_t(last))
    refuse(name, " is ", number, ", outside 0..", int(last));
  return Enum(number);
}

/// ONNX Runtime numbers SOFTMAX and LOGISTIC the other way round.
PostTransform numberedTransform(NodeImport &n) {
  using enum PostTransform;
  const PostTransform transform = numberedChoice(n, "post_transform", None, Probit);
  if (n.scope().session().model.followsOnnxText())
    return transform;
  return transform == Softmax ? Logistic : transform == Logistic ? Softmax : transform;
}

/// Gives each node its test, and its members, whose lists end in NaN.
void readNumberedTests(NodeImport &n, MutableArrayRef<TreeNode> nodes) {
  const std::vector<double> modes = tensorNumbers(n, "nodes_modes");
  expectLength("nodes_modes", modes.size(), int64_t(nodes.size()));
  const std::vector<double> members = n.hasAttr("membership_values")
                                          ? tensorNumbers(n, "membership_values")
                                          : std::vector<double>();
  ArrayRef<double> rest = members;
  for (auto [node, mode] : llvm::zip(nodes, modes)) {
    if (!(mode >= 0 && mode <= double(TreeTest::Member)))
      refuse("nodes_modes has ", mode, ", outside 0..", int(TreeTest::Member));
    node.test = TreeTest(int(mode));
    if (node.test != TreeTest::Member)
      continue;
    if (rest.empty())
      refuse("membership_values has fewer sets than there are nodes that test membership");
    const ArrayRef<double> set = rest.take_until([](double member) { return std::isnan(member); });
    node.numbers.assign(set.begin(), set.end());
    rest = rest.drop_front(std::min(set.size() + 1, rest.size()));
  }
}

/// From opset 5 on the leaves have lists of their own.
Results treeEnsemble(NodeImport &n) {
  Forest forest{readTreeNodes(n, tensorNumbers(n, "nodes_splits")), n.intsAttr("tree_roots"),
                n.intAttr("n_targets")};
  readNumberedTests(n, forest.nodes);
  const size_t branches = forest.nodes.size();
  const std::vector<double> weights = tensorNumbers(n, "leaf_weights");
  const auto position = [&](int64_t index, bool isLeaf) {
    if (index < 0 || size_t(index) >= (isLeaf ? weights.size() : branches))
      refuse("it has no ", isLeaf ? "leaf " : "node ", index);
    return isLeaf ? int64_t(branches) + index : index;
  };
  const Ints passesToLeaf = listOfLength(n, "nodes_trueleafs", branches),
             failsToLeaf = listOfLength(n, "nodes_falseleafs", branches);
  for (auto [node, isPassedLeaf, isFailedLeaf] :
       llvm::zip(forest.nodes, passesToLeaf, failsToLeaf)) {
    node.ifPassed = position(node.ifPassed, isPassedLeaf != 0);
    node.ifFailed = position(node.ifFailed, isFailedLeaf != 0);
  }
  for (int64_t &root : forest.roots)
    root = position(root, false);
  const Ints targets = listOfLength(n, "leaf_targetids", weights.size());
  for (const auto &[target, weight] : llvm::zip(targets, weights))
    forest.nodes.push_back({.weights = {{target, weight}}});
  Value *scores = aggregated(
      n, forest, numberedChoice(n, "aggregate_function", Aggregate::Sum, Aggregate::Max));
  return transformScores(n, numberedTransform(n), scores);
}

constexpr Rule kTreeRules[] = {
    {"ai.onnx.ml.TreeEnsemble", 5, "forest", treeEnsemble, kNewestMlOpset},
    {"ai.onnx.ml.TreeEnsembleClassifier", 1, "forest", treeClassifier, kNewestMlOpset},
    {"ai.onnx.ml.TreeEnsembleRegressor", 1, "forest", treeRegressor, kNewestMlOpset},
};

} // namespace

ArrayRef<Rule> treeRules() {
  return kTreeRules;
}

} // namespace dlac::importer
