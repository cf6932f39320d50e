#include "compile/OptionValues.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "support/system/Process.h"
#include "testrunner/SavedRun.h"
#include "testrunner/TestPool.h"
#include "testrunner/TestReports.h"
#include "tools/dlac/Commands.h"
#include "tools/dlac/Flags.h"

#include <cmath>

namespace dlac {
namespace {

constexpr int kMostJobs = 256;

struct TestArguments {
  std::vector<std::string> folders;
  std::string tolerance, shard, junit, markdown, save, baseline;
  PoolOptions pool;
  BuildFlags build;
};

/// Every Nth test from the Ith on, so that each shard gets its share of the large models.
std::vector<TestCase> shardOf(std::vector<TestCase> tests, StringRef shard) {
  if (shard.empty())
    return tests;
  size_t number = 0, count = 0;
  const auto [numberText, countText] = shard.split('/');
  if (numberText.trim().getAsInteger(10, number) || countText.trim().getAsInteger(10, count) ||
      count < 1 || number > count)
    refuse("--shard ", shard, ": write I/N, with I from 1 to N");
  // Shard 0 is shard N, so that CI systems which count from 0 cover every test too.
  std::vector<TestCase> chosen;
  for (size_t index = (number + count - 1) % count; index < tests.size();
       index += std::min(count, tests.size()))
    chosen.push_back(tests[index]);
  return chosen;
}

TestSettings settingsOf(const TestArguments &arguments) {
  TestSettings settings{arguments.build.buildOptions(), arguments.build.runOptions()};
  if (settings.run.threads == 0)
    settings.run.threads = std::max(1, availableCpus() / arguments.pool.jobs);
  settings.tolerance = parseTolerance(arguments.tolerance);
  if (std::isinf(settings.tolerance.value_or(0)))
    refuse("--tolerance ", arguments.tolerance,
           ": no test could fail; write a relative error such as 5e-3");
  return settings;
}

std::vector<TestResult> readBaseline(const std::string &path) {
  if (path.empty())
    return {};
  const std::string contents = readTextFile(path);
  return withContext(path, [&] { return decodeRun(contents); });
}

ExitStatus statusOf(ArrayRef<TestResult> results) {
  ExitStatus status = kSuccess;
  for (const TestResult &result : results) {
    if (result.outcome == Outcome::Refused)
      status = kRefused;
    else if (result.outcome != Outcome::Passed)
      return kWrongResult;
  }
  return status;
}

int runTests(const TestArguments &arguments) {
  if (!(arguments.pool.timeLimitSeconds >= 0))
    refuse("--timeout ", arguments.pool.timeLimitSeconds, ": write seconds, or 0 for no limit");
  const TestSettings settings = settingsOf(arguments);
  const std::vector<TestResult> baseline = readBaseline(arguments.baseline);
  const std::vector<TestCase> tests = findTestCases(arguments.folders);
  std::vector<TestResult> results = runIsolated(
      shardOf(tests, arguments.shard), arguments.pool,
      [&](const TestCase &test) { return runTestCase(test, settings); },
      [&](TestResult &result) {
        if (!arguments.baseline.empty())
          compareWithBaseline(result, baseline);
        (llvm::outs() << resultLine(result)).flush();
      });
  const std::string saved = encodeRun(results);
  // Every shard reports them, since each may have a baseline of its own.
  for (const TestResult &missing : findMissingTests(tests, baseline))
    llvm::outs() << resultLine(results.emplace_back(missing));
  llvm::outs() << summaryLine(results);

  OutputFiles files;
  if (!arguments.junit.empty())
    files.add(arguments.junit, junitReport(results, "dlac." + settings.build.target));
  if (!arguments.markdown.empty())
    files.add(arguments.markdown, markdownReport(results));
  if (!arguments.save.empty())
    files.add(arguments.save, saved);
  files.commit();
  return statusOf(results);
}

} // namespace

void addTestCommand(Command &program) {
  const auto arguments = std::make_shared<TestArguments>();
  Command command =
      program.subcommand("test", "Runs models and compares their outputs with stored ones");
  command.examples({"dlac test examples/digits --target c",
                    "dlac test zoo --jobs 4 --timeout 600 --shard 1/3 --junit results.xml",
                    "dlac test zoo --baseline yesterday.json --save today.json"});
  command
      .list("DIR", arguments->folders,
            "Folders with model.onnx and test_data_set_N, or folders of them")
      .valueName("")
      .required();
  command
      .option("--tolerance", arguments->tolerance,
              "The relative L2 error allowed, in place of the usual bound")
      .valueName("X");
  command.option("--shard", arguments->shard, "Runs the Ith of N equal parts").valueName("I/N");
  command.option("-j,--jobs", arguments->pool.jobs, "Models to run at once; by default 1")
      .range(1, kMostJobs);
  command.option("--timeout", arguments->pool.timeLimitSeconds, "The time limit for each model")
      .valueName("SECONDS");
  command.option("--junit", arguments->junit, "Writes the results as JUnit XML").valueName("FILE");
  command.option("--markdown", arguments->markdown, "Writes them as a Markdown table")
      .valueName("FILE");
  command.option("--save", arguments->save, "Writes them for a later --baseline").valueName("FILE");
  command
      .option("--baseline", arguments->baseline,
              "Fails a model that is missing, or whose error, cycles or memory got worse")
      .valueName("FILE");
  arguments->build.addRunnerTo(command);
  arguments->build.addTo(command);
  command.action([arguments] { return runTests(*arguments); });
}

} // namespace dlac
