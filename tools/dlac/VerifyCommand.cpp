#include "driver/OptionValues.h"
#include "driver/Verify.h"
#include "tools/dlac/Commands.h"
#include "tools/dlac/Flags.h"

namespace dlac {

void addVerifyCommand(Command &program) {
  struct Arguments {
    std::string model, tolerance;
    InputFlags inputs;
    BuildFlags build;
  };
  const auto arguments = std::make_shared<Arguments>();
  Command command =
      program.subcommand("verify", "Holds the network and each compiled layer to the reference");
  command.examples({"dlac verify net.onnx",
                    "dlac verify net.onnx --input cat.png --runner './run_on_board.sh'"});
  command.option("MODEL", arguments->model, "An ONNX file").valueName("").required();
  arguments->inputs.addTo(command);
  command
      .option("--tolerance", arguments->tolerance,
              "The relative L2 error allowed for the whole network, in place of the usual bound")
      .valueName("X");
  arguments->build.addRunnerTo(command);
  arguments->build.addTo(command);
  command.action([arguments] {
    ModelRunner runner(arguments->model, arguments->build.buildOptions());
    const PortValues inputs = givenOrSampleInputs(runner, arguments->inputs.inputFiles());
    const Verification verification =
        verify(runner, inputs, arguments->build.runOptions(), parseTolerance(arguments->tolerance));
    printVerification(verification, llvm::outs());
    return verification.passes() ? kSuccess : kWrongResult;
  });
}

} // namespace dlac
