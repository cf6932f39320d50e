// Through the public headers alone, as a program outside the tree would.
#include "dlac/Plugin.h"
#include "dlac/Session.h"

#include <gtest/gtest.h>

#include <set>

namespace dlac::plugin {
namespace {

constexpr char kDigits[] = "examples/digits/model.onnx";

std::string refusalOf(const std::function<void()> &body) {
  try {
    body();
  } catch (const Error &error) {
    return error.what();
  }
  return {};
}

Target claiming(std::string name, std::set<std::string> ops,
                std::function<Code(const Part &)> code) {
  return {std::move(name),
          [ops = std::move(ops)](const NodeInfo &node) { return ops.count(node.op) ? "" : "no"; },
          std::move(code)};
}

std::vector<float> scoresOn(const std::string &target) {
  Session session(kDigits, {.target = target});
  HostTensor image = session.inputs()[0].makeTensor({{"batch", 1}});
  std::ranges::fill(image.data<float>(), 0.5F);
  const HostTensor scores = session.run({image})[0];
  return {scores.data<float>().begin(), scores.data<float>().end()};
}

TEST(PluginTarget, ThatClaimsNothingRunsAsTheCTargetDoes) {
  registerTarget(claiming("idle", {}, [](const Part &) -> Code { throw Error("it has no part"); }));
  EXPECT_EQ(scoresOn("idle"), scoresOn("c"));
}

TEST(PluginTarget, SeesAttributesAndWeightsAndCanFailARun) {
  registerTarget(claiming("broken", {"conv"}, [](const Part &part) {
    const NodeInfo &conv = part.nodes.at(0);
    const TensorInfo &x = conv.inputs.at(0), &weights = conv.inputs.at(1);
    EXPECT_EQ(std::get<std::vector<int64_t>>(conv.attributes.at("kernel")),
              std::vector(weights.shape.begin() + 2, weights.shape.end()));
    EXPECT_TRUE(weights.isConstant && weights.contents && !x.isConstant && !x.contents);
    EXPECT_EQ(x.id, part.inputs.at(0).id);
    EXPECT_EQ(conv.outputs.at(0).pointer, "outputs[0]");
    return Code{.body = "return STATUS;", .buildFlags = "-DSTATUS=1"};
  }));
  EXPECT_NE(refusalOf([] { scoresOn("broken"); }).find("broken 'part 0'"), std::string::npos);
}

TEST(Plugin, RefusesANameThatIsTakenAndAMissingCallback) {
  EXPECT_EQ(refusalOf([] { registerTarget(claiming("c", {}, [](auto &) { return Code(); })); }),
            "there is a target called 'c' already");
  EXPECT_NE(refusalOf([] { registerTarget({"empty"}); }), "");
  const auto addOperator = [] { registerOperator("test", "Twice", [](auto &) { return Code(); }); };
  addOperator();
  EXPECT_EQ(refusalOf(addOperator),
            "the operator 'Twice' of the domain 'test' is registered already");
}

} // namespace
} // namespace dlac::plugin
