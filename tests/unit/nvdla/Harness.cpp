#include "tests/unit/nvdla/Harness.h"

#include "ir/ops/MatMul.h"
#include "ir/text/Text.h"
#include "kernels/Evaluator.h"
#include "quant/Quantize.h"
#include "quant/calibration/Calibrator.h"
#include "quant/calibration/RoundingTrial.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "support/system/Process.h"
#include "targets/Builtin.h"

#include <cmath>

namespace dlac::nvdla_test {
namespace {

/// Element by element, since one wrong pixel at a seam hardly shows in a norm.
std::string mismatch(const Tensor &got, const Tensor &expected) {
  if (got.type() != expected.type())
    return text("the type is ", got.type(), ", not ", expected.type());
  const ArrayRef<float> actual = got.data<float>(), wanted = expected.data<float>();
  double squares = 0;
  for (const float value : wanted)
    squares += double(value) * value;
  const double typical = std::max(std::sqrt(squares / double(wanted.size())), 0.5);
  for (size_t i = 0; i < wanted.size(); ++i)
    if (!(std::abs(actual[i] - wanted[i]) <= 0.015 * (typical + std::abs(wanted[i]))))
      return text("element ", i, " of ", got.type(), " is ", actual[i], ", not ", wanted[i]);
  return {};
}

std::string firstFault(const Model &model, const TargetOptions &options, StringRef config) {
  const CompiledModel compiled = compile(model.graph, options, config);
  const Tensors got = compiled.run(model.inputs, {.threads = 1});
  const Tensors expected = evaluateGraph(model.graph, model.inputs, {.threads = 1});
  for (size_t i = 0; i < got.size(); ++i)
    if (const std::string fault = mismatch(got[i], expected[i]); !fault.empty())
      return text("output ", i, ": ", fault);
  const char *runner = std::getenv("DLAC_TEST_RUNNER");
  if (runner && config == "nv_full" && !options.count("--descriptors") &&
      compiled.run(model.inputs, {.runner = splitCommand(runner)}) != got)
    return "the runner's outputs differ from the simulator's";
  return {};
}

} // namespace

Tensor Model::noise(ArrayRef<int64_t> sizes, double deviation) {
  Tensor tensor(ElementType::F32, sizes);
  // Uniform, and straight from the engine, whose sequence is the same in every standard library.
  const double halfWidth = std::sqrt(3.0) * deviation;
  for (float &value : tensor.mutableData<float>())
    value = float((double(random() >> 40) * 0x1p-23 - 1) * halfWidth);
  return tensor;
}

Value *Model::input(ArrayRef<int64_t> sizes) {
  inputs.push_back(noise(sizes));
  return graph.addInput(text("x", inputs.size() - 1), inputs.back().type());
}

Value *Model::constant(ArrayRef<int64_t> sizes, double deviation) {
  return graph.addConstant(noise(sizes, deviation));
}

Value *Model::scalarFor(const Value *x, double value) {
  return graph.addConstant(Tensor::ofFloats(Ints(x->rank(), 1), {float(value)}));
}

Value *Model::add(Op op, ArrayRef<Value *> operands) {
  Node &node = graph.addNode(std::move(op), operands);
  node.output()->name = text("v", named_++);
  node.origin = {node.op().name().str(), node.output()->name};
  return node.output();
}

Value *Model::unary(UnaryFn fn, Value *x, double alpha, double beta) {
  return add(UnaryOp{fn, alpha, beta}, {x});
}

Value *Model::binary(BinaryFn fn, Value *a, Value *b) {
  return add(BinaryOp{fn}, {a, b});
}

Value *Model::conv(Value *x, int64_t kernels, const Window &window, int64_t groups) {
  Ints sizes{kernels, x->size(1) / groups};
  sizes.append(window.kernel);
  Value *weights = constant(sizes, std::sqrt(double(kernels) / double(product(sizes))));
  return add(ConvOp{window, groups}, {x, weights, constant({kernels}, 0.3)});
}

Value *Model::dense(Value *x, int64_t outputs, bool transposed) {
  const int64_t depth = x->sizes().back();
  Value *weights =
      constant(transposed ? Ints{outputs, depth} : Ints{depth, outputs}, 1 / std::sqrt(depth));
  return add(MatMulOp{.transposeB = transposed}, {x, weights, constant({outputs}, 0.3)});
}

Model &Model::output(Value *value) {
  graph.addOutput(text("y", graph.outputs().size()), value);
  return *this;
}

Model &Model::measure() {
  quant::Calibrator calibrator;
  calibrator.useGraph(graph);
  quant::RoundingTrial trial;
  calibrator.addSample(inputs);
  trial.addSample(graph, inputs);
  quant::CalibrationTable table = calibrator.table({});
  trial.markTensors(table, 1);
  quant::attachMeasurements(graph, quant::lookUpStatistics(graph, table, true));
  return *this;
}

Window same(int64_t kernel, int64_t stride, int64_t dilation) {
  const int64_t pad = (kernel - 1) * dilation / 2;
  return {{kernel, kernel}, {stride, stride}, {dilation, dilation}, {pad, pad}, {pad, pad}};
}

std::string configWith(StringRef base, StringRef keys) {
  static const ScratchFolder folder;
  const std::string path = folder.file("custom.json");
  writeFile(path, text(R"({"version": 1, "base": ")", base, "\", ", keys, "}"));
  return path;
}

CompiledModel compile(const Graph &graph, TargetOptions options, StringRef config) {
  registerBuiltinTargets();
  PassManager passes({.verifyEach = true});
  options["--config"] = config.str();
  return compileGraph(graph.clone(), {.compile = {.targetOptions = std::move(options)}}, passes);
}

testing::AssertionResult matchesReference(const Model &model, TargetOptions options,
                                          StringRef config) {
  std::string fault;
  try {
    fault = firstFault(model, options, config);
  } catch (const Error &error) {
    fault = error.what();
  }
  if (fault.empty())
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << fault << "\n"
                                     << testing::PrintToString(options) << "\n"
                                     << printGraph(model.graph, PrintedConstants::Small);
}

} // namespace dlac::nvdla_test
