#include "partition/Placement.h"
#include "support/Half.h"
#include "targets/Builtin.h"
#include "targets/nvdla/export/c/dlac_convert.h"
#include "tests/unit/kernels/Tensors.h"
#include "verify/Compare.h"
#include "verify/Verify.h"

namespace dlac::testing {
namespace {

CompiledModel compiled(const Graph &graph, StringRef fallback = "c") {
  registerBuiltinTargets();
  PassManager passes({.verifyEach = true});
  return compileGraph(graph.clone(), {.fallback = fallback.str()}, passes);
}

/// Every input named w... becomes a constant of small random numbers.
std::unique_ptr<Graph> graphOf(StringRef lines) {
  std::unique_ptr<Graph> graph = parseGraph(text("graph {", lines, "}"));
  std::mt19937 random(7);
  for (Value *input : graph->inputs().vec())
    if (input->name[0] == 'w') {
      Tensor weights = randomTensor(input->type(), random);
      for (float &weight : weights.mutableData<float>())
        weight /= 32;
      graph->replaceUses(input, graph->addConstant(weights));
      graph->eraseInput(input);
    }
  return graph;
}

/// %a also passes from the first part to the second, around the CPU's node.
std::unique_ptr<Graph> twoParts() {
  return graphOf("%x = input f32[96,80] %w = input f32[80,80] %a = matmul(%x, %w) "
                 "%b = softmax(%a) {axis=1} %c = matmul(%b, %w) %y = binary(%c, %a) {fn=add} "
                 "output y %y output x %x");
}

TEST(MixedProgram, PacksEveryKindOfPortAsTheLoadableAloneDoes) {
  const auto graph = graphOf(
      "%image = input f32[2,3,9,7] %w = input f32[20,3,3,3] %rows = input f16[3,5,37] "
      "%bytes = input u8[1,6,5,18] %one = input f32[] "
      "%a = conv(%image, %w) {kernel=[3,3], strides=[1,1], dilations=[1,1], pads_begin=[0,0], "
      "pads_end=[0,0]} %b = transpose(%rows) {permutation=[0,2,1]} %c = cast(%bytes) {to=f32} "
      "%d = transpose(%c) {permutation=[0,3,1,2]} %e = unary(%one) {fn=abs} "
      "output a %a output b %b output d %d output e %e");
  const Tensors inputs = randomInputs(*graph);
  const CompiledModel mixed = compiled(*graph);
  EXPECT_TRUE(mixed.program->placement()->cpuNodes.empty());
  EXPECT_EQ(mixed.run(inputs, {}), compiled(*graph, "").run(inputs, {}));
}

TEST(MixedProgram, IsVerifiedLayerByLayerInExecutionOrder) {
  const auto graph = twoParts();
  const CompiledModel model = compiled(*graph);
  EXPECT_EQ(model.program->placement()->subgraphCount, 2U);
  const Verification verification = verify(model, *graph, randomInputs(*graph), {});
  EXPECT_TRUE(verification.passes());
  std::map<std::string, double> tolerances;
  std::string order;
  for (const CheckedValue &value : verification.values) {
    order += value.valueName;
    tolerances.emplace(value.valueName, value.tolerance);
  }
  EXPECT_EQ(order, "abyyx");
  EXPECT_GT(tolerances["a"], kFloatTolerance);
  EXPECT_EQ(tolerances["b"], kFloatTolerance) << "the CPU's layers keep the CPU's bound";
}

TEST(MixedProgram, PassesOnARunnersFailure) {
  const auto graph = twoParts();
  const std::string message = refusalOf([&] {
    compiled(*graph).run(randomInputs(*graph), {.runner = {"sh", "-c", "echo no board; exit 3"}});
  });
  EXPECT_EQ(message, "model_0.nvdla: the runner 'sh' failed with status 3:\nno board");
}

TEST(Profile, TakesAPartsLayersInThePlaceOfItsCall) {
  Profile host{{{"CPU"}},
               {{"pack"},
                {"pack"},
                {.name = "call", .sources = {0, 1}},
                {.name = "unpack", .sources = {2}},
                {.name = "unpack", .sources = {2}},
                {.name = "add", .sources = {0, 3, 4}}}};
  host.expand(2, {{{"device"}},
                  {{.inputPorts = {1}, .outputPorts = {1}},
                   {.sources = {0}, .inputPorts = {0}, .outputPorts = {0}}}});
  std::string edges;
  for (const LayerProfile &layer : host.layers)
    edges += text(layer.processor, "(", joined(layer.sources, " "), ")");
  EXPECT_EQ(edges, "0()0()1(1)1(2 0)0(3)0(2)0(0 4 5)");
}

TEST(Conversion, AgreesWithTheCompilerOnEveryHalfAndBetweenThem) {
  for (uint32_t half = 0; half <= 0xffff; ++half) {
    const float value = halfToFloat(uint16_t(half));
    ASSERT_EQ(dlac_bits_of(dlac_from_half(uint16_t(half))), dlac_bits_of(value));
    const float tie = (value + halfToFloat(uint16_t(half + 1))) / 2;
    for (const float x : {value, std::nextafter(tie, 0.0F), tie, std::nextafter(tie, 2 * tie)})
      ASSERT_EQ(dlac_to_half(x), floatToHalf(std::clamp(x, -kHalfMax, kHalfMax))) << x;
  }
}

} // namespace
} // namespace dlac::testing
