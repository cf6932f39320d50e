#include "loadable/print/Printer.h"
#include "report/ModelSummary.h"
#include "tools/dlac/Commands.h"
#include "tools/dlac/Flags.h"

namespace dlac {
namespace {

struct InspectArguments {
  std::string file, descriptors;
  bool asJson = false;
  ShapeFlags shapes;
};

void inspectLoadable(const InspectArguments &arguments) {
  std::optional<nvdla::DescriptorLayout> layout;
  if (!arguments.descriptors.empty())
    layout = nvdla::DescriptorLayout(std::stoi(arguments.descriptors));
  const nvdla::Loadable loadable = nvdla::readLoadable(arguments.file);
  const auto print = arguments.asJson ? nvdla::printLoadableJson : nvdla::printLoadable;
  withContext(arguments.file, [&] { print(loadable, llvm::outs(), layout); });
}

void inspectModel(const InspectArguments &arguments) {
  const ModelSummary summary = summarizeModel(arguments.file, arguments.shapes.importOptions());
  llvm::outs() << (arguments.asJson ? summaryJson(summary) : summaryText(summary));
}

} // namespace

void addInspectCommand(Command &program) {
  const auto arguments = std::make_shared<InspectArguments>();
  Command command =
      program.subcommand("inspect", "Describes a loadable from any compiler, or a model");
  command.examples(
      {"dlac inspect net.nvdla", "dlac inspect net.nvdla --json", "dlac inspect net.onnx"});
  command.option("FILE", arguments->file, "A model if it has a model's extension, else a loadable")
      .valueName("")
      .required();
  command.flag("--json", arguments->asJson, "Prints JSON, with every field");
  command
      .option("--descriptors", arguments->descriptors,
              "The loadable's layout; by default the evident one")
      .choices({"2018", "2019"});
  arguments->shapes.addTo(command);
  command.action([arguments] {
    isModelFile(arguments->file) ? inspectModel(*arguments) : inspectLoadable(*arguments);
    return kSuccess;
  });
}

} // namespace dlac
