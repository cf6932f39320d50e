#include "analysis/OperationCounts.h"
#include "ir/text/Text.h"
#include "partition/MinimumCut.h"
#include "partition/Placement.h"

#include <gtest/gtest.h>

#include <random>

namespace dlac {
namespace {

/// A device that is far faster than the CPU and has all but the sine. Trips take 100 us.
Partition partitioned(const Graph &graph) {
  const Constraint noSine{"", [](const Node &node) {
                            const auto *unary = node.as<UnaryOp>();
                            return unary && unary->fn == UnaryFn::Sin ? "it is a sine" : "";
                          }};
  std::vector<OperatorSupport> operators;
  for (const Op &op : coreOps())
    operators.push_back({op.name().str(), {noSine}});
  return partitionGraph(graph, operators,
                        {[](const Node &node) { return cpuSeconds(node) / 100; }, 100e-6, 4e-9});
}

/// %x and %w are square matrices of this size.
std::unique_ptr<Graph> graphOf(int size, StringRef lines) {
  const std::string type = text(" = input f32[", size, ",", size, "] ");
  return parseGraph(text("symbol N 0..9 graph { %x", type, "%w", type, lines, " output y %y }"));
}

/// The results in execution order, with each part in brackets.
std::string orderOf(int size, StringRef lines) {
  const std::unique_ptr<Graph> graph = graphOf(size, lines);
  std::string order;
  for (const Stage &stage : partitioned(*graph).stages) {
    for (const Node *node : stage.cpuNodes)
      order += node->output()->name;
    std::string subgraph;
    for (const Node *node : stage.subgraph.nodes)
      subgraph += node->output()->name;
    order += subgraph.empty() ? "" : "[" + subgraph + "]";
  }
  return order;
}

constexpr char kTwoProducts[] = "%a = matmul(%x, %w) %b = unary(%a) {fn=sin} %y = matmul(%b, %w)";

TEST(Partition, CutsAroundANodeThatTheDeviceLacks) {
  EXPECT_EQ(orderOf(256, kTwoProducts), "[a]b[y]");
}

TEST(Partition, KeepsOnlyTheLargestProductOfATinyModel) {
  EXPECT_EQ(orderOf(32, kTwoProducts), "[a]by");
}

TEST(Partition, LeavesWholeAModelThatTheDeviceCanRun) {
  EXPECT_EQ(orderOf(2, "%a = unary(%x) {fn=relu} %y = unary(%a) {fn=exp}"), "[ay]");
}

TEST(Partition, SendsNoLoneActivationOnATrip) {
  EXPECT_EQ(orderOf(256, "%a = matmul(%x, %w) %b = unary(%a) {fn=sin} %c = unary(%b) {fn=relu} "
                         "%y = unary(%c) {fn=sin}"),
            "[a]bcy");
}

TEST(Partition, EndsAPartWhereItsTensorIsSmall) {
  EXPECT_EQ(orderOf(256, "%a = matmul(%x, %w) %b = reduce(%a) {axes=[1]} "
                         "%c = expand(%b) {shape=[256,256]} %y = unary(%c) {fn=sin}"),
            "[ab]cy");
}

TEST(Partition, JoinsParallelBranchesInOneTrip) {
  EXPECT_EQ(orderOf(256, "%a = matmul(%x, %w) %b = unary(%a) {fn=sin} %c = matmul(%b, %w) "
                         "%d = matmul(%w, %x) %e = unary(%d) {fn=sin} %y = matmul(%c, %e)"),
            "[ad]be[cy]");
}

TEST(Partition, KeepsSizesThatDependOnDataOnTheCpu) {
  EXPECT_EQ(orderOf(256, "%n = input f32[N] %a = matmul(%x, %w) %b = unary(%n) {fn=relu} "
                         "%c = reduce(%b) {axes=[0]} %d = reshape(%c) {shape=[1,1]} "
                         "%y = binary(%a, %d) {fn=add}"),
            "bc[ady]");
}

TEST(Placement, GivesEachCpuNodeItsReasonAndCountsTheMacs) {
  const std::unique_ptr<Graph> graph = graphOf(32, kTwoProducts);
  const Placement placement("npu", partitioned(*graph));
  ASSERT_EQ(placement.cpuNodes.size(), 2U);
  EXPECT_EQ(joined(placement.cpuNodes[0].reasons), "it is a sine");
  EXPECT_EQ(joined(placement.cpuNodes[1].reasons),
            "the device could run it, but its part would save 22.3 us for a trip of 112.3 us");
  EXPECT_EQ(placement.deviceMultiplyAdds, 32 * 32 * 32);
  EXPECT_EQ(placement.cpuMultiplyAdds, 32 * 32 * 32);
}

TEST(MinimumCut, IsAsLightAsTheBestOfAllCuts) {
  constexpr size_t kVertices = 8;
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    MinimumCut cut;
    while (cut.addVertex() + 1 < kVertices) {
    }
    std::vector<std::array<size_t, 3>> edges(20);
    for (auto &edge : edges) {
      edge = {random() % kVertices, random() % kVertices, random() % 10};
      cut.addEdge(edge[0], edge[1], int64_t(edge[2]));
    }
    const auto weigh = [&](auto isOnSinkSide) {
      size_t weight = 0;
      for (const auto &[from, to, edgeWeight] : edges)
        weight += !isOnSinkSide(from) && isOnSinkSide(to) ? edgeWeight : 0;
      return weight;
    };
    size_t best = SIZE_MAX;
    for (size_t sides = 2; sides < 1U << kVertices; sides += 4)
      best = std::min(best, weigh([&](size_t vertex) { return sides >> vertex & 1; }));
    const std::vector<bool> sides = cut.solve();
    ASSERT_EQ(weigh([&](size_t vertex) { return sides[vertex]; }), best) << "trial " << trial;
  }
}

} // namespace
} // namespace dlac
