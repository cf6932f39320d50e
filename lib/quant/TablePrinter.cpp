#include "quant/Table.h"
#include "support/Json.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Format.h>

namespace dlac::quant {
namespace {

std::string rangeLine(const TensorStatistics &tensor) {
  return text(
      "    ", jsonString(tensor.name),
      llvm::format(R"(: {"min": %.7g, "max": %.7g})", tensor.range.least, tensor.range.most));
}

std::string channelLine(const TensorStatistics &tensor) {
  return text("    ", jsonString(tensor.name), R"(: {"magnitudes": [)",
              joined(tensor.channelMagnitudes), R"(], "means": [)", joined(tensor.channelMeans),
              "]}");
}

std::string axisEntry(const AxisExtremes &along) {
  // All of an f32's digits, since they may differ only in the last few.
  const auto list = [](ArrayRef<float> numbers) {
    return joined(llvm::map_range(numbers, [](double x) { return text(llvm::format("%.9g", x)); }));
  };
  return text(R"({"axis": )", along.axis, R"(, "min": [)", list(along.least), R"(], "max": [)",
              list(along.most), "]}");
}

std::string measuredLine(const TensorStatistics &tensor) {
  const Measurement &measured = *tensor.measured;
  return text("    ", jsonString(tensor.name),
              llvm::format(R"(: {"min": %.7g, "max": %.7g, "rms": %.4g)", measured.extremes.least,
                           measured.extremes.most, *measured.rms),
              measured.heldNan ? R"(, "nan": true)" : "",
              measured.heldInfinity ? R"(, "infinity": true)" : "",
              measured.needsFp32 ? R"(, "needs_fp32": true)" : "",
              measured.axes.empty()
                  ? ""
                  : text(R"(, "axes": [)", joined(llvm::map_range(measured.axes, axisEntry)), "]"),
              "}");
}

std::string modelEntry(const ModelRecord &model) {
  return text(",\n", R"(  "model": {"file": )", jsonString(model.file), R"(, "fingerprint": )",
              jsonString(model.fingerprint), "}");
}

} // namespace

// One line for each tensor, with the long lists last, so that the ranges are easy to read and edit.
std::string printTable(const CalibrationTable &table) {
  std::vector<std::string> measured, channels;
  for (const TensorStatistics &tensor : table.tensors) {
    if (tensor.measured)
      measured.push_back(measuredLine(tensor));
    if (!tensor.channelMeans.empty())
      channels.push_back(channelLine(tensor));
  }
  return text("{\n  \"format\": \"dlac calibration\",\n  \"version\": ", kTableVersion,
              table.model ? modelEntry(*table.model) : "",
              ",\n  \"method\": ", jsonString(table.method),
              ",\n  \"samples\": ", table.sampleCount, ",\n  \"ranges\": {\n",
              joined(llvm::map_range(table.tensors, rangeLine), ",\n"),
              "\n  },\n  \"measured\": {\n", joined(measured, ",\n"), "\n  },\n  \"channels\": {\n",
              joined(channels, ",\n"), "\n  }\n}\n");
}

} // namespace dlac::quant
