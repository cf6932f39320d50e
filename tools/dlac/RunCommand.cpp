#include "compile/OptionValues.h"
#include "run/Outputs.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "tools/dlac/Commands.h"
#include "tools/dlac/Flags.h"
#include "verify/Guard.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac {
namespace {

struct RunArguments {
  std::string model, outputFolder, keepFolder, tolerance;
  InputFlags inputs;
  BuildFlags build;
};

/// For a single row of scores, where the largest is.
std::string topClass(const Tensor &scores) {
  const int64_t count = scores.elementCount();
  if (!isFloat(scores.element()) || count < 2 || !llvm::is_contained(scores.sizes(), count))
    return {};
  int64_t best = 0;
  for (int64_t index = 1; index < count; ++index)
    if (scores.numberAt(index) > scores.numberAt(best))
      best = index;
  return text(", top class ", best, " (", scores.numberAt(best), ")");
}

std::string outputPath(StringRef folder, size_t index) {
  return joinPath(folder, text("output_", index, ".pb"));
}

/// They may be those of a model with more outputs.
std::vector<std::string> findOutputs(StringRef folder) {
  std::vector<std::string> paths;
  while (fileExists(outputPath(folder, paths.size())))
    paths.push_back(outputPath(folder, paths.size()));
  return paths;
}

int run(const RunArguments &arguments) {
  ModelRunner runner(arguments.model, arguments.build.buildOptions());
  const LoadedInputs inputs = readInputs(runner, arguments.inputs.inputFiles());
  RunOptions options = arguments.build.runOptions();
  options.keepFolder = arguments.keepFolder;
  Tensors results = runGuarded(runner, inputs.values, options, parseTolerance(arguments.tolerance));
  const CompiledModel &model = runner.specialize(inputs.values);

  for (auto [tensor, permutation] : llvm::zip(results, model.transposes.outputs))
    if (inputs.cameInProgramLayout && !permutation.empty())
      tensor = tensor.transposed(permutation);
  const std::vector<ModelOutput> outputs = modelOutputs(runner, model, results);

  OutputFiles files;
  std::string summary;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const ModelOutput &output = outputs[index];
    const std::string path = outputPath(arguments.outputFolder, index);
    files.add(path, encodeTensorProto(output.tensor, output.name));
    summary += text(path, ": ", quoted(output.name), " ", output.tensor.type(),
                    topClass(output.tensor), "\n");
  }
  files.supersede([&] { return findOutputs(arguments.outputFolder); });
  files.commit();
  llvm::outs() << summary;
  return kSuccess;
}

} // namespace

void addRunCommand(Command &program) {
  const auto arguments = std::make_shared<RunArguments>();
  Command command = program.subcommand("run", "Compiles a model and runs it on files");
  command.examples(
      {"dlac run net.onnx --input cat.png --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 "
       "--output-dir out",
       "dlac run bert.onnx --target c --input ids=ids.npy --input mask=mask.npy --output-dir out"});
  command.option("MODEL", arguments->model, kModelHelp).valueName("").required();
  arguments->inputs.addTo(command);
  command.option("-o,--output-dir", arguments->outputFolder, "Gets output_0.pb, output_1.pb, ...")
      .valueName("DIR")
      .required();
  command.option("--keep", arguments->keepFolder, "Gets the compiled model and its raw buffers")
      .valueName("DIR");
  command
      .option("--tolerance", arguments->tolerance,
              "The relative L2 error allowed in fp16 or int8, in place of the usual bound; inf "
              "checks nothing")
      .valueName("X");
  arguments->build.addRunnerTo(command);
  arguments->build.addTo(command);
  command.action([arguments] { return run(*arguments); });
}

} // namespace dlac
