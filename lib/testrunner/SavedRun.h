// Test results as a file, to compare a later run with.
#pragma once

#include "testrunner/TestCase.h"

namespace dlac {

constexpr int kSavedRunVersion = 1;

std::string encodeRun(ArrayRef<TestResult> results);
std::vector<TestResult> decodeRun(StringRef contents);

/// Turns a pass into a regression if its error, cycles or memory are worse than in the baseline.
/// A pass with which there is nothing to compare says so in its message.
void compareWithBaseline(TestResult &result, ArrayRef<TestResult> baseline);

/// A result for each test of the baseline that is not among these.
std::vector<TestResult> findMissingTests(ArrayRef<TestCase> tests, ArrayRef<TestResult> baseline);

} // namespace dlac
