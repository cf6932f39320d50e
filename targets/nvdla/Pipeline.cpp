#include "targets/nvdla/Pipeline.h"

#include "passes/Passes.h"
#include "quant/integer/RealForms.h"
#include "quant/loops/UnrollLoops.h"
#include "targets/nvdla/legalize/Rewrites.h"
#include "targets/nvdla/legalize/fp16/Fp16.h"
#include "targets/nvdla/legalize/int8/Int8Passes.h"
#include "targets/nvdla/lower/Lowering.h"
#include "targets/nvdla/passes/Int8.h"
#include "targets/nvdla/passes/NetworkPasses.h"

namespace dlac::nvdla::backend {
namespace {

constexpr char kAnyPrecision[] = "any precision", kInt8[] = "int8", kRewrites[] = "fp16 rewrites",
               kRanges[] = "fp16 ranges", kFixedPoint[] = "fixed point";

template <Value *(*Rewrite)(Node &, Builder &)>
bool onEachNode(Graph &graph) {
  return rewriteNodes(graph, Rewrite);
}

template <void (*Run)(Network &, const Settings &)>
void onNetwork(Compiled &compiled) {
  Run(*compiled.network, compiled.settings);
}

void stepOn(const Compiled &compiled, StringRef name, Form leaves, PassManager &passes,
            llvm::function_ref<void()> body) {
  passes.step(
      name, body, [&] { return compiled.print(PrintedConstants::Small); },
      [&] { verifyNetwork(*compiled.network, leaves); });
}

} // namespace

std::vector<Pass> graphPasses(const CompileOptions &options) {
  const auto quantization =
      std::make_shared<QuantizationPasses>(QuantizationPasses{options, readSettings(options)});
  // An image input has a scale and an offset of its own.
  const bool mayScaleInputs = !quantization->settings.pixels;
  // What centring and block floats would repair, a CPU beside the device does better.
  const bool hasFallback = options.hasFallback;
  return {
      {"express-in-real-numbers", "Turns fixed-point layers into float ones between roundings",
       quant::expressInRealNumbers, kFixedPoint},
      {"expand-fourier", "Makes a matrix product of a short DFT or STFT", expandFourier,
       kAnyPrecision},
      {"unroll-loops", "Repeats the body of a loop, or of an LSTM or GRU, for each step",
       [=](Graph &g) { return !hasFallback && quant::unrollLoops(g); }, kAnyPrecision},
      {"absorb-quantization", "Turns Quantize and Dequantize pairs into quantisation parameters",
       [=](Graph &g) { return quantization->absorb(g); }, kAnyPrecision},
      {"read-calibration", "Finds the graph's values in the table of --calibration",
       [=](Graph &g) { return quantization->readCalibration(g); }, kAnyPrecision},

      {"equalize-channels", "Gives each channel a scale of its own, in the weights around it",
       [=](Graph &g) { return quantization->equalize(g); }, kInt8},
      {"assign-quant-params", "Gives values the scales and zero points for their ranges",
       [=](Graph &g) { return quantization->assign(g); }, kInt8},
      {"settle-quant-params",
       "Derives missing scales, separates unequal ones, drops those too coarse",
       [=](Graph &g) { return quantization->settle(g); }, kInt8},
      {"fit-products", "Chooses the scales around attention and other products of two tensors",
       [=](Graph &g) { return quantization->fitProducts(g); }, kInt8},
      {"carry-remainders", "Keeps the roundings of a transformer's residual sums from adding up",
       [=](Graph &g) { return quantization->carryRemainders(g); }, kInt8},
      {"correct-biases", "Rounds weights, and takes their mean error out of the bias",
       [=](Graph &g) { return quantization->correctBiases(g); }, kInt8},

      {"move-weights-right", "Makes a MatMul's constant its second operand",
       onEachNode<moveWeightsRight>, kRewrites},
      {"separate-bias", "Adds a bias that is not constant afterwards", onEachNode<separateBias>,
       kRewrites},
      {"unstack-weights", "Multiplies by each matrix of a constant stack in turn",
       onEachNode<unstackWeights>, kRewrites},
      {"drop-unused-indices", "Spares a MaxPool the indices that nothing reads", dropUnusedIndices,
       kRewrites},
      {"select-above-threshold", "Spells ThresholdedRelu out", onEachNode<selectAboveThreshold>,
       kRewrites},
      {"clamp-masks", "Brings a mask such as -1e9 into fp16's range", onEachNode<clampMask>,
       kRewrites},
      {"stabilize-moments", "Takes means and variances in forms that neither overflow nor cancel",
       onEachNode<stabilizeMoments>, kRewrites},
      {"protect-logarithm", "Keeps a logarithm from zeros that only fp16 makes",
       onEachNode<protectLogarithm>, kRewrites},

      {"centre-twice", "Takes out what rounding left of a mean", centreTwice, kRanges},
      {"centre-inputs", "Takes large means off the inputs at their ports",
       [=](Graph &g) { return mayScaleInputs && !hasFallback && centreInputs(g); }, kRanges},
      {"rescale-tensors", "Scales measured tensors into fp16's range",
       [=](Graph &g) { return rescaleTensors(g, mayScaleInputs, hasFallback); }, kRanges},
      {"use-block-floats", "Keeps sums of squares and of exponentials within fp16's range",
       [=](Graph &g) { return !hasFallback && useBlockFloats(g); }, kRanges},
  };
}

void legalizeGraph(Graph &graph, const CompileOptions &options, PassManager &passes) {
  const std::vector<Pass> all = graphPasses(options);
  if (passes.run(inStage(all, kFixedPoint), graph))
    simplifyGraph(graph, passes);
  passes.run(inStage(all, kAnyPrecision), graph);
  // In int8, rewritten nodes would have no quantisation parameters.
  if (readSettings(options).hardware.precision == Precision::Int8)
    return void(passes.run(inStage(all, kInt8), graph));
  if (passes.run(inStage(all, kRewrites), graph))
    simplifyGraph(graph, passes);
  // No simplification may follow, since it would undo them.
  passes.run(inStage(all, kRanges), graph);
}

ArrayRef<NetworkPass> networkPasses() {
  using enum Form;
  static const NetworkPass passes[] = {
      {"nvdla-remove-dead", "Drops the layers that no output needs", onNetwork<removeDeadLayers>,
       Lowered},
      {"nvdla-quant-params", "Gives every int8 feature a scale and a zero point",
       onNetwork<assignQuantParams>, Quantized},
      {"nvdla-adapt-int8", "Rewrites what the integer engines cannot take",
       onNetwork<adaptToIntegers>, Quantized},
      // Before weights are rescaled, since an image's scale goes into them.
      {"nvdla-input-formats", "Turns inputs into images", onNetwork<chooseInputFormats>, Quantized},
      {"nvdla-legalize", "Splits the layers that no tiling can make fit", onNetwork<legalizeLayers>,
       Legal},
      {"nvdla-fuse", "Moves element-wise layers into the layer before them", onNetwork<fuseSteps>,
       Legal},
      {"nvdla-separate-products", "Makes a layer of each image that has weights of its own",
       onNetwork<separateProducts>, Legal},
      {"nvdla-finish-int8", "Fills the LUTs of int8 layers with integers",
       onNetwork<finishIntegerLayers>, Tabulated},
      {"nvdla-merge-sums", "Makes the sum of two 1x1 convolutions one", onNetwork<mergeSums>,
       Tabulated},
      // After the integers are settled, and in time for a fill to be written in place.
      {"nvdla-repeat-constants", "Stores once what a large constant repeats",
       onNetwork<repeatConstants>, Tabulated},
      // Before the modes, since Winograd mode needs to know whose memory it writes.
      {"nvdla-in-place", "Makes a copy's input an alias of its output", onNetwork<placeInPlace>,
       Tabulated},
      {"nvdla-modes", "Plans each convolution, and fuses pooling", onNetwork<chooseModes>, Planned},
      {"nvdla-pack-tails", "Fills the last atom that a fully connected layer reads",
       onNetwork<packTails>, Planned},
      {"nvdla-schedule", "Orders the layers, and divides them into tiles",
       [](Compiled &c) { c.schedule = scheduleLayers(*c.network, c.settings); }, Planned},
      {"nvdla-allocate", "Gives each scratch feature its offset in the pool",
       onNetwork<allocateMemory>, Allocated},
  };
  return passes;
}

void Compiled::lower(const Graph &graph, PassManager &passes) {
  stepOn(*this, kLowerStep, Form::Lowered, passes, [&] { lowerGraph(graph, settings, *network); });
}

void Compiled::run(const NetworkPass &pass, PassManager &passes) {
  stepOn(*this, pass.name, pass.leaves, passes, [&] { pass.run(*this); });
}

void Compiled::emit(PassManager &passes) {
  passes.step(kEmitStep, [&] { emitted = emitLoadable(*network, schedule, settings); });
}

std::string Compiled::print(PrintedConstants constants) const {
  return printNetwork(*network, constants) +
         (schedule.tiles.empty() ? "" : printSchedule(*network, schedule));
}

Compiled buildLoadable(const Graph &graph, const Settings &settings, PassManager &passes) {
  Compiled compiled(settings);
  compiled.lower(graph, passes);
  for (const NetworkPass &pass : networkPasses())
    compiled.run(pass, passes);
  compiled.emit(passes);
  return compiled;
}

} // namespace dlac::nvdla::backend
