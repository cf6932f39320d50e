#include "calibrate/Calibrate.h"
#include "compile/OptionValues.h"
#include "support/system/OutputFile.h"
#include "tools/dlac/Commands.h"
#include "tools/dlac/Flags.h"

namespace dlac {
namespace {

struct CalibrateArguments {
  std::string model, table;
  std::string method = spelling(quant::RangeOptions().method).str();
  CalibrationOptions options;
  InputFlags images;
  ShapeFlags shapes;
};

int run(const CalibrateArguments &arguments) {
  checkSparesModel(arguments.table, arguments.model, "-o");
  CalibrationOptions options = arguments.options;
  options.normalization = arguments.images.inputFiles().normalization;
  options.import = arguments.shapes.importOptions();
  options.ranges.method = quant::parseRangeMethod(arguments.method);
  const quant::CalibrationTable table = calibrate(arguments.model, options);
  writeFile(arguments.table, quant::printTable(table));
  llvm::outs() << text(arguments.table, ": ", table.method, " ranges of ", table.tensors.size(),
                       " tensors, from ", table.sampleCount, " sample(s)\n");
  return kSuccess;
}

} // namespace

void addCalibrateCommand(Command &program) {
  const auto arguments = std::make_shared<CalibrateArguments>();
  CalibrationOptions &options = arguments->options;
  Command command =
      program.subcommand("calibrate", "Measures ranges for int8 or fp16, from samples");
  command.examples({"dlac calibrate net.onnx --data photos --mean 0.485,0.456,0.406 "
                    "--std 0.229,0.224,0.225 -o net.json",
                    "dlac compile net.onnx --config nv_small --calibration net.json -o net.nvdla"});
  command.option("MODEL", arguments->model, kModelHelp).valueName("").required();
  command.option("--data", options.dataFolder, "Images, .npy, .npz or .pb files, in subfolders too")
      .valueName("DIR")
      .required();
  command.option("-o,--output", arguments->table, "The table, as JSON")
      .valueName("TABLE")
      .required();
  const ArrayRef<StringRef> methods = spellings(options.ranges.method);
  command.option("--method", arguments->method, "How much of each tensor's range to cover")
      .choices({methods.begin(), methods.end()});
  command.option("--percentile", options.ranges.percentile, "What --method percentile keeps, in %");
  command.option("--limit", options.mostFiles, "Uses only this many files, evenly spread")
      .range(0, INT32_MAX);
  command.option("--threads", options.threads, "By default one for each CPU")
      .range(0, kMostThreads);
  arguments->images.addNormalizationTo(command);
  arguments->shapes.addTo(command);
  command.action([arguments] { return run(*arguments); });
}

} // namespace dlac
