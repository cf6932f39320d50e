// NVIDIA's nvdla_compiler, as its users' scripts call it. docs/caffe.md lists the differences.
#include "compat/nvdla_compiler/Batches.h"
#include "compile/Compile.h"
#include "compile/TableModel.h"
#include "loadable/Config.h"
#include "support/CommandLine.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "targets/Builtin.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac {
namespace {

constexpr int64_t kMostBatchItems = 32, kMostPixelChannels = 4, kImageRank = 4;

struct NvidiaArguments {
  std::string prototxt, caffemodel, table, precision;
  std::string folder = ".", profile = "fast-math", config = "nv_full", inputFormat = "nhwc";
  int64_t batch = 1;
  std::map<std::string, std::string> ignored;
};

/// NVIDIA's help has other names for the configurations than its compiler.
std::string configOf(StringRef name) {
  return name.consume_front("opendla-") ? text("nv_", name) : name.str();
}

/// Without a table NVIDIA's int8 has no useful scales, and its help promises fp16.
std::string precisionOf(const NvidiaArguments &arguments, const nvdla::HardwareConfig &config) {
  if (arguments.precision == "fp16" && !config.hasFp16)
    refuse(config.name, " has no fp16; give --cprecision int8 and a --calibtable");
  if (!arguments.table.empty())
    return arguments.precision.empty() ? "int8" : arguments.precision;
  if (arguments.precision == "int8" || !config.hasFp16)
    refuse("int8 needs the range of each tensor; give --calibtable, which dlac calibrate can make");
  if (arguments.precision.empty())
    warn("there is no --calibtable, so the loadable is in fp16");
  return "fp16";
}

ImportOptions importOptionsOf(const NvidiaArguments &arguments) {
  ImportOptions options{.weightsFile = arguments.caffemodel};
  for (const ModelPort &port : readModelPorts(arguments.prototxt, options).inputs) {
    const auto isOpen = [](const DeclaredDim &dim) { return dim.size < 0; };
    if (!port.shape || port.shape->empty() || llvm::any_of(llvm::drop_begin(*port.shape), isOpen))
      refuse(arguments.prototxt, ": it does not give all sizes of input ", quoted(port.name),
             "; give the deploy prototxt, which has an Input layer");
    // In other inputs, axis 0 may be time.
    if (port.shape->size() != kImageRank) {
      if (arguments.batch > 1)
        refuse(arguments.prototxt, ": input ", quoted(port.name), " is ", port,
               ", but --batch counts pictures of four axes; leave it out");
      continue;
    }
    Ints &sizes = options.inputShapes[port.name] = {arguments.batch};
    for (const DeclaredDim &dim : llvm::drop_begin(*port.shape))
      sizes.push_back(dim.size);
  }
  return options;
}

std::string inputFormatOf(const NvidiaArguments &arguments, const Graph &graph, bool isInt8) {
  const bool hasImage = llvm::any_of(graph.inputs(), [](const Value *input) {
    return input->rank() == kImageRank && input->size(1) <= kMostPixelChannels;
  });
  if (arguments.inputFormat != "nhwc" || !hasImage)
    return "feature";
  return isInt8 ? "rgba8s" : "rgba16f";
}

int compile(const NvidiaArguments &arguments) {
  const std::string configName = configOf(arguments.config);
  const nvdla::HardwareConfig config = nvdla::loadConfig(configName);
  BuildOptions options{.import = importOptionsOf(arguments)};
  const bool isInt8 = (options.compile.precision = precisionOf(arguments, config)) == "int8";
  std::map<std::string, std::string> &settings = options.compile.targetOptions;
  // In fp16 a table could give the ports scales, which NVIDIA's runtime does not know.
  if (isInt8) {
    checkTableModel(options.compile.calibration = arguments.table, arguments.prototxt,
                    options.import);
    settings["--int8-ports"] = "symmetric";
  }
  std::unique_ptr<Graph> graph = importGraph(arguments.prototxt, options.import);
  settings["--config"] = configName;
  settings["--input-format"] = inputFormatOf(arguments, *graph, isInt8);
  settings["-O"] = arguments.profile == "basic"       ? "0"
                   : arguments.profile == "fast-math" ? "2"
                                                      : "1";
  PassManager passes;
  const CompiledModel model = withContext(arguments.prototxt, [&] {
    if (arguments.batch > 1)
      separateBatchItems(*graph, config.atomBytes / (isInt8 ? 1 : 2));
    return compileGraph(std::move(graph), options, passes);
  });
  makeFolders(joinPath(arguments.folder, "wisdom.dir"));
  model.program->write(arguments.profile + ".nvdla");
  llvm::outs() << "wrote " << arguments.profile << ".nvdla for " << config.name << " in "
               << options.compile.precision << "\n";
  return kSuccess;
}

} // namespace
} // namespace dlac

int main(int argc, char **argv) {
  using namespace dlac;
  registerBuiltinTargets();
  NvidiaArguments arguments;
  Command program("nvdla_compiler", "Compiles a Caffe model with dlac, from NVIDIA's command line, "
                                    "to PROFILE.nvdla in the working directory.");
  program.examples({"nvdla_compiler --prototxt net.prototxt --caffemodel net.caffemodel "
                    "--configtarget nv_small --cprecision int8 --calibtable net.json"});
  program.option("--prototxt", arguments.prototxt, "The network").valueName("FILE").required();
  program.option("--caffemodel", arguments.caffemodel, "Its weights").valueName("FILE").required();
  program.option("-o", arguments.folder, "Where wisdom.dir is made").valueName("FOLDER");
  program.option("--profile", arguments.profile, "Names the loadable, and sets dlac's -O")
      .choices({"basic", "default", "performance", "fast-math"});
  program.option("--cprecision", arguments.precision, "By default int8, or fp16 without a table")
      .choices({"fp16", "int8"});
  program.option("--configtarget", arguments.config, "nv_full, nv_large, nv_small, or a .spec file")
      .valueName("CONFIG");
  program.option("--calibtable", arguments.table, "NVIDIA's JSON, a TensorRT cache or dlac's table")
      .valueName("FILE");
  program.option("--batch", arguments.batch, "Pictures in one run").range(1, kMostBatchItems);
  program
      .option("--informat", arguments.inputFormat,
              "nhwc for pixels of four channels, else features")
      .choices({"ncxhwx", "nchw", "nhwc"});
  const auto ignore = [&](const char *name, StringRef help) {
    return program.option(name, arguments.ignored[name], help)
        .group("Accepted for NVIDIA's sake, without effect");
  };
  ignore("--quantizationMode", "Each output channel has a scale")
      .choices({"per-kernel", "per-filter"});
  ignore("-P", "The project").valueName("NAME");
  ignore("-t", "The test").valueName("NAME");
  ignore("-i", "The input folder").valueName("FOLDER");
  ignore("--cachemodel", "A cache").valueName("FILE");
  program.action([&] { return compile(arguments); });
  return program.runProgram(argc, argv);
}
