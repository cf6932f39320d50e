#include "quant/Table.h"
#include "support/Json.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Format.h>

namespace dlac::quant {
namespace {

std::string rangeLine(const TensorStatistics &tensor) {
  return text(
      "    ", jsonString(tensor.name),
      llvm::format(R"(: {"min": %.7g, "max": %.7g})", tensor.range.least, tensor.range.most));
}

std::string numberList(ArrayRef<float> numbers, int digits) {
  std::string list;
  llvm::raw_string_ostream stream(list);
  llvm::interleave(
      numbers, stream, [&](double number) { stream << llvm::format("%.*g", digits, number); },
      ", ");
  return text("[", stream.str(), "]");
}

std::string channelLine(const TensorStatistics &tensor) {
  const ChannelSpread &spread = tensor.spread;
  const StringRef loadings(reinterpret_cast<const char *>(spread.loadings.data()),
                           spread.loadings.size());
  return text(
      "    ", jsonString(tensor.name), R"(: {"means": )", numberList(tensor.channelMeans, 5),
      spread.least.empty() ? text(R"(, "magnitudes": )", numberList(tensor.channelMagnitudes, 6))
                           : text(R"(, "min": )", numberList(spread.least, 4), R"(, "max": )",
                                  numberList(spread.most, 4), R"(, "deviations": )",
                                  numberList(spread.deviations, 2)),
      spread.neighbours == 0
          ? ""
          : text(llvm::format(R"(, "neighbours": %.3f)", double(spread.neighbours))),
      loadings.empty() ? "" : text(R"(, "loadings": ")", llvm::toHex(loadings, true), '"'), "}");
}

std::string axisEntry(const AxisExtremes &along) {
  // All of an f32's digits, since they may differ only in the last few.
  return text(R"({"axis": )", along.axis, R"(, "min": )", numberList(along.least, 9),
              R"(, "max": )", numberList(along.most, 9), "}");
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
