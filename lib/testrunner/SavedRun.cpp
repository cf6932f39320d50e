#include "testrunner/SavedRun.h"

#include "support/Json.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Support/FormatVariadic.h>

#include <cmath>

namespace dlac {
namespace {

constexpr char kFormatName[] = "dlac test run";

/// Another CPU or compiler sums in another order, which moves an error this far.
constexpr double kErrorSlack = 1.25;
constexpr double kNegligibleError = 1e-6;
constexpr double kCostSlack = 1.01;

/// A folder's name need not be UTF-8, but JSON must.
std::string savedName(StringRef name) {
  return jsonString(name).getAsString()->str();
}

TestResult decodeResult(const llvm::json::Value &value) {
  TestResult result;
  std::string outcome;
  llvm::json::Path::Root root;
  llvm::json::ObjectMapper fields(value, root);
  const bool isComplete = fields && fields.map("name", result.name) &&
                          fields.map("outcome", outcome) && fields.map("message", result.message) &&
                          fields.map("seconds", result.seconds) &&
                          fields.map("cycles", result.costs.cycles) &&
                          fields.map("weight_bytes", result.costs.weightBytes) &&
                          fields.map("working_bytes", result.costs.workingBytes);
  if (!isComplete)
    refuse("a result is damaged: ", llvm::toString(root.getError()));
  const ArrayRef<StringRef> outcomes = spellings(Outcome());
  if (!llvm::is_contained(outcomes, outcome))
    refuse("the outcome ", quoted(outcome), " is not one of ", joined(outcomes));
  result.outcome = Outcome(llvm::find(outcomes, outcome) - outcomes.begin());
  const auto error = value.getAsObject()->getNumber("error");
  result.error = error ? *error : INFINITY;
  return result;
}

} // namespace

std::string encodeRun(ArrayRef<TestResult> results) {
  llvm::json::Array entries;
  for (const TestResult &result : results)
    entries.push_back(llvm::json::Object{
        {"name", jsonString(result.name)},
        {"outcome", spelling(result.outcome)},
        {"message", jsonString(result.message)},
        {"error", std::isfinite(result.error) ? llvm::json::Value(result.error) : nullptr},
        {"cycles", result.costs.cycles},
        {"weight_bytes", result.costs.weightBytes},
        {"working_bytes", result.costs.workingBytes},
        {"seconds", result.seconds}});
  llvm::json::Object run{
      {"format", kFormatName}, {"version", kSavedRunVersion}, {"results", std::move(entries)}};
  return llvm::formatv("{0:2}\n", llvm::json::Value(std::move(run)));
}

std::vector<TestResult> decodeRun(StringRef contents) {
  const llvm::json::Value value = parseJson(contents);
  const llvm::json::Object *run = value.getAsObject();
  if (!run || run->getString("format") != StringRef(kFormatName) || !run->getArray("results"))
    refuse("this is not a saved run; write one with dlac test --save");
  if (run->getInteger("version") != int64_t(kSavedRunVersion))
    refuse("this run was saved by a newer dlac; this one reads version ", kSavedRunVersion);
  std::vector<TestResult> results;
  llvm::transform(*run->getArray("results"), std::back_inserter(results), decodeResult);
  numberRepeatedNames(results);
  return results;
}

void compareWithBaseline(TestResult &result, ArrayRef<TestResult> baseline) {
  if (result.outcome != Outcome::Passed)
    return;
  const auto *old = llvm::find_if(
      baseline, [&](const TestResult &entry) { return entry.name == savedName(result.name); });
  if (old == baseline.end()) {
    result.message = "not compared: the baseline has no test of this name";
    return;
  }
  if (old->outcome != Outcome::Passed && old->outcome != Outcome::Regressed) {
    result.message = text("not compared: it is ", spelling(old->outcome), " in the baseline");
    return;
  }
  std::vector<std::string> changes;
  const auto check = [&](StringRef what, auto now, auto before, double most) {
    if (double(now) > most)
      changes.push_back(text(what, " rose from ", before, " to ", now));
  };
  const auto checkCost = [&](StringRef what, auto now, auto before) {
    check(what, now, before, before > 0 ? double(before) * kCostSlack : INFINITY);
  };
  check("the error", result.error, old->error,
        std::max(old->error * kErrorSlack, kNegligibleError));
  checkCost("the cycles", result.costs.cycles, old->costs.cycles);
  checkCost("the bytes of weights", result.costs.weightBytes, old->costs.weightBytes);
  checkCost("the bytes of working memory", result.costs.workingBytes, old->costs.workingBytes);
  if (!changes.empty()) {
    result.outcome = Outcome::Regressed;
    result.message = joined(changes, "; ");
  }
}

std::vector<TestResult> findMissingTests(ArrayRef<TestCase> tests, ArrayRef<TestResult> baseline) {
  llvm::StringSet<> names;
  for (const TestCase &test : tests)
    names.insert(savedName(test.name));
  std::vector<TestResult> missing;
  for (const TestResult &old : baseline)
    if (!names.contains(old.name))
      missing.push_back(
          {old.name, Outcome::Missing,
           "the baseline has it, and no folder does; restore it, or --save a new baseline"});
  return missing;
}

} // namespace dlac
