#include "partition/Placement.h"
#include "report/Report.h"
#include "support/Json.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringMap.h>

#include <cmath>

namespace dlac {
namespace {

class ReportWriter {
public:
  ReportWriter(const Report &report, llvm::raw_ostream &os) : report_(report), json_(os, 1) {
    const std::vector<LayerProfile> &layers = report.profile.layers;
    for (size_t position = 0; position < layers.size(); ++position)
      for (const std::string &name : layers[position].valueNames)
        layersByValue_.try_emplace(name, position);
  }

  void write() {
    json_.object([&] {
      put("format", "dlac-report");
      put("version", int64_t(kReportVersion));
      put("model", report_.modelName);
      put("target", report_.targetName);
      put("inputs", report_.inputNames);
      put("outputs", report_.outputNames);
      put("seconds", report_.profile.seconds());
      put("processors", report_.profile.processors);
      put("layers", report_.profile.layers);
      if (report_.verification)
        put("errors", report_.verification->values);
      if (report_.placement)
        put("fallback", *report_.placement);
    });
  }

private:
  template <class T>
  void put(StringRef key, const T &item) {
    json_.attributeBegin(key);
    add(item);
    json_.attributeEnd();
  }

  void add(StringRef words) { json_.value(jsonString(words)); }
  void add(int64_t number) { json_.value(number); }
  void add(size_t position) { json_.value(int64_t(position)); }
  /// JSON has no infinity, which is the error of a result with stray NaNs.
  void add(double number) {
    json_.value(std::isfinite(number) ? llvm::json::Value(number) : nullptr);
  }

  template <class T>
  void add(const std::vector<T> &items) {
    json_.array([&] { llvm::for_each(items, [&](const T &item) { add(item); }); });
  }

  void add(const ProcessorProfile &processor) {
    json_.object([&] {
      put("name", processor.name);
      put("times", processor.isEstimated ? "estimated" : "measured");
      put("peak_flops_per_second", processor.flopsPerSecond);
      put("peak_bytes_per_second", processor.bytesPerSecond);
      put("working_bytes", processor.workingBytes);
    });
  }

  void add(const LayerProfile &layer) {
    json_.object([&] {
      put("name", layer.name);
      put("detail", layer.detail);
      put("engine", layer.engine);
      put("processor", layer.processor);
      put("seconds", layer.seconds);
      put("bound_by", spelling(layer.limit));
      put("flops", layer.flops);
      put("moved_bytes", layer.movedBytes);
      put("live_bytes", layer.liveBytes);
      put("sources", layer.sources);
      put("inputs", layer.inputPorts);
      put("outputs", layer.outputPorts);
    });
  }

  void add(const CheckedValue &value) {
    json_.object([&] {
      put("value", value.valueName);
      put("computed_by", value.layerName);
      if (const auto layer = layersByValue_.find(value.valueName); layer != layersByValue_.end())
        put("layer", layer->second);
      put("error", value.error);
      put("tolerance", value.tolerance);
      put("total_error", value.totalError);
      json_.attribute("passes", value.passes());
    });
  }

  void add(const Placement &placement) {
    json_.object([&] {
      put("device", placement.deviceName);
      put("parts", placement.subgraphCount);
      put("device_macs", placement.deviceMultiplyAdds);
      put("cpu_macs", placement.cpuMultiplyAdds);
      put("cpu_nodes", placement.cpuNodes);
    });
  }

  void add(const NodeReasons &node) {
    json_.object([&] {
      put("name", node.name);
      put("reasons", node.reasons);
    });
  }

  const Report &report_;
  llvm::json::OStream json_;
  llvm::StringMap<size_t> layersByValue_;
};

} // namespace

std::string reportJson(const Report &report) {
  std::string json;
  llvm::raw_string_ostream os(json);
  ReportWriter(report, os).write();
  return json + "\n";
}

} // namespace dlac
