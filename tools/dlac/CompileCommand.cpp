#include "partition/Placement.h"
#include "support/system/OutputFile.h"
#include "tools/dlac/Commands.h"
#include "tools/dlac/Flags.h"

namespace dlac {

void addCompileCommand(Command &program) {
  struct CompileArguments {
    std::string model, output;
    BuildFlags build;
  };
  const auto arguments = std::make_shared<CompileArguments>();
  Command command = program.subcommand("compile", "Writes an NVDLA loadable, or a folder of C");
  command.examples(
      {"dlac compile resnet.onnx -o resnet.nvdla",
       "dlac compile resnet.onnx -o resnet_c --target c --dim batch=1..8",
       "dlac compile resnet.onnx -o small.nvdla --config nv_small --calibration ranges.json"});
  command.option("MODEL", arguments->model, kModelHelp).valueName("").required();
  command
      .option("-o,--output", arguments->output,
              "The loadable; a folder for C, bare metal or a fallback")
      .valueName("PATH")
      .required();
  arguments->build.addTo(command);
  command.action([arguments] {
    checkSparesModel(arguments->output, arguments->model, "-o");
    const CompiledModel model = compileModel(arguments->model, arguments->build.buildOptions());
    model.program->write(arguments->output);
    if (const Placement *placement = model.program->placement())
      printPlacement(*placement, llvm::outs());
    return kSuccess;
  });
}

} // namespace dlac
