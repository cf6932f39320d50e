#include "targets/nvdla/export/Export.h"
#include "tools/dlac/Commands.h"

namespace dlac {

void addExportCommand(Command &program) {
  const auto arguments = std::make_shared<nvdla::exporter::ExportArguments>();
  Command command = program.subcommand(
      "export", "Turns a loadable into bare-metal C, or a test for NVIDIA's testbenches");
  command.examples({"dlac export net.nvdla --format baremetal -o board --main",
                    "dlac export net.nvdla --format cfg -o test --input input_0.bin"});
  command.option("LOADABLE", arguments->loadable, "From any compiler").valueName("").required();
  command.option("--format", arguments->format, "C, NAME.cfg or input.txn")
      .choices({"baremetal", "cfg", "txn"})
      .required();
  command.option("-o,--output", arguments->folder, "The folder to write")
      .valueName("DIR")
      .required();
  command
      .option("--config", arguments->config,
              "A name or a file; by default the one that dlac recorded, or else nv_full")
      .valueName("CONFIG");
  command
      .option("--descriptors", arguments->descriptors,
              "The loadable's layout; by default the evident one")
      .choices({"2018", "2019"});
  command
      .repeated("--input", arguments->inputs, "For a trace, a raw buffer for each input in order")
      .valueName("RAW");
  command.option("--name", arguments->name, "Prefix of the generated files, functions and macros")
      .valueName("NAME");
  command.flag("--main", arguments->hasMain, "Also write a program that runs on the simulator");
  command.action([arguments] {
    nvdla::exporter::exportLoadable(*arguments);
    return kSuccess;
  });
}

} // namespace dlac
