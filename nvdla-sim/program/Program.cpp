#include "nvdla-sim/program/Program.h"

#include "nvdla-sim/program/RuntimeFiles.h"
#include "nvdla-sim/traces/Player.h"
#include "nvdla-sim/traces/Server.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

namespace dlac::nvdla::sim {
namespace {

void printWarnings(ArrayRef<std::string> warnings, StringRef advice = "; --check lists them all") {
  constexpr size_t mostShown = 20;
  for (const std::string &warning : warnings.take_front(mostShown))
    warn(warning);
  if (warnings.size() > mostShown)
    warn(text(warnings.size() - mostShown, " more", advice));
}

/// NumPy's format, version 1.
void writeNpy(StringRef path, const OperationOutput &output) {
  constexpr size_t prefixBytes = 10, headerBytes = 128 - prefixBytes;
  std::string header = text("{'descr': '<f4', 'fortran_order': False, 'shape': (", output.batch,
                            ", ", output.channels, ", ", output.height, ", ", output.width, ")}");
  header.resize(headerBytes, ' ');
  header.back() = '\n';
  OutputFiles files;
  const std::string length{char(headerBytes), '\0'};
  (files.open(path) << StringRef("\x93NUMPY\1\0", 8) << length << header)
      .write(reinterpret_cast<const char *>(output.values.data()),
             output.values.size() * sizeof(float));
  files.commit();
}

void dumpOperation(StringRef folder, const CompletedOperation &done) {
  const OperationOutput output = done.output();
  const char *kind =
      done.operation ? name(done.operation->engine()) : name(done.emuOperation->kind);
  if (!output.values.empty())
    writeNpy(joinPath(folder,
                      text(llvm::formatv("task{0}-{1,0+4}-{2}.npy", done.task, done.index, kind))),
             output);
}

Options optionsFrom(const ProgramArguments &arguments, StringRef usualConfig = "nv_full") {
  const std::vector<std::string> sets = instructionSetNames();
  Options options{loadConfig(arguments.config.empty() ? usualConfig : arguments.config),
                  DescriptorLayout(std::stoi(arguments.descriptors)), arguments.strict,
                  arguments.threads,
                  InstructionSet(llvm::find(sets, arguments.instructions) - sets.begin())};
  options.runtime = arguments.runtime == "linux" ? Runtime::Linux : Runtime::BareMetal;
  if (!arguments.dumpFolder.empty())
    options.afterOperation = [&](const CompletedOperation &done) {
      dumpOperation(arguments.dumpFolder, done);
    };
  return options;
}

ImageScaling scalingFrom(const ProgramArguments &arguments) {
  ImageScaling scaling{.divisor = float(arguments.normalize)};
  if (!(scaling.divisor > 0))
    refuse("--normalize must be above 0");
  SmallVector<StringRef> means;
  llvm::SplitString(arguments.mean, means, ", ");
  for (size_t i = 0; i < means.size(); ++i)
    if (i >= scaling.mean.size() || !llvm::to_float(means[i], scaling.mean[i]))
      refuse("--mean takes up to four numbers, such as 104,117,123, not ", quoted(arguments.mean));
  return scaling;
}

std::vector<SharedBytes> readInputs(const ProgramArguments &arguments, const Loadable &loadable) {
  std::vector<SharedBytes> inputs;
  if (!arguments.image.empty())
    inputs.emplace_back(imageInput(loadable, arguments.image, scalingFrom(arguments)));
  for (const std::string &path : arguments.inputs) {
    const MappedFile file = mapFile(path);
    inputs.emplace_back(file.bytes, file.owner);
  }
  return inputs;
}

void run(const ProgramArguments &arguments, const Loadable &loadable, const Options &options,
         OutputFiles &files) {
  // An image's buffer is as large as the loadable says, so that is checked first.
  if (!arguments.image.empty())
    check(loadable, options);
  const std::vector<SharedBytes> inputs = readInputs(arguments, loadable);
  std::vector<ArrayRef<uint8_t>> views;
  for (const SharedBytes &input : inputs)
    views.push_back(input.view());
  const Result result = simulate(loadable, views, options);
  printWarnings(result.warnings);
  for (size_t i = 0; !arguments.outputPrefix.empty() && i < result.outputs.size(); ++i)
    files.add(text(arguments.outputPrefix, i, ".bin"), result.outputs[i]);
  if ((arguments.outputPrefix.empty() || arguments.rawDump) && !result.outputs.empty())
    writeDimg(loadable, result.outputs.front(), arguments.rawDump, files.open("output.dimg"));
}

void reportTiming(const ProgramArguments &arguments, const Timing &timing, OutputFiles &files) {
  if (arguments.timingTable)
    printTimingTable(timing, llvm::outs());
  if (!arguments.timingJson.empty())
    printTimingJson(timing, files.open(arguments.timingJson));
  if (!arguments.timingTrace.empty())
    printTimingTrace(timing, files.open(arguments.timingTrace));
}

bool wantsTiming(const ProgramArguments &arguments) {
  return arguments.timingTable || !arguments.timingJson.empty() || !arguments.timingTrace.empty();
}

bool wantsRun(const ProgramArguments &arguments) {
  return !arguments.inputs.empty() || !arguments.image.empty() || !arguments.outputPrefix.empty() ||
         !arguments.dumpFolder.empty();
}

bool playTrace(const ProgramArguments &arguments) {
  const Trace trace = readTrace(arguments.playedTrace);
  const StringRef config = trace.namedConfig.empty() ? trace.usualConfig : trace.namedConfig;
  if (arguments.config.empty() && !isBuiltInConfig(config))
    refuse(trace.path, ": it was written for ", quoted(config), "; give that file to --config");
  const PlayResult result = play(trace, optionsFrom(arguments, config));
  printWarnings(result.warnings, "");
  for (const std::string &failure : result.failures)
    llvm::errs() << "failed: " << failure << "\n";
  llvm::outs() << trace.path << ": " << result.checkCount - result.failures.size() << " of "
               << result.checkCount << " checks passed, on " << result.checkedBytes
               << " bytes of memory\n";
  if (result.checkedBytes == 0 && result.failures.empty())
    warn(text(trace.path, ": no result in memory was checked"));
  return result.failures.empty();
}

bool driveRegisters(const ProgramArguments &arguments) {
  if ((arguments.serves && !arguments.playedTrace.empty()) || !arguments.loadable.empty() ||
      arguments.checkOnly || wantsRun(arguments) || wantsTiming(arguments))
    refuse("--play and --serve each go alone, or with --config, --strict, --threads and "
           "--instructions");
  if (!arguments.serves)
    return playTrace(arguments);
  serve(stdin, llvm::outs(), optionsFrom(arguments), warn);
  return true;
}

} // namespace

std::vector<std::string> instructionSetNames() {
  return {"best", "scalar", "portable", "avx2", "avx512"};
}

bool runSimulatorProgram(const ProgramArguments &arguments) {
  if (arguments.serves || !arguments.playedTrace.empty())
    return driveRegisters(arguments);
  if (arguments.loadable.empty())
    refuse("name a loadable; --help shows how");
  const Options options = optionsFrom(arguments);
  const Loadable loadable = readLoadable(arguments.loadable);
  OutputFiles files;
  withContext(arguments.loadable, [&] {
    if (arguments.checkOnly)
      llvm::for_each(check(loadable, options), warn);
    else if (wantsRun(arguments) || !wantsTiming(arguments))
      run(arguments, loadable, options, files);
    if (wantsTiming(arguments))
      reportTiming(arguments, estimateTiming(loadable, options, arguments.system), files);
  });
  files.commit();
  return true;
}

} // namespace dlac::nvdla::sim
