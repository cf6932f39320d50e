#include "frontend/onnx/rules/ml/Forest.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>
#include <cstring>

namespace dlac::importer {
namespace {

/// Positions and features are kept in 32 bits, with one to spare.
constexpr int64_t kMostForestEntries = int64_t(1) << 30;

/// Every test becomes branches of the one form "is it above a threshold?". A branch is written
/// after its two children, which stand side by side. Where two ways lead to one child, only its own
/// row is repeated.
template <class T>
class ForestPacker {
public:
  ForestPacker(const Forest &forest, int64_t features, LeafReduction reduction)
      : forest_(forest), features_(features), reduction_(reduction), packed_(forest.nodes.size()),
        isEntered_(forest.nodes.size()) {}

  Value *emit(Emitter &e, Value *x) {
    std::vector<int32_t> roots;
    for (const int64_t root : forest_.roots)
      roots.push_back(append(packTree(root)));
    const auto table = [&](const auto &list, ElementType element, ArrayRef<int64_t> row = {}) {
      Ints sizes{int64_t(list.size())};
      llvm::append_range(sizes, row);
      Tensor tensor(element, sizes);
      if (!list.empty())
        std::memcpy(tensor.mutableBytes().data(), list.data(), tensor.bytes().size());
      return e.constant(std::move(tensor));
    };
    using enum ElementType;
    return e.add(ForestOp{forest_.targets, reduction_},
                 {x, table(roots, I32), table(rows_, I32, int64_t(std::tuple_size_v<Row>)),
                  table(targets_, I32), table(weights_, x->element())});
  }

private:
  using Row = std::array<int32_t, kForestThreshold + sizeof(T) / sizeof(int32_t)>;

  static int32_t checked(StringRef role, int64_t index, int64_t count) {
    count = std::min(count, kMostForestEntries);
    if (index < 0 || index >= count)
      refuse("a tree has the ", role, " ", index, ", outside 0..", count - 1);
    return int32_t(index);
  }

  int32_t append(const Row &row) {
    rows_.push_back(row);
    return checked("node", int64_t(rows_.size()) - 1, kMostForestEntries);
  }

  Row leaf(const TreeNode &node) {
    Row row{~checked("weight", int64_t(weights_.size()), kMostForestEntries)};
    for (const LeafWeight &entry : node.weights) {
      const int32_t target = checked("target", entry.target, forest_.targets);
      if (entry.weight == 0 && reduction_ == LeafReduction::Sum)
        continue;
      targets_.push_back(target);
      weights_.push_back(T(entry.weight));
      ++row[kForestThreshold];
    }
    return row;
  }

  Row above(const TreeNode &node, T threshold, Row ifNot, Row ifAbove, bool nanIsAbove) {
    Row row{append(ifNot), 2 * checked("feature", node.feature, features_) + nanIsAbove};
    append(ifAbove);
    std::memcpy(&row[kForestThreshold], &threshold, sizeof threshold);
    return row;
  }

  Row atLeast(const TreeNode &node, T threshold, Row ifNot, Row ifSo, bool nanIsSo) {
    constexpr T kInfinity = std::numeric_limits<T>::infinity();
    if (threshold == -kInfinity)
      return above(node, kInfinity, ifSo, nanIsSo ? ifSo : ifNot, true);
    return above(node, std::nextafter(threshold, -kInfinity), ifNot, ifSo, nanIsSo);
  }

  /// A binary search among rising members. NaN goes the way of the first.
  Row among(const TreeNode &node, ArrayRef<T> members, Row ifNot, Row ifSo, bool nanIsMember) {
    if (members.size() == 1)
      return above(node, members[0], atLeast(node, members[0], ifNot, ifSo, nanIsMember), ifNot,
                   false);
    const size_t half = members.size() / 2;
    const Row low = among(node, members.take_front(half), ifNot, ifSo, nanIsMember);
    const Row high = among(node, members.drop_front(half), ifNot, ifSo, nanIsMember);
    return above(node, members[half - 1], low, high, false);
  }

  Row branch(const TreeNode &node, Row passed, Row failed) {
    using enum TreeTest;
    SmallVector<T> numbers(llvm::map_range(node.numbers, [](double number) { return T(number); }));
    llvm::erase_if(numbers, [](T number) { return std::isnan(number); });
    llvm::sort(numbers);
    const bool nanPasses = node.nanPasses;
    // Nothing is above infinity, so this sets only NaN apart.
    if (numbers.empty())
      return node.test == Unequal
                 ? passed
                 : above(node, std::numeric_limits<T>::infinity(), failed, passed, nanPasses);
    switch (node.test) {
    case AtMost:
      return above(node, numbers[0], passed, failed, !nanPasses);
    case Below:
      return atLeast(node, numbers[0], passed, failed, !nanPasses);
    case AtLeast:
      return atLeast(node, numbers[0], failed, passed, nanPasses);
    case Above:
      return above(node, numbers[0], failed, passed, nanPasses);
    case Unequal:
      return among(node, numbers, passed, failed, false);
    default:
      return among(node, numbers, failed, passed, nanPasses);
    }
  }

  /// Children first, without recursion, since a tree may be as deep as it is large.
  Row packTree(int64_t root) {
    const auto count = int64_t(forest_.nodes.size());
    for (SmallVector<int32_t> path{checked("node", root, count)}; !path.empty();) {
      const TreeNode &node = forest_.nodes[path.back()];
      std::optional<Row> &row = packed_[path.back()];
      isEntered_[path.back()] = true;
      if (!row && node.test == TreeTest::Leaf)
        row = leaf(node);
      if (row) {
        path.pop_back();
        continue;
      }
      const int32_t passed = checked("node", node.ifPassed, count),
                    failed = checked("node", node.ifFailed, count);
      if (packed_[passed] && packed_[failed])
        row = branch(node, *packed_[passed], *packed_[failed]);
      else if (const int32_t child = packed_[passed] ? failed : passed; isEntered_[child])
        refuse("the nodes of a tree form a cycle");
      else
        path.push_back(child);
    }
    return *packed_[root];
  }

  const Forest &forest_;
  int64_t features_;
  LeafReduction reduction_;
  /// By the position of the model's node.
  std::vector<std::optional<Row>> packed_;
  std::vector<bool> isEntered_;
  std::vector<Row> rows_;
  std::vector<int32_t> targets_;
  std::vector<T> weights_;
};

} // namespace

Value *Forest::score(Emitter &e, Value *x, LeafReduction reduction) const {
  const int64_t features = x->dim(1).least();
  return x->element() == ElementType::F32
             ? ForestPacker<float>(*this, features, reduction).emit(e, x)
             : ForestPacker<double>(*this, features, reduction).emit(e, x);
}

} // namespace dlac::importer
