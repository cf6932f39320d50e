#include "report/OperatorTable.h"
#include "target/Registry.h"
#include "tools/dlac/Commands.h"

namespace dlac {

void addOpsCommand(Command &program) {
  struct OpsArguments {
    std::string target;
    std::string config = "nv_full";
  };
  const auto arguments = std::make_shared<OpsArguments>();
  Command command = program.subcommand(
      "ops", "Lists each format's operators by target, and each target's limits");
  command.examples({"dlac ops", "dlac ops --target nvdla --config nv_small"});
  command.option("-t,--target", arguments->target, "Shows this target alone").valueName("TARGET");
  command.option("--config", arguments->config, "The NVDLA configuration").valueName("CONFIG");
  command.action([arguments] {
    std::vector<const Target *> targets;
    for (const auto &target : registeredTargets())
      targets.push_back(target.get());
    if (!arguments->target.empty())
      targets = {&findTarget(arguments->target)};
    llvm::outs() << operatorTable(targets, {.targetOptions = {{"--config", arguments->config}}});
    return kSuccess;
  });
}

} // namespace dlac
