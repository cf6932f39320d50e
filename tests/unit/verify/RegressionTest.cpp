#include "testrunner/SavedRun.h"
#include "testrunner/TestPool.h"
#include "tests/support/Refusal.h"

#include <csignal>
#include <unistd.h>

namespace dlac {
namespace {

TEST(TestPool, ACrashOrAHangEndsOnlyItsOwnTest) {
  const auto run = [](const TestCase &test) {
    if (test.name == "crashes")
      std::raise(SIGKILL);
    if (test.name == "hangs")
      pause();
    return TestResult{test.name};
  };
  std::string outcomes;
  for (const TestResult &result :
       runIsolated({{"crashes"}, {"hangs"}, {"passes"}}, {2, 3}, run, [](TestResult &) {}))
    outcomes += text(result.name, " ", spelling(result.outcome), "\n");
  EXPECT_EQ(outcomes, "crashes CRASH\nhangs TIMEOUT\npasses PASS\n");
}

constexpr char kVersion1[] = R"({"format": "dlac test run", "version": 1, "results": [
  {"name": "net", "outcome": "PASS", "message": "", "error": 0.001, "cycles": 1000,
   "weight_bytes": 2000, "working_bytes": 3000, "seconds": 1.5}]})";

std::string changesSinceVersion1(double error, ProgramCosts costs) {
  TestResult result{"net", Outcome::Passed, "", error, costs};
  compareWithBaseline(result, decodeRun(kVersion1));
  EXPECT_EQ(result.outcome == Outcome::Passed, result.message.empty());
  return result.message;
}

TEST(SavedRun, FlagsWorseAccuracyCyclesAndMemory) {
  EXPECT_EQ(changesSinceVersion1(0.0011, {900, 2000, 3000}), "");
  EXPECT_EQ(changesSinceVersion1(0.002, {1000, 2000, 3000}), "the error rose from 0.001 to 0.002");
  EXPECT_EQ(changesSinceVersion1(0.001, {1100, 2000, 3000}), "the cycles rose from 1000 to 1100");
  EXPECT_EQ(changesSinceVersion1(0.001, {1000, 2000, 4000}),
            "the bytes of working memory rose from 3000 to 4000");
}

TEST(SavedRun, RefusesOtherFiles) {
  EXPECT_TRUE(isRefused([] { decodeRun("{}"); }, "dlac test --save"));
  EXPECT_TRUE(isRefused(
      [] { decodeRun(R"({"format": "dlac test run", "version": 2, "results": []})"); }, "newer"));
}

} // namespace
} // namespace dlac
