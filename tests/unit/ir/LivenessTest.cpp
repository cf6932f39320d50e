#include "ir/Liveness.h"
#include "ir/text/Text.h"

#include <gtest/gtest.h>

namespace dlac {
namespace {

TEST(Liveness, ValuesLastUntilTheirLastUserEndsAndPortsUntilTheGraphDoes) {
  const std::unique_ptr<Graph> graph = parseGraph(R"(version 1
graph {
  %x = input f32[2]
  %flag = input bool[]
  %a = binary(%x, %x) {fn=add} : f32[2]
  %early = binary(%a, %a) {fn=mul} : f32[2]
  %unused = binary(%x, %x) {fn=mul} : f32[2]
  %y = if(%flag, %a) {results=[f32[2]]} region {
    %thenIn = input f32[2]
    %inner = binary(%thenIn, %thenIn) {fn=add} : f32[2]
    output then %inner
  } region {
    %elseIn = input f32[2]
    output else %elseIn
  } : f32[2]
  output early %early
  output y %y
})");
  const Liveness liveness(*graph);
  std::map<std::string, std::pair<int64_t, int64_t>> found;
  for (const auto &[value, range] : liveness.values())
    found[value->name] = {range.first, range.last};
  const decltype(found) expected{{"x", {0, 8}},      {"flag", {0, 8}},   {"a", {1, 7}},
                                 {"early", {2, 8}},  {"unused", {3, 3}}, {"y", {4, 8}},
                                 {"thenIn", {4, 6}}, {"inner", {5, 6}},  {"elseIn", {6, 7}}};
  EXPECT_EQ(found, expected);
  EXPECT_EQ(liveness.of(graph->nodes().back()).last, 7);
}

} // namespace
} // namespace dlac
