// What `dlac report` says of a model. docs/report.md describes the page and the JSON.
#pragma once

#include "verify/Verify.h"

namespace dlac {

constexpr int kReportVersion = 1;

struct Report {
  std::string modelName, targetName;
  std::vector<std::string> inputNames, outputNames;
  Profile profile;
  /// Null without a fallback. It belongs to the runner's program.
  const Placement *placement = nullptr;
  std::optional<Verification> verification;
};

/// Times the model's layers, and with `checksLayers` holds each to the reference.
Report makeReport(ModelRunner &runner, const PortValues &inputs, const RunOptions &options,
                  bool checksLayers);

std::string reportJson(const Report &report);
/// One page that holds the JSON and draws it, and loads nothing.
std::string reportHtml(const Report &report);

} // namespace dlac
