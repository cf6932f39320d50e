// Kernels on the ends of their types and on empty tensors, in C that is built with sanitizers.

#include "ir/Builder.h"
#include "tests/unit/c/Programs.h"

#include <cmath>
#include <cstdlib>

namespace dlac::testing {
namespace {

using enum ElementType;

/// Eight of the values that a type has most trouble with.
Tensor extremes(const TensorType &type) {
  const double reals[] = {NAN, INFINITY, -INFINITY, 3e38, -3e38, 1e-40, 0, -1};
  const int64_t largest = INT64_MAX >> (64 - elementBits(type.element));
  const int64_t integers[] = {-largest - 1, largest, -1, 0, 1, 2, elementBits(type.element), -64};
  Tensor tensor(type);
  for (int64_t i = 0; i < tensor.elementCount(); ++i) {
    if (isFloat(type.element))
      tensor.setNumber(i, reals[i % 8]);
    else
      tensor.setInteger(i, integers[i % 8]);
  }
  return tensor;
}

class Extremes : public ::testing::Test {
protected:
  static void expectSameOnExtremes(const Graph &graph, OptionValues options = {}) {
    Tensors inputs;
    for (const Value *input : graph.inputs())
      inputs.push_back(extremes(input->type()));
    expectSameAsReference(graph, *compileToC(graph, std::move(options)), inputs);
  }

private:
  void SetUp() override {
    setenv("DLAC_CFLAGS",
           "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all", 1);
  }
  void TearDown() override { unsetenv("DLAC_CFLAGS"); }
};

TEST_F(Extremes, IntegerArithmeticAndCastsAreDefinedOnEveryPair) {
  Graph graph;
  Builder builder(graph);
  const auto check = [&](Value *y) { graph.addOutput(text(graph.outputs().size()), y); };
  Value *reals = graph.addInput("reals", {F32, {8}});
  for (ElementType element : {I64, I32, I8, U64, U16}) {
    Value *x = graph.addInput(text("x", element), {element, {8, 1}});
    for (size_t fn = 0; fn < spellings(BinaryFn()).size(); ++fn)
      check(builder.binary(BinaryFn(fn), x, builder.reshape(x, {1, 8})));
    check(builder.unary(UnaryFn::Abs, builder.unary(UnaryFn::Neg, x)));
  }
  for (size_t to = 0; to < spellings(F32).size(); ++to)
    check(builder.cast(builder.cast(reals, ElementType(to)), I64));
  expectSameOnExtremes(graph);
}

TEST_F(Extremes, CoordinatesAndScalesStayInsideTheirTensors) {
  expectSameOnExtremes(*parseGraph(R"(graph {
    %x = input f32[1,1,8]  %roi = input f32[6]  %bytes = input u8[1,1,8]
    %image = constant f32[1,1,3] [1, 2, 3]  %beyond = constant f32[6] [0, 0, -1, 1, 1, 2]
    %points = reshape(%x) {shape=[1,8,1]}
    %a = sample(%image, %points) {mode=cubic, padding=reflection}
    %b = resize(%image, %roi) {shape=[1,1,5], mode=linear, coordinates=tf_crop_and_resize}
    %c = resize(%bytes, %beyond) {shape=[1,1,5], coordinates=tf_crop_and_resize, extrapolation_value=-1e30}
    %d = resize(%image) {shape=[1,1,5], scales=[1,1,1e-30], mode=cubic, antialias=true}
    %e = resize(%image) {shape=[1,1,5], scales=[1,1,1e300], coordinates=half_pixel_symmetric}
    %f, %g = top_k(%x) {axis=2, k=8}
    output a %a  output b %b  output c %c  output d %d  output e %e  output f %f  output g %g })"));
}

TEST_F(Extremes, NaNIsQuantisedAlikeByEveryKernel) {
  const auto graph = parseGraph(R"(graph {
    %x = input f32[1,1,8]
    %step = constant f32[1,1,1] [0.5]  %zero = constant i8[1,1,1] [3]
    %w = constant i8[1,1,1] [5]  %weight = dequantize(%w, %step, %zero)  %nan = constant f32[1] [nan]
    %a = conv(%x, %weight) {kernel=[1], strides=[1], dilations=[1], pads_begin=[0], pads_end=[0]}
    %b = quantize(%a, %step, %zero)  %c = dequantize(%b, %step, %zero)
    %d = conv(%c, %weight, %nan) {kernel=[1], strides=[1], dilations=[1], pads_begin=[0], pads_end=[0]}
    %e = quantize(%d, %step, %zero)
    output c %c  output e %e })");
  expectSameOnExtremes(*graph);
  expectSameOnExtremes(*graph, {{"--optimize", "size"}});
}

TEST_F(Extremes, NothingIsTakenFromAnInputThatTurnsOutEmpty) {
  for (StringRef node : {"resize(%x) {shape=[3,2]}", "pad(%x) {begin=[1,0], end=[0,0], mode=edge}",
                         "arg_reduce(%x) {axis=0}"}) {
    const auto graph =
        parseGraph(text("symbol N 0..4 graph { %x = input f32[N,2] %y = ", node, " output y %y }"));
    const auto program = compileToC(*graph);
    const Tensor empty(F32, {0, 2});
    for (const std::string &message : {refusalOf([&] { program->run(empty, {}); }),
                                       refusalOf([&] { evaluateGraph(*graph, empty); })})
      EXPECT_NE(message.find("its input is empty"), std::string::npos) << node.str() << message;
    expectSameAsReference(*graph, *program, Tensor::ofFloats({1, 2}, {1, 2}));
  }
}

} // namespace
} // namespace dlac::testing
