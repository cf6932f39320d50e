// One folder in ONNX's backend-test layout: model.onnx, test_data_set_N, and perhaps case.json.
#pragma once

#include "compile/Compile.h"

namespace dlac {

struct TestCase {
  /// The folder's path below the one that was searched, or else its own name.
  std::string name;
  std::string folder;
};

/// A baseline and a JUnit reader find a test by its name, so a second "net" becomes "net (2)".
template <class Named>
void numberRepeatedNames(std::vector<Named> &tests) {
  std::map<std::string, int> uses;
  for (Named &test : tests)
    if (const int use = ++uses[test.name]; use > 1)
      test.name += text(" (", use, ")");
}

/// Each folder that is a case, or the cases below it. Refuses a folder that has none.
std::vector<TestCase> findTestCases(ArrayRef<std::string> folders);

enum class Outcome { Passed, Wrong, Refused, Crashed, TimedOut, Regressed, Missing };
ArrayRef<StringRef> spellings(Outcome);

struct TestResult {
  std::string name;
  Outcome outcome = Outcome::Passed;
  /// Why it did not pass.
  std::string message;
  /// The largest relative L2 error of an output.
  double error = 0;
  ProgramCosts costs;
  double seconds = 0;
};

struct TestSettings {
  BuildOptions build;
  RunOptions run;
  /// A relative L2 bound in place of the one that the case and the target imply.
  std::optional<double> tolerance;
};

/// Runs every data set. A refusal is a result, not an exception.
TestResult runTestCase(const TestCase &test, const TestSettings &settings);

} // namespace dlac
