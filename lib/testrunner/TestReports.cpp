#include "testrunner/TestReports.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Format.h>

namespace dlac {
namespace {

size_t countOf(ArrayRef<TestResult> results, std::initializer_list<Outcome> outcomes) {
  return llvm::count_if(results, [&](const TestResult &result) {
    return llvm::is_contained(outcomes, result.outcome);
  });
}

bool hasOutputs(const TestResult &result) {
  return countOf(result, {Outcome::Passed, Outcome::Wrong, Outcome::Regressed}) > 0;
}

std::string xmlText(StringRef raw) {
  std::string escaped;
  llvm::raw_string_ostream os(escaped);
  llvm::printHTMLEscaped(printable(raw), os);
  return escaped;
}

std::string markdownCell(StringRef raw) {
  std::string cell;
  for (const char c : xmlText(raw))
    cell += c == '\n' ? "<br>" : text(StringRef("\\|*`[]").contains(c) ? "\\" : "", c);
  return cell;
}

std::string amount(double value, double unit) {
  return value > 0 ? text(llvm::format("%.2f", value / unit)) : "";
}

} // namespace

std::string resultLine(const TestResult &result) {
  return text(llvm::left_justify(spelling(result.outcome), 8), printable(result.name, ""), "  (",
              hasOutputs(result) ? text(llvm::format("error %.2e, ", result.error)) : "",
              llvm::format("%.2f s)", result.seconds), result.message.empty() ? "" : ": ",
              printable(result.message), "\n");
}

std::string summaryLine(ArrayRef<TestResult> results) {
  const size_t passed = countOf(results, {Outcome::Passed});
  const size_t refused = countOf(results, {Outcome::Refused});
  return text(passed, " passed, ", results.size() - passed - refused, " failed, ", refused,
              " refused\n");
}

std::string junitReport(ArrayRef<TestResult> results, StringRef suiteName) {
  const size_t failures = countOf(results, {Outcome::Wrong, Outcome::Regressed});
  const size_t errors = results.size() - failures - countOf(results, {Outcome::Passed});
  std::string report =
      text("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n", "  <testsuite name=\"",
           xmlText(suiteName), "\" tests=\"", results.size(), "\" failures=\"", failures,
           "\" errors=\"", errors, "\">\n");
  for (const TestResult &result : results) {
    report += text("    <testcase classname=\"", xmlText(suiteName), "\" name=\"",
                   xmlText(result.name), llvm::format("\" time=\"%.3f\">", result.seconds));
    if (result.outcome != Outcome::Passed)
      report += text(hasOutputs(result) ? "<failure" : "<error", " type=\"",
                     spelling(result.outcome), "\" message=\"", xmlText(result.message), "\"/>");
    report += "</testcase>\n";
  }
  return report + "  </testsuite>\n</testsuites>\n";
}

std::string markdownReport(ArrayRef<TestResult> results) {
  std::string report =
      "| Model | Result | Error | Million cycles | Weights, MB | Working memory, MB | Note |\n"
      "|---|---|--:|--:|--:|--:|---|\n";
  for (const TestResult &result : results)
    report +=
        text("| ", markdownCell(result.name), " | ", spelling(result.outcome), " | ",
             hasOutputs(result) ? text(llvm::format("%.1e", result.error)) : "", " | ",
             amount(result.costs.cycles, 1e6), " | ", amount(double(result.costs.weightBytes), 1e6),
             " | ", amount(double(result.costs.workingBytes), 1e6), " | ",
             markdownCell(result.message), " |\n");
  return report + "\n" + summaryLine(results);
}

} // namespace dlac
