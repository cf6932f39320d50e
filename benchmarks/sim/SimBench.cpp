// Holds nvdla-sim to NVIDIA's stack: for its bytes on random layers, and for its speed.
#include "benchmarks/sim/layers/Operations.h"
#include "benchmarks/sim/layers/RandomLayers.h"
#include "support/CommandLine.h"
#include "support/Progress.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "support/system/Process.h"

#include <llvm/Support/FormatVariadic.h>

#include <cmath>
#include <map>

#include <sys/resource.h>

using namespace dlac;
using namespace dlac::nvdla;
using namespace dlac::nvdla::layers;

namespace {

struct Arguments {
  std::string runner, config = "nv_full", keep, digests, loadable;
  int64_t firstSeed = 0, count = 500;
  int repeats = 30;
};

struct Run {
  std::vector<std::vector<uint8_t>> outputs;
  double wallSeconds = HUGE_VAL, cpuSeconds = HUGE_VAL;
};

rusage childUsage() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return usage;
}

double childCpuSeconds() {
  const rusage usage = childUsage();
  auto seconds = [](timeval time) { return double(time.tv_sec) + double(time.tv_usec) * 1e-6; };
  return seconds(usage.ru_utime) + seconds(usage.ru_stime);
}

/// Runs a whole process that takes nvdla-sim's arguments.
Run runLoadable(std::vector<std::string> command, StringRef path, StringRef config,
                size_t outputCount) {
  constexpr unsigned timeLimitSeconds = 900;
  const ScratchFolder folder;
  command.insert(command.end(),
                 {path.str(), "--config", config.str(), "--output-prefix", folder.file("out")});
  const double wall = nowSeconds(), cpu = childCpuSeconds();
  const ProcessResult process = runProcess(command, timeLimitSeconds);
  Run run{{}, nowSeconds() - wall, childCpuSeconds() - cpu};
  if (process.status != 0)
    refuse(command.front(), " ended with ", process.status, ": ",
           StringRef(process.output).trim().take_back(300));
  for (size_t i = 0; i < outputCount; ++i)
    run.outputs.push_back(mapFile(folder.file(text("out", i, ".bin"))).bytes.vec());
  return run;
}

std::string compareLayer(const Arguments &arguments, const Draft &draft, StringRef path,
                         uint64_t &theirDigest) {
  writeFile(path, serializeLoadable(draft.finish()));
  try {
    // Not strict, since the C model also runs the image layers that the RTL gets wrong.
    const Run ours = runLoadable({NVDLA_SIM}, path, arguments.config, draft.outputCount());
    const Run theirs =
        runLoadable(splitCommand(arguments.runner), path, arguments.config, draft.outputCount());
    theirDigest = draft.digest(theirs.outputs);
    return draft.difference(ours.outputs, theirs.outputs);
  } catch (const Error &error) {
    return error.what();
  }
}

int compareLayers(const Arguments &arguments) {
  const HardwareConfig config = loadConfig(arguments.config);
  const ScratchFolder scratch;
  std::map<std::string, int> equalByKind;
  std::string digests;
  int64_t failures = 0;
  Progress progress("layers", arguments.count);
  for (int64_t seed = arguments.firstSeed; seed < arguments.firstSeed + arguments.count; ++seed) {
    const Draft draft = randomLayer(seed, config);
    progress.step(draft.about);
    const std::string path = arguments.keep.empty()
                                 ? scratch.file("layer.nvdla")
                                 : joinPath(arguments.keep, text(seed, ".nvdla"));
    uint64_t digest = 0;
    const std::string problem = compareLayer(arguments, draft, path, digest);
    digests += text(seed, " ", digest, "\n");
    equalByKind[StringRef(draft.about).rsplit(' ').first.str()] += problem.empty();
    failures += !problem.empty();
    if (!problem.empty())
      (llvm::outs() << "seed " << seed << ", " << draft.about << ": " << problem << '\n').flush();
  }
  if (!arguments.digests.empty())
    writeFile(arguments.digests, digests);
  for (const auto &[kind, count] : equalByKind)
    llvm::outs() << llvm::formatv("{0,5} {1}\n", count, kind);
  llvm::outs() << arguments.count - failures << " equal, " << failures << " not\n";
  return failures ? kWrongResult : kSuccess;
}

constexpr int channels = 128, side = 28;
constexpr double layerMacs = 9.0 * side * side * channels * channels;

/// A 3x3 convolution with bias and ReLU, on data as a ReLU leaves it.
Draft resnetLayer(Precision precision, ConvMode mode) {
  const Window window{side, 3, 1, 1, 1};
  Draft draft;
  draft.values = Values::Rectified;
  draft.weightDeviation = std::sqrt(2.0F / (9 * channels));
  const ConvShape shape{precision, window, window, channels, channels};
  const ConvOp conv =
      mode == ConvMode::Direct ? directConv(draft, shape) : winogradConv(draft, shape);
  SdpOp sdp = sdpBehind(conv);
  sdp.x1 = {1, AluOp::Sum, StageType::Alu, OperandMode::PerChannel, Activation::Relu,
            0, 0,          precision};
  sdp.x1Data = draft.randomConstant(draft.layOut({1, 1, channels}, precision), precision);
  sdp.outCvt.truncate = 11;
  sdp.dst = draft.output(draft.layOut(extentOf(conv.dst), precision), precision);
  draft.addLayer({{conv}, {sdp}});
  return draft;
}

bool timeLayer(const Arguments &arguments, Precision precision, ConvMode mode) {
  const Draft draft = resnetLayer(precision, mode);
  const ScratchFolder scratch;
  const std::string path = joinPath(arguments.keep.empty() ? scratch.path() : arguments.keep,
                                    text(name(precision), "_", name(mode), ".nvdla"));
  writeFile(path, serializeLoadable(draft.finish()));
  const Run theirs = runLoadable(splitCommand(arguments.runner), path, "nv_full", 1);
  Run best[2];
  std::string problem;
  for (int repeat = 0; repeat < arguments.repeats; ++repeat)
    for (int threads : {1, 2}) {
      const Run run =
          runLoadable({NVDLA_SIM, "--strict", "--threads", text(threads)}, path, "nv_full", 1);
      problem = problem.empty() ? draft.difference(run.outputs, theirs.outputs) : problem;
      best[threads - 1].wallSeconds = std::min(best[threads - 1].wallSeconds, run.wallSeconds);
      best[threads - 1].cpuSeconds = std::min(best[threads - 1].cpuSeconds, run.cpuSeconds);
    }
  llvm::outs() << llvm::formatv(
      "{0} {1,-8}  runner {2,6:F2} s CPU, {9,5:F1} M MAC/s   nvdla-sim {3,5:F1} ms CPU, {4,5:F0}x  "
      " "
      "wall {5,5:F1} ms, on two threads {6,5:F1} ms, {7:F2}x   {8}\n",
      name(precision), name(mode), theirs.cpuSeconds, best[0].cpuSeconds * 1e3,
      theirs.cpuSeconds / best[0].cpuSeconds, best[0].wallSeconds * 1e3, best[1].wallSeconds * 1e3,
      best[0].wallSeconds / best[1].wallSeconds, problem.empty() ? "equal bytes" : problem,
      layerMacs / 1e6 / theirs.cpuSeconds);
  llvm::outs().flush();
  return problem.empty();
}

int timeLayers(const Arguments &arguments) {
  bool areEqual = true;
  for (Precision precision : {Precision::Fp16, Precision::Int8})
    for (ConvMode mode : {ConvMode::Direct, ConvMode::Winograd})
      areEqual &= timeLayer(arguments, precision, mode);
  return areEqual ? kSuccess : kWrongResult;
}

int measureNetwork(const Arguments &arguments) {
  const Loadable loadable = readLoadable(arguments.loadable);
  const ScratchFolder scratch;
  std::vector<std::string> command{NVDLA_SIM, "--threads", "1"};
  Draft draft;
  for (uint16_t id : loadable.inputs()) {
    const Memory &memory = loadable.memories[id];
    const bool isHalf = loadable.tensors[memory.tensor].type == TensorType::Fp16;
    command.insert(command.end(), {"--input", scratch.file(text(id, ".bin"))});
    writeFile(command.back(), isHalf ? draft.elements(Precision::Fp16, memory.size / 2)
                                     : draft.elements(Precision::Int8, memory.size));
  }
  double bufferBytes = 0;
  for (const Memory &memory : loadable.memories)
    bufferBytes += memory.flags & Memory::Set ? 0 : double(memory.size);
  const Run run = runLoadable(command, arguments.loadable, arguments.config, 0);
  const double fileBytes = double(mapFile(arguments.loadable).bytes.size()),
               peakBytes = double(childUsage().ru_maxrss) * 1024;
  llvm::outs() << llvm::formatv("{0:F2} s CPU; peak {1:F1} MB, {2:F2} of twice the loadable "
                                "({3:F1} MB) plus its buffers ({4:F1} MB)\n",
                                run.cpuSeconds, peakBytes / 1e6,
                                peakBytes / (2 * fileBytes + bufferBytes), fileBytes / 1e6,
                                bufferBytes / 1e6);
  return kSuccess;
}

} // namespace

int main(int argc, char **argv) {
  Arguments arguments;
  Command program("nvdla-sim-bench", "Measures nvdla-sim");
  Command layers =
      program.subcommand("layers", "Compares its bytes with a runner's on random layers");
  Command speed = program.subcommand("speed", "Times it beside a runner on a ResNet layer");
  Command network =
      program.subcommand("network", "Measures its time and peak memory on a loadable");
  for (Command *command : {&layers, &speed}) {
    command->option("--runner", arguments.runner, "A command with nvdla-sim's arguments")
        .required();
    command->option("--keep", arguments.keep, "Leaves the loadables here").valueName("DIR");
  }
  for (Command *command : {&layers, &network})
    command->option("--config", arguments.config, "The hardware configuration");
  layers.option("--first-seed", arguments.firstSeed, "That of the first layer");
  layers.option("--count", arguments.count, "How many layers");
  layers.option("--digests", arguments.digests, "Records the runner's results for the tests")
      .valueName("FILE");
  speed.option("--repeats", arguments.repeats, "The best of this many runs counts").range(1, 1000);
  network.option("LOADABLE", arguments.loadable, "It runs on random inputs").required();
  layers.action([&] { return compareLayers(arguments); });
  speed.action([&] { return timeLayers(arguments); });
  network.action([&] { return measureNetwork(arguments); });
  return program.runProgram(argc, argv);
}
