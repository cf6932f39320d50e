#include "testrunner/TestCase.h"

#include "kernels/Evaluator.h"
#include "quant/integer/RealForms.h"
#include "run/Inputs.h"
#include "run/Outputs.h"
#include "run/State.h"
#include "support/Affixes.h"
#include "support/system/Files.h"
#include "testrunner/CaseBounds.h"
#include "verify/Compare.h"
#include "verify/Guard.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <cmath>

namespace dlac {
namespace {

using llvm::sys::path::filename;

/// Deep enough for suites of suites, and an end to links that lead back up.
constexpr int kMostFolderDepth = 4;

/// Also of "case/" and ".".
std::string ownName(StringRef folder) {
  llvm::SmallString<128> path(folder);
  (void)llvm::sys::fs::make_absolute(path);
  llvm::sys::path::remove_dots(path, true);
  return filename(path).str();
}

void findBelow(const std::string &folder, const std::string &name, int depth,
               std::vector<TestCase> &found) {
  if (findTestModel(folder) || isFolder(joinPath(folder, "test_data_set_0"))) {
    found.push_back({name.empty() ? ownName(folder) : name, folder});
    return;
  }
  for (const std::string &entry : listFolder(folder))
    if (isFolder(entry) && depth < kMostFolderDepth)
      findBelow(entry, joinPath(name, filename(entry)), depth + 1, found);
}

/// The whole output, and then each part that the model or the case sets apart.
Comparison compareOutput(const Tensor &got, const Tensor &expected, const OutputBounds &bounds,
                         ArrayRef<OutputPart> parts) {
  Comparison result = compare(got, expected, bounds.whole);
  if (!result.failure.empty() || !bounds.part)
    return result;
  for (const OutputPart &part : parts)
    if (const Comparison own = compare(part.of(got), part.of(expected), *bounds.part);
        !own.failure.empty())
      return {own.relativeError, text(part.name, ": ", own.failure)};
  return result;
}

/// Why the output is `error` from the stored one, as the end of a message.
std::string blame(ModelRunner &runner, const PortValues &inputs, size_t output, RunOptions options,
                  double error, llvm::function_ref<Comparison(const Tensor &)> compareWithStored) {
  if (!hasLowPrecision(runner.specialize(inputs)))
    return {};
  options.runner.clear();
  const Verification verification = verify(runner, inputs, options);
  const auto &[check, loss] = verification.outputs.at(output);
  const auto because = [&](StringRef cause) {
    return text(". ", cause, ". ", remedy(runner, inputs, verification, options.threads));
  };
  if (check.error >= std::min(error, 1.0) / 2)
    return because(loss.describe());
  // Either the stored output is off, or the test is stricter than a run, as with parts of its own.
  const Tensors floats = evaluateGraph(runner.reference(inputs), flattened(inputs),
                                       {options.threads, {}, options.seed});
  if (compareWithStored(floats[output]).failure.empty())
    return because("The float model gives the stored output, so the program has lost it");
  return ". The float model misses it too, so check the stored output";
}

/// A data set may also hold the inputs that --constant replaces.
PortValues readTestInputs(const std::string &dataSet, const ModelRunner &runner) {
  const ImportOptions &options = runner.options().import;
  const ArrayRef<ModelPort> ports = runner.ports().inputs;
  if (options.constants.empty() ||
      !fileExists(joinPath(dataSet, text("input_", ports.size(), ".pb"))))
    return readInputsOfDataSet(runner, dataSet);
  const std::vector<ModelPort> all = readModelPorts(runner.path(), options).inputs;
  PortValues inputs;
  for (const auto &[port, parts] : llvm::zip(all, readDataSet(dataSet, "input", all)))
    if (!options.constants.contains(port.name))
      inputs.push_back(parts);
  return inputs;
}

void checkDataSet(const std::string &dataSet, ModelRunner &runner, const CaseBounds &bounds,
                  const TestSettings &settings, TestResult &result) {
  const PortValues inputs = readTestInputs(dataSet, runner);
  const CompiledModel &model = runner.specialize(inputs);
  const PortValues stored = readOutputsOfDataSet(runner, dataSet);
  const Tensors expected = flattened(stored);
  const Tensors results = runner.run(inputs, settings.run);
  std::vector<ModelOutput> outputs = modelOutputs(runner, model, results);
  // The data set may leave out the state.
  outputs.resize(outputs.size() - (runner.ports().outputs.size() - stored.size()));
  result.costs = model.program->costs();

  const auto fail = [&](const std::string &why) {
    if (std::exchange(result.outcome, Outcome::Wrong) == Outcome::Passed)
      result.message = text(filename(dataSet), ": ", why);
  };
  if (outputs.size() != expected.size())
    return fail(text("there are ", outputs.size(), " output tensors, not ", expected.size()));
  // No bound is sharp enough for a runner, since the hardware's arithmetic is the simulator's.
  if (!settings.run.runner.empty() && hasLowPrecision(model))
    if (const double error = largestError(
            results,
            runner.run(inputs, {.threads = settings.run.threads, .seed = settings.run.seed}));
        error != 0)
      fail(describeRunnerError(error));
  const Graph &reference = runner.reference(inputs);
  const NetworkBounds network(model, reference);
  for (size_t index = 0; index < outputs.size(); ++index) {
    const Value &value = *reference.outputs()[outputs[index].source].value;
    // A target with roundings of its own gives fixed-point results as numbers, not to the bit.
    const std::optional<Quantization> params =
        hasLowPrecision(model) ? quant::fixedPointParamsOf(value) : std::nullopt;
    const auto asCompared = [&](const Tensor &tensor) {
      return params && tensor.element() == params->storage
                 ? lessZeroPoint(tensor, params->zeroPoint)
                 : tensor;
    };
    const auto compareWithStored = [&](const Tensor &got) {
      return compareOutput(
          asCompared(got), asCompared(expected[index]),
          bounds.forOutput(model, expected[index], network.of(value), settings.tolerance),
          outputs[index].isWhole ? bounds.partsOf(value, expected[index])
                                 : std::vector<OutputPart>());
    };
    const Comparison comparison = compareWithStored(outputs[index].tensor);
    result.error = std::max(result.error, comparison.relativeError);
    if (!comparison.failure.empty() && result.outcome == Outcome::Passed) {
      fail(text("output ", quoted(outputs[index].name), ": ", comparison.failure));
      if (outputs[index].isWhole)
        result.message += blame(runner, inputs, outputs[index].source, settings.run,
                                comparison.relativeError, compareWithStored);
    }
  }
}

void checkCase(const TestCase &test, const TestSettings &settings, TestResult &result) {
  const CaseBounds bounds(test.folder, ownName(test.folder).starts_with("test_"));
  BuildOptions build = settings.build;
  if (build.import.maxDataDim == 0)
    build.import.maxDataDim = bounds.maxDataDim();
  ModelRunner runner(findTestModel(test.folder).value_or(joinPath(test.folder, "model.onnx")),
                     build);
  std::vector<std::string> dataSets = listFolder(test.folder);
  llvm::erase_if(dataSets, [](const std::string &entry) {
    return !startsWith(filename(entry), "test_data_set_") || !isFolder(entry);
  });
  if (dataSets.empty()) {
    // A fault in the model itself is the more useful thing to say.
    compileModel(runner.path(), build);
    refuse(test.folder, ": there is no test_data_set_0 with input_N.pb and output_N.pb files");
  }
  for (const std::string &dataSet : dataSets)
    checkDataSet(dataSet, runner, bounds, settings, result);
}

} // namespace

std::vector<TestCase> findTestCases(ArrayRef<std::string> folders) {
  std::vector<TestCase> found;
  for (const std::string &folder : folders) {
    const size_t before = found.size();
    findBelow(folder, "", 0, found);
    if (found.size() == before)
      refuse(folder,
             ": there is no test here; a test is a folder with model.onnx and test_data_set_0");
  }
  numberRepeatedNames(found);
  return found;
}

ArrayRef<StringRef> spellings(Outcome) {
  static constexpr StringRef words[] = {"PASS",    "FAIL",  "REFUSED", "CRASH",
                                        "TIMEOUT", "WORSE", "MISSING"};
  return words;
}

TestResult runTestCase(const TestCase &test, const TestSettings &settings) {
  TestResult result{test.name};
  try {
    checkCase(test, settings, result);
  } catch (const WrongResult &error) {
    if (result.outcome == Outcome::Passed)
      result = {test.name, Outcome::Wrong, error.what(), INFINITY};
  } catch (const Error &error) {
    if (result.outcome == Outcome::Passed)
      result = {test.name, Outcome::Refused, error.what()};
  } catch (const std::bad_alloc &) {
    result = {test.name, Outcome::Refused, "there is not enough memory for this model"};
  }
  return result;
}

} // namespace dlac
