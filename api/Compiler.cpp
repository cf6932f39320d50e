#include "dlac/Compiler.h"

#include "api/Conversions.h"
#include "calibrate/Calibrate.h"
#include "support/system/OutputFile.h"
#include "verify/TrialInputs.h"
#include "verify/Verify.h"

namespace dlac {
namespace {

PortValues inPortOrder(const NamedTensors &inputs, const ModelRunner &runner) {
  const ArrayRef<ModelPort> ports = runner.ports().inputs;
  for (const auto &given : inputs)
    if (llvm::none_of(ports, [&](const ModelPort &port) { return port.name == given.first; }))
      refuse(
          runner.path(), ": the model has no input ", quoted(given.first), "; it has ",
          joined(llvm::map_range(ports, [](const ModelPort &port) { return quoted(port.name); })));
  PortValues values;
  for (const ModelPort &port : ports) {
    if (!inputs.count(port.name))
      refuse(runner.path(), ": there is no tensor for the input ", quoted(port.name));
    values.push_back({viewOf(inputs.at(port.name))});
  }
  return values;
}

CalibrationOptions calibrationOptionsOf(const ModelOptions &options,
                                        const CalibrationSettings &settings) {
  CalibrationOptions result{.normalization = {settings.mean, settings.deviation},
                            .import = buildOptionsOf(options).import,
                            .threads = runOptionsOf(options).threads};
  if (!settings.method.empty())
    result.ranges.method = quant::parseRangeMethod(settings.method);
  result.ranges.percentile = settings.percentile.value_or(result.ranges.percentile);
  return result;
}

} // namespace

const char *version() {
  return DLAC_VERSION;
}

void compile(const std::string &modelPath, const std::string &outputPath,
             const ModelOptions &options) {
  checkSparesModel(outputPath, modelPath);
  compileModel(modelPath, buildOptionsOf(options)).program->write(outputPath);
}

void calibrate(const std::string &modelPath, const std::string &dataFolder,
               const std::string &tablePath, const ModelOptions &options,
               const CalibrationSettings &settings) {
  checkSparesModel(tablePath, modelPath);
  CalibrationOptions calibration = calibrationOptionsOf(options, settings);
  calibration.dataFolder = dataFolder;
  writeFile(tablePath, quant::printTable(calibrate(modelPath, calibration)));
}

void calibrate(const std::string &modelPath,
               const std::function<std::optional<NamedTensors>()> &nextSample,
               const std::string &tablePath, const ModelOptions &options,
               const CalibrationSettings &settings) {
  checkSparesModel(tablePath, modelPath);
  if (!settings.mean.empty() || !settings.deviation.empty())
    refuse("a mean and a deviation apply to image files; normalise these samples yourself");
  ModelCalibrator calibrator(modelPath, calibrationOptionsOf(options, settings));
  while (const std::optional<NamedTensors> sample = nextSample())
    calibrator.addSample(inPortOrder(*sample, calibrator.runner()));
  writeFile(tablePath, quant::printTable(calibrator.table()));
}

VerifyResult verify(const std::string &modelPath, const ModelOptions &options,
                    const NamedTensors &inputs) {
  ModelRunner runner(modelPath, buildOptionsOf(options));
  const RunOptions run = runOptionsOf(options);
  const Verification verification = verify(
      runner, inputs.empty() ? trialInputs(runner, {}, run).values : inPortOrder(inputs, runner),
      run, options.tolerance);
  VerifyResult result{verification.passes()};
  for (const CheckedValue &value : verification.values)
    result.layers.push_back(
        {value.layerName, value.valueName, value.error, value.tolerance, value.totalError});
  llvm::raw_string_ostream report(result.report);
  printVerification(verification, report);
  return result;
}

} // namespace dlac
