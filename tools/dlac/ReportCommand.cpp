#include "report/Report.h"
#include "support/system/OutputFile.h"
#include "tools/dlac/Commands.h"
#include "tools/dlac/Flags.h"
#include "verify/TrialInputs.h"

namespace dlac {
namespace {

struct ReportArguments {
  std::string model, page, json;
  bool skipsErrors = false;
  InputFlags inputs;
  BuildFlags build;
};

int writeReport(const ReportArguments &arguments) {
  const std::string page =
      arguments.page.empty() && arguments.json.empty() ? "report.html" : arguments.page;
  checkSparesModel(page, arguments.model, "-o");
  checkSparesModel(arguments.json, arguments.model, "--json");

  ModelRunner runner(arguments.model, arguments.build.buildOptions());
  const RunOptions options = arguments.build.runOptions();
  const InputFiles inputFiles = arguments.inputs.inputFiles();
  const PortValues inputs = arguments.skipsErrors ? givenOrSampleInputs(runner, inputFiles)
                                                  : trialInputs(runner, inputFiles, options).values;
  const Report report = makeReport(runner, inputs, options, !arguments.skipsErrors);
  OutputFiles files;
  if (!page.empty())
    files.add(page, reportHtml(report));
  if (!arguments.json.empty())
    files.add(arguments.json, reportJson(report));
  files.commit();

  const CheckedValue *wrong =
      report.verification ? report.verification->firstWrongValue() : nullptr;
  if (wrong)
    warn(text("the error of ", wrong->layerName, " is above its bound; the report shows it"));
  const bool passes = !report.verification || report.verification->passes();
  if (!wrong && !passes)
    warn("the whole network is outside its bound; dlac verify says why");
  return passes ? kSuccess : kWrongResult;
}

} // namespace

void addReportCommand(Command &program) {
  const auto arguments = std::make_shared<ReportArguments>();
  Command command =
      program.subcommand("report", "Writes a page on where a model's time, memory and accuracy go");
  command.examples({"dlac report net.onnx --fallback c -o net.html",
                    "dlac report net.onnx --target c --json net.json"});
  command.option("MODEL", arguments->model, kModelHelp).valueName("").required();
  command.option("-o,--output", arguments->page, "The HTML page; report.html if no file is named")
      .valueName("FILE");
  command.option("--json", arguments->json, "The page's data").valueName("FILE");
  command.flag("--skip-errors", arguments->skipsErrors,
               "Leaves out the errors, for which it runs the program and the reference");
  arguments->inputs.addTo(command);
  arguments->build.addTo(command);
  command.action([arguments] { return writeReport(*arguments); });
}

} // namespace dlac
