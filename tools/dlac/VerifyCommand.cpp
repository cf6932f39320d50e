#include "compile/OptionValues.h"
#include "tools/dlac/Commands.h"
#include "tools/dlac/Flags.h"
#include "verify/TrialInputs.h"
#include "verify/Verify.h"

namespace dlac {

void addVerifyCommand(Command &program) {
  struct VerifyArguments {
    std::string model, tolerance;
    InputFlags inputs;
    BuildFlags build;
  };
  const auto arguments = std::make_shared<VerifyArguments>();
  Command command =
      program.subcommand("verify", "Holds the network and each compiled layer to the reference");
  command.examples({"dlac verify net.onnx",
                    "dlac verify net.onnx --input cat.png --runner './run_on_board.sh'"});
  command.option("MODEL", arguments->model, kModelHelp).valueName("").required();
  arguments->inputs.addTo(command);
  command
      .option("--tolerance", arguments->tolerance,
              "The relative L2 error allowed for the whole network, in place of the usual bound")
      .valueName("X");
  arguments->build.addRunnerTo(command);
  arguments->build.addTo(command);
  command.action([arguments] {
    ModelRunner runner(arguments->model, arguments->build.buildOptions());
    const RunOptions options = arguments->build.runOptions();
    const std::optional<double> tolerance = parseTolerance(arguments->tolerance);
    const TrialInputs inputs = trialInputs(runner, arguments->inputs.inputFiles(), options);
    const Verification verification = verify(runner, inputs.values, options, tolerance);
    if (inputs.areRandom)
      llvm::outs()
          << "The inputs are random numbers. Give --input to check the model on your data.\n";
    printVerification(verification, llvm::outs());
    return verification.passes() ? kSuccess : kWrongResult;
  });
}

} // namespace dlac
