// Runs each test in a process of its own, so that a crash or a hang ends that test alone.
#pragma once

#include "testrunner/TestCase.h"

namespace dlac {

struct PoolOptions {
  int jobs = 1;
  /// For each test. 0 means none.
  double timeLimitSeconds = 0;
};

/// The results are in the order of the tests; `onResult` sees each as soon as it is there.
/// It forks, so the caller must have no other threads.
std::vector<TestResult> runIsolated(ArrayRef<TestCase> tests, const PoolOptions &options,
                                    llvm::function_ref<TestResult(const TestCase &)> run,
                                    llvm::function_ref<void(TestResult &)> onResult);

} // namespace dlac
