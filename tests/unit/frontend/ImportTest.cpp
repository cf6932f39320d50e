// The options that only the library has. The Python tests beside this file cover the rest.
#include "frontend/Import.h"

#include "frontend/common/Wire.h"
#include "ir/ops/Movement.h"
#include "kernels/Evaluator.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"

#include <gtest/gtest.h>

namespace dlac {
namespace {

std::string field(int number, const std::string &payload) {
  return importer::delimitedHeader(number, payload.size()) + payload;
}

/// A graph's input (11) or output (12): a vector with one of ONNX's element types.
std::string port(int number, const std::string &name, char elementCode, char length) {
  const std::string shape = field(2, field(1, {'\x08', length}));
  return field(number,
               field(1, name) + field(2, field(1, std::string{'\x08', elementCode} + shape)));
}

/// y = opType(x: f32[6], s: i64[2]). A plug-in's operator has the integer attribute gain = 3.
std::unique_ptr<Graph> importOneNode(const std::string &opType, ImportOptions options) {
  const std::string node = field(1, "x") + field(1, "s") + field(2, "y") + field(3, "first") +
                           field(4, opType) +
                           (options.customOp ? field(5, field(1, "gain") + "\x18\3") : "");
  const std::string graph =
      field(1, node) + port(11, "x", 1, 6) + port(11, "s", 7, 2) + field(12, field(1, "y"));
  const ScratchFolder folder;
  writeFile(folder.file("model.onnx"), "\x08\x08" + field(7, graph) + field(8, "\x10\x11"));
  options.evaluate = evaluateForImport;
  return importModel(folder.file("model.onnx"), options);
}

TEST(Import, AComputedShapeIsBoundedByTheElements) {
  const auto graph = importOneNode("Reshape", {});
  EXPECT_EQ(graph->inputs().size(), 2U);
  for (const Dim size : graph->outputs()[0].value->shape())
    EXPECT_EQ(size.most(), 6);
}

TEST(Import, AConstantInputLeavesTheGraph) {
  const auto graph = importOneNode("Reshape", {.constants = {{"s", Tensor::ofInts({2}, {2, 3})}}});
  EXPECT_EQ(graph->inputs().size(), 1U);
}

TEST(Import, KeepsNamesAndOrigins) {
  const auto graph = importOneNode("Gather", {});
  const Value &y = *graph->outputs()[0].value;
  EXPECT_EQ(y.name, "y");
  EXPECT_TRUE(y.producedBy<GatherOp>());
  EXPECT_EQ(y.producer()->describe(), "Gather 'first'");
}

TEST(Import, OffersUnknownOperatorsToAPlugIn) {
  const auto graph = importOneNode(
      "Amplify", {.customOp = [](const ForeignNode &node) {
        const auto gain = std::get<int64_t>(node.attributes.at("gain"));
        return CustomOp{.function = text(node.opType, gain), .results = {node.inputs[0]}};
      }});
  EXPECT_EQ(graph->outputs()[0].value->producedBy<CustomOp>()->function, "Amplify3");
}

TEST(Import, ListsOnlyCoreOperatorsThatExist) {
  SmallVector<StringRef> names;
  for (const FrontEnd *format : frontEnds())
    if (format->operators)
      for (const SourceOperator &source : format->operators())
        source.coreOps.split(names, ' ', -1, /*KeepEmpty=*/false);
  ASSERT_FALSE(names.empty());
  for (const StringRef name : names)
    EXPECT_TRUE(llvm::any_of(coreOps(), [&](const Op &op) { return op.name() == name; }))
        << name.str();
}

} // namespace
} // namespace dlac
