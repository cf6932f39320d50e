#include "tools/dlac/Commands.h"
#include "tools/dlac/Flags.h"

namespace dlac {

void addBenchCommand(Command &program) {
  struct BenchArguments {
    std::string model;
    InputFlags inputs;
    BuildFlags build;
  };
  const auto arguments = std::make_shared<BenchArguments>();
  Command command =
      program.subcommand("bench", "Prints each layer's time: measured for C, estimated for NVDLA");
  command.examples(
      {"dlac bench net.onnx --target c --threads 1", "dlac bench net.onnx --target nvdla"});
  command.option("MODEL", arguments->model, kModelHelp).valueName("").required();
  arguments->inputs.addTo(command);
  arguments->build.addTo(command);
  command.action([arguments] {
    ModelRunner runner(arguments->model, arguments->build.buildOptions());
    const PortValues inputs = givenOrSampleInputs(runner, arguments->inputs.inputFiles());
    const CompiledModel &model = runner.specialize(inputs);
    model.program->bench(model.programInputs(flattened(inputs)), arguments->build.runOptions(),
                         llvm::outs());
    return kSuccess;
  });
}

} // namespace dlac
