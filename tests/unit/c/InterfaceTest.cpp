// What a C programmer sees of a compiled model.

#include "ir/ops/Control.h"
#include "ir/ops/Movement.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "tests/unit/c/Programs.h"
#include "tests/unit/c/Toolchains.h"
#include "tests/unit/kernels/ControlGraphs.h"

#include <thread>

namespace dlac::testing {
namespace {

std::unique_ptr<Graph> scaling(StringRef fn = "mul", StringRef factors = "2, 3") {
  return parseGraph(text("graph { %x = input f32[2] %w = constant f32[2] [", factors,
                         "] %y = binary(%x, %w) {fn=", fn, "} output y %y }"));
}

class Interface : public ::testing::Test {
protected:
  void embed(const Graph &graph, const std::string &name) {
    compileToC(graph, {{"--name", name}, {"--weights", "embed"}})->write(folder.path());
    includes_ += text("#include \"", name, ".h\"\n");
    sources_ += " " + folder.file(name + ".c");
  }

  /// What a program with that body prints, linked to the embedded models.
  std::string outputOf(StringRef body) {
    writeFile(folder.file("main.c"), text(includes_, R"(#include <stdio.h>
                static char arena[4096] __attribute__((aligned(64)));
                int main(void) {
                  float x[8] = {1, 2, 3, 4}, y[8] = {0};
                  const void *in[] = {x};
                  void *out[] = {y};)",
                                          body, "\nreturn 0; }\n"));
    succeed("cc -O1 ", kStrictFlags, " ", folder.file("main.c"), sources_, " -lm -o ",
            folder.file("main"));
    return succeed(folder.file("main"));
  }

  ScratchFolder folder;

private:
  std::string includes_;
  std::string sources_;
};

TEST_F(Interface, TwoModelsLinkIntoOneProgram) {
  embed(*scaling("mul"), "times");
  embed(*scaling("add"), "plus");
  EXPECT_EQ(outputOf(R"(
    if (times_run(times_weights, arena, in, out) == TIMES_OK) printf("%g %g,", y[0], y[1]);
    if (plus_run(NULL, arena, in, out) == PLUS_OK) printf("%g %g", y[0], y[1]);)"),
            "2 6,3 5");
}

TEST_F(Interface, WeightsFitOnlyTheCodeThatTheyWereMadeFor) {
  embed(*scaling("mul"), "times");
  embed(*scaling("mul", "5, 5"), "retrained");
  embed(*scaling("add"), "plus");
  EXPECT_EQ(outputOf(R"(
    if (times_run(retrained_weights, arena, in, out) == TIMES_OK) printf("%g\n", y[1]);
    puts(times_error(times_run(plus_weights, arena, in, out)));
    puts(times_error(times_run(NULL, arena + 4, in, out)));)"),
            "10\nthe weights belong to another model or another version of it\n"
            "the weights or the arena are not 64-byte aligned\n");
}

TEST_F(Interface, SizesAreTakenAndCheckedAtRunTime) {
  embed(*parseGraph(kPairs), "pairs");
  EXPECT_EQ(outputOf(R"(
    int64_t sizes[PAIRS_SIZE_COUNT], shape[2], *shapes[] = {shape};
    sizes[PAIRS_SIZE_N] = 4;
    if (pairs_run(NULL, arena, in, out, sizes, shapes) == PAIRS_OK)
      printf("%dx%d: %g %g,", (int)shape[0], (int)shape[1], y[0], y[1]);
    sizes[PAIRS_SIZE_N] = PAIRS_MAX_N + 1;
    printf("%d", pairs_run(NULL, arena, in, out, sizes, NULL) == PAIRS_BAD_SIZE);
    sizes[PAIRS_SIZE_N] = PAIRS_MIN_N - 1;
    printf("%d", pairs_run(NULL, arena, in, out, sizes, NULL) == PAIRS_BAD_SIZE);
    sizes[PAIRS_SIZE_N] = 3;
    printf("%d", pairs_run(NULL, arena, in, out, sizes, NULL) > PAIRS_BAD_SIZE);)"),
            "2x1: 3 7,111");
}

TEST_F(Interface, NamesFromTheModelStayText) {
  const std::string name = "*/ \"; #error\n/* ?\?/ %s \xff\\";
  Graph graph;
  const Dim size = Dim::symbol(name, 1, 4), twin = Dim::symbol(StringRef(name).upper(), 1, 4);
  Value *x = graph.addInput(name, {ElementType::F32, {size, twin}});
  Node &node = graph.addNode(GatherOp(), {x, graph.addConstant(Tensor::ofInts({}, {9}))});
  node.origin = {name, name};
  graph.addOutput(name, node.output());
  embed(graph, "odd");
  const std::string output = outputOf(
      "int64_t sizes[] = {2, 2}; puts(odd_error(odd_run(NULL, arena, in, out, sizes, NULL)));");
  EXPECT_TRUE(output.starts_with(node.describe())) << output;
}

TEST_F(Interface, SizesWhoseNamesCleanAlikeStayApart) {
  Graph graph;
  Shape shape;
  for (const char *name : {"a-b", "a.b", "A_B", "a_b_2", "count", "int", "\u00e9", "\u00e8", "f32"})
    shape.push_back(Dim::symbol(name, 1, 9));
  graph.addInput("return", {ElementType::U8, shape});
  graph.addOutput("?\?/", graph.addNode(DimValuesOp{shape}, {}).output());
  embed(graph, "alike");
  EXPECT_EQ(outputOf(R"(
    int64_t sizes[ALIKE_SIZE_COUNT] = {1, 2, 3, 4, 5, 6, 7, 8, 9}, seen[9];
    out[0] = seen;
    if (alike_run(NULL, arena, in, out, sizes, NULL) == ALIKE_OK)
      for (int i = 0; i < 9; ++i) printf("%d", (int)seen[i]);)"),
            "123456789");
}

TEST_F(Interface, OffsetsReachPastFourGigabytes) {
  embed(*parseGraph(R"(graph {
    %x = input u8[5,1073741824]  %i = constant i64[1] [-1]
    %column = slice(%x) {starts=[0,7], sizes=[5,1], steps=[1,1]}
    %last = gather(%x, %i) {axis=1}
    %y = binary(%column, %last) {fn=add}
    output y %y })"),
        "large");
  const std::string output = outputOf(R"(
    void *calloc(size_t, size_t);
    unsigned char *large = calloc(LARGE_INPUT_0_BYTES, 1);
    if (!large) return 0;
    large[0x100000007] = 40, large[LARGE_INPUT_0_BYTES - 1] = 2;
    in[0] = large;
    printf("%d ", large_run(NULL, arena, in, out));
    printf("%d", ((unsigned char *)y)[4]);)");
  if (output.empty())
    GTEST_SKIP() << "there is no room for 5 GiB of untouched memory";
  EXPECT_EQ(output, "0 42");
  if (isInstalled("arm-none-eabi-gcc")) {
    const ProcessResult narrow =
        runProcess({"arm-none-eabi-gcc", "-fsyntax-only", folder.file("large.c")});
    EXPECT_NE(narrow.output.find("too large for this CPU's addresses"), std::string::npos);
  }
}

TEST_F(Interface, TheExampleProgramHoldsItsFilesToTheGivenSizes) {
  compileToC(*parseGraph(kPairs), {{"--main", "on"}})->write(folder.path());
  writeFile(folder.file("x.bin"), Tensor::ofFloats({4}, {1, 2, 3, 4}).bytes());
  succeed("cc ", kStrictFlags, " ", folder.file("model.c"), " ", folder.file("model_main.c"),
          " -lm -o ", folder.file("example"));
  const auto printed = [&](const char *size) {
    return runProcess({"env", "-C", folder.path(), "./example", "model.weights", "x.bin", size})
        .output;
  };
  EXPECT_EQ(printed("4"), "output 0: the largest of 2 values is 7, at index 1\n");
  EXPECT_EQ(printed("2"), "x.bin: has the wrong size\n");
  EXPECT_EQ(printed("6"), "x.bin: has the wrong size\n");
  EXPECT_EQ(printed("10"), "a size is outside the range that the model was compiled for\n");
  writeFile(folder.file("x.bin"), Tensor::ofFloats({2}, {1, 2}).bytes());
  EXPECT_EQ(printed("2"), "output 0: the largest of 1 values is 3, at index 0\n");
}

TEST_F(Interface, TheExampleProgramRunsOnRawFiles) {
  compileToC(*scaling(), {{"--main", "on"}})->write(folder.path());
  writeFile(folder.file("x.bin"), Tensor::ofFloats({2}, {1, 2}).bytes());
  succeed("cc -O2 ", kStrictFlags, " ", folder.file("model.c"), " ", folder.file("model_main.c"),
          " -lm -o ", folder.file("example"));
  EXPECT_EQ(succeed("env -C ", folder.path(), " ./example model.weights x.bin"),
            "output 0: the largest of 2 values is 6, at index 1\n");
  EXPECT_TRUE(mapFile(folder.file("output_0.bin")).bytes == Tensor::ofFloats({2}, {2, 6}).bytes());
}

TEST_F(Interface, RefusesANameThatIsNoIdentifier) {
  for (const char *name : {"", "2x", "../x", "a-b"})
    EXPECT_NE(refusalOf([&] {
                compileToC(*scaling(), {{"--name", name}});
              }).find("not a C identifier"),
              std::string::npos);
}

std::unique_ptr<Program> customProgram(StringRef statements) {
  Graph graph;
  Value *x = graph.addInput("x", {ElementType::F32, {}});
  const CustomOp op{
      "mine",
      text("#include <stdlib.h>\nstatic int mine(const void *const in[], void *const out[]) {",
           statements, "}"),
      {x->type()}};
  graph.addOutput("y", graph.addNode(op, {x}).output());
  return compileToC(graph);
}

TEST(Run, CallsACustomOperator) {
  const auto program =
      customProgram("float x = *(const float *)in[0]; *(float *)out[0] = x + 1; return x < 0;");
  EXPECT_EQ(numbers(program->run(Tensor::ofFloats({}, {2}), {})[0]), (Numbers{3}));
  EXPECT_NE(refusalOf([&] { program->run(Tensor::ofFloats({}, {-2}), {}); }).find("mine failed"),
            std::string::npos);
}

TEST(Run, KeepsItsProcessAndReplacesOneThatDied) {
  const auto program = customProgram(R"(static float calls;
    if (*(const float *)in[0] < 0) abort();
    *(float *)out[0] = ++calls; return 0;)");
  const auto run = [&](float x) {
    return program->run(Tensor::ofFloats({}, {x}), {})[0].numberAt(0);
  };
  EXPECT_EQ(run(0), 1);
  EXPECT_EQ(run(0), 2);
  EXPECT_NE(refusalOf([&] { run(-1); }).find("the generated program failed (Aborted)"),
            std::string::npos);
  EXPECT_EQ(run(0), 1);
}

TEST(Run, ServesSeveralThreadsAtOnce) {
  const auto program = compileToC(*scaling());
  std::vector<std::jthread> threads;
  for (float x = 0; x < 4; ++x)
    threads.emplace_back([&, x] {
      for (int run = 0; run < 20; ++run)
        EXPECT_EQ(numbers(program->run(Tensor::ofFloats({2}, {x, x}), {})[0]),
                  (Numbers{2 * x, 3 * x}));
    });
}

TEST(Run, ReportsNamedLayersInOrder) {
  const auto graph = parseGraph(kPairs);
  std::string seen;
  const auto note = [&](const LayerResult &layer) {
    seen += text(layer.valueName, " ", layer.tensor.type(), " ", joined(numbers(layer.tensor), " "),
                 ";");
  };
  compileToC(*graph)->run(Tensor::ofFloats({4}, {1, 2, 3, 4}), {.onLayer = note});
  EXPECT_EQ(seen, "pairs f32[2,2] 1 2 3 4;y f32[2,1] 3 7;");
}

TEST(Run, ReportsImagesInTheModelsLayout) {
  const StringRef window = "{kernel=[1], strides=[1], dilations=[1], pads_begin=[0], pads_end=[0]}";
  const auto graph = parseGraph(text(R"(graph {
    %x = input f32[2,2,3]  %w = constant f32[2,2,1] [1, 2, 3, 4]  %v = constant f32[1,4,1] [1, 2, 3, 4]
    %a = conv(%x, %w) )",
                                     window, " %b = conv(%a, %w) ", window,
                                     " %both = concat(%a, %b) {axis=1} %y = conv(%both, %v) ",
                                     window, " %z = unary(%x) {fn=neg} output y %y output z %z }"));
  // The name that the target would give to the pixels of `a`.
  graph->outputs()[1].value->name = "a.nhwc";
  std::map<std::string, Tensor> expected, found;
  const Tensors inputs = randomInputs(*graph);
  evaluateGraph(*graph, inputs, {.observe = [&](const Value &value, Tensor &tensor) {
    expected[value.name] = tensor;
  }});
  compileToC(*graph)->run(inputs, {.onLayer = [&](const LayerResult &layer) {
                            found[layer.valueName] = layer.tensor;
                          }});
  for (const char *name : {"a", "b", "y", "a.nhwc"})
    EXPECT_TRUE(found[name] == expected[name]) << name;
}

TEST(Run, LargeLoopsGiveTheSameBitsOnAnyThreadCount) {
  const auto graph = parseGraph(R"(symbol N 0..900 graph {
    %x = input f32[N,3,9001]  %row = input f32[1,3,1]
    %a = binary(%x, %row) {fn=mul}  %b = binary(%a, %x) {fn=add}
    %c = softmax(%b) {axis=2}  %d = binary(%c, %b) {fn=mul}  %y = unary(%d) {fn=gelu}
    output y %y })");
  const auto program = compileToC(*graph);
  std::mt19937 random(1);
  for (int64_t size : {0, 2}) {
    const Tensors inputs = {randomTensor({ElementType::F32, {size, 3, 9001}}, random),
                            randomTensor(graph->inputs()[1]->type(), random)};
    expectSameAsReference(*graph, *program, inputs);
    EXPECT_TRUE(program->run(inputs, {.threads = 1}) == program->run(inputs, {.threads = 3}));
  }
}

TEST(Bench, ListsEachLayerAndThePeak) {
  const auto graph =
      parseGraph("graph { %x = input f32[9,9] %y = matmul(%x, %x) from Gemm fc output y %y }");
  std::string table;
  llvm::raw_string_ostream os(table);
  compileToC(*graph)->bench(randomInputs(*graph), {.threads = 1}, os);
  for (StringRef part : {"Gemm 'fc'", "total", "measured peak"})
    EXPECT_TRUE(StringRef(table).contains(part)) << table;
}

} // namespace
} // namespace dlac::testing
