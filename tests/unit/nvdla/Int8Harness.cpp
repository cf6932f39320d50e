#include "tests/unit/nvdla/Int8Harness.h"

#include "ir/ops/Reduction.h"
#include "ir/text/Text.h"
#include "kernels/Evaluator.h"
#include "loadable/Config.h"
#include "passes/Passes.h"
#include "quant/Layers.h"
#include "quant/calibration/Calibrator.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "support/system/Process.h"
#include "targets/Builtin.h"
#include "verify/Verify.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla_test {

std::vector<Tensors> samplesOf(const Model &model) {
  std::vector<Tensors> samples{model.inputs};
  for (Model source; samples.size() < 4;) {
    Tensors &sample = samples.emplace_back();
    for (const Tensor &input : model.inputs)
      sample.push_back(source.noise(input.sizes()));
  }
  return samples;
}

static llvm::DenseMap<const Value *, Quantization> quantParamsOfEach(const Model &model) {
  llvm::DenseMap<const Value *, quant::Histogram> histograms;
  for (const Tensors &sample : samplesOf(model))
    evaluateGraph(model.graph, sample, {1, [&](const Value &value, Tensor &tensor) {
                                          histograms[&value].add(tensor.data<float>());
                                        }});
  llvm::DenseMap<const Value *, Quantization> quantParamsList;
  for (const auto &[value, histogram] : histograms)
    quantParamsList[value] = quant::quantParamsFor(histogram.extremes());
  return quantParamsList;
}

CompiledModel compileInInt8(const Graph &graph, StringRef config, CompileOptions options) {
  registerBuiltinTargets();
  PassManager passes({.verifyEach = true});
  options.precision = "int8";
  options.targetOptions["--config"] = config.str();
  if (nvdla::loadConfig(config).atomBytes == 16) {
    options.targetOptions.try_emplace("--runtime", "baremetal");
    setenv("DLAC_SIMULATOR", "'" SIMULATOR "' --strict", /*replace=*/0);
  }
  return compileGraph(graph.clone(), {.compile = std::move(options)}, passes);
}

CompiledModel calibrated(const Model &model, StringRef config, TargetOptions options) {
  const std::unique_ptr<Graph> graph = model.graph.clone();
  PassManager passes;
  simplifyGraph(*graph, passes);
  quant::Calibrator calibrator;
  calibrator.useGraph(*graph);
  for (const Tensors &sample : samplesOf(model))
    calibrator.addSample(sample, 1);
  const ScratchFolder folder;
  const std::string table = folder.file("table.json");
  writeFile(table, quant::printTable(calibrator.table({quant::RangeMethod::MinMax})));
  return compileInInt8(model.graph, config,
                       {.calibration = table, .targetOptions = std::move(options)});
}

std::unique_ptr<Graph> quantized(const Model &model, ElementType storage) {
  const auto quantParamsList = quantParamsOfEach(model);
  auto graph = std::make_unique<Graph>();
  Builder builder(*graph);
  llvm::DenseMap<const Value *, Value *> copies;
  const auto define = [&](const Value *original, Value *x) {
    const Quantization quantParams = quantParamsList.lookup(original);
    const int zeroPoint = quantParams.zeroPoint + (storage == ElementType::U8 ? 128 : 0);
    Value *scale =
        builder.raiseRank(builder.scalar(ElementType::F32, quantParams.scale), x->rank());
    Value *zero = builder.raiseRank(builder.scalar(storage, zeroPoint), x->rank());
    Value *y =
        builder.add(DequantizeOp{}, {builder.add(QuantizeOp{}, {x, scale, zero}), scale, zero});
    y->name = original->name + "_rounded";
    copies[original] = y;
  };
  for (const Value *input : model.graph.inputs())
    define(input, graph->addInput(input->name, input->type()));
  for (const Node &node : model.graph.nodes()) {
    SmallVector<Value *> operands;
    for (const Value *input : node.inputs()) {
      Tensor constant = input->constant() ? input->constant()->clone() : Tensor();
      if (constant && constant.element() == ElementType::F32 && constant.rank() > 1) {
        const float step =
            std::abs(std::ranges::max(constant.data<float>(), {}, fabsf)) / 100 + 1e-9F;
        for (float &number : constant.mutableData<float>())
          number = std::rint(number / step) * step;
      }
      operands.push_back(constant ? builder.constant(constant) : copies[input]);
    }
    Node &copy = builder.addNode(node.op(), operands);
    copy.origin = node.origin;
    define(node.output(), copy.output());
  }
  for (const GraphOutput &output : model.graph.outputs())
    graph->addOutput(output.name, copies[output.value]);
  return graph;
}

double largestDifference(const Tensor &a, const Tensor &b) {
  double largest = 0;
  for (const auto &[x, y] : llvm::zip(a.data<float>(), b.data<float>()))
    largest = std::max<double>(largest, std::abs(x - y));
  return largest;
}

/// For each output, the most by which half a step of noise in every tensor moves an element.
static std::vector<double> roundingEffects(const Model &model) {
  const Tensors exact = evaluateGraph(model.graph, model.inputs, {.threads = 1});
  std::vector<double> effects(exact.size());
  std::mt19937 random;
  const auto quantParamsList = quantParamsOfEach(model);
  const auto shake = [&](const Value &value, Tensor &tensor) {
    // A softmax gets headroom, and its largest scores have seven bits.
    float half = quantParamsList.lookup(&value).scale * (value.producedBy<SoftmaxOp>() ? 2 : 0.5F);
    // A mean may take several passes, with roundings to about its operand's step in between.
    if (value.producedBy<ReduceOp>())
      half = std::max(half, quantParamsList.lookup(value.producer()->input()).scale / 16);
    tensor = tensor.clone();
    for (float &number : tensor.mutableData<float>())
      number += random() % 2 ? half : -half;
  };
  for (int trial = 0; trial < 3; ++trial)
    for (auto [effect, a, b] :
         llvm::zip(effects, exact, evaluateGraph(model.graph, model.inputs, {1, shake})))
      effect = std::max(effect, largestDifference(a, b));
  return effects;
}

std::string faultOf(const CompiledModel &compiled, const Graph &reference, const Model &model) {
  constexpr double kMostEffects = 4;
  const Tensors expected = evaluateGraph(reference, model.inputs, {.threads = 1});
  bool isDrownedByRounding = false;
  for (const auto &[got, wanted, effect] :
       llvm::zip(compiled.run(model.inputs, {.threads = 1}), expected, roundingEffects(model))) {
    if (const double error = largestDifference(got, wanted); !(error <= kMostEffects * effect))
      return text("an element of ", got.type(), " is off by ", error, ", and rounding explains ",
                  effect);
    const double largest = largestDifference(wanted, Tensor(wanted.type()));
    isDrownedByRounding |= effect > compiled.program->tolerance() * largest;
  }
  RunOptions options{.threads = 1};
  if (const char *runner = std::getenv("DLAC_TEST_RUNNER"))
    options.runner = splitCommand(runner);
  const Verification verification = verify(compiled, reference, model.inputs, options);
  std::string table;
  llvm::raw_string_ostream os(table);
  printVerification(verification, os);
  // Where int8's own rounding drowns an output, verify rightly fails a program with right layers.
  const bool hasRightLayers = verification.runnerError.value_or(0) == 0 &&
                              llvm::all_of(verification.values, [](const auto &value) {
                                return value.error <= value.explained;
                              });
  return verification.passes() || (isDrownedByRounding && hasRightLayers) ? "" : os.str();
}

testing::AssertionResult roundsAsTheModel(const Model &model, ElementType storage,
                                          StringRef config) {
  const std::unique_ptr<Graph> graph = quantized(model, storage);
  const Tensor got = compileInInt8(*graph, config).run(model.inputs, {.threads = 1}).front();
  const Tensor expected = evaluateGraph(*graph, model.inputs, {.threads = 1}).front();
  const double step = graph->outputs().front().value->producer()->input(1)->constant()->numberAt(0);
  int64_t unequal = 0;
  for (const auto &[x, y] : llvm::zip(got.data<float>(), expected.data<float>()))
    unequal += std::abs(x - y) > step / 2;
  if (largestDifference(got, expected) < 2.5 * step && unequal <= got.elementCount() / 25)
    return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << unequal << " of " << got.elementCount() << " differ, by up to "
         << largestDifference(got, expected) / step << " steps on " << config.str() << "\n"
         << printGraph(model.graph, PrintedConstants::Small);
}

testing::AssertionResult agree(const CompiledModel &first, const CompiledModel &second,
                               const Tensors &inputs) {
  const Tensors outputs = first.run(inputs, {.threads = 1});
  if (outputs != second.run(inputs, {.threads = 1}))
    return testing::AssertionFailure() << "the programs' outputs differ";
  const char *runner = std::getenv("DLAC_TEST_RUNNER");
  if (runner && first.run(inputs, {.runner = splitCommand(runner)}) != outputs)
    return testing::AssertionFailure() << "the runner's outputs differ from the simulator's";
  return testing::AssertionSuccess();
}

} // namespace dlac::nvdla_test
