// Test results for people and for CI systems.
#pragma once

#include "testrunner/TestCase.h"

namespace dlac {

/// One line, or more if the message has them.
std::string resultLine(const TestResult &result);
/// "41 passed, 1 failed, 2 refused"
std::string summaryLine(ArrayRef<TestResult> results);

std::string junitReport(ArrayRef<TestResult> results, StringRef suiteName);
std::string markdownReport(ArrayRef<TestResult> results);

} // namespace dlac
