#include "targets/nvdla/ir/Network.h"

namespace dlac::nvdla::backend {
namespace {

std::string describe(const Window2d &window2d) {
  std::string words = text(window2d.rows.kernel, "x", window2d.columns.kernel);
  if (window2d.rows.stride != window2d.columns.stride)
    return text(words, "/", window2d.rows.stride, "x", window2d.columns.stride);
  return window2d.rows.stride > 1 ? text(words, "/", window2d.rows.stride) : words;
}

std::string describe(const LutFunction &lutFunction) {
  return text("table of ", lutFunction.name, " (error ", lutFunction.fit.error, ")");
}

std::string describe(const SdpStep &step) {
  static constexpr const char *kNames[] = {"add", "mul", "max", "min", "prelu", "relu"};
  return step.lutFunction ? describe(*step.lutFunction) : kNames[size_t(step.kind)];
}

std::string describe(const Convolution &conv) {
  static constexpr const char *kModes[] = {"conv ", "image conv ", "winograd conv ",
                                           "stacked conv "};
  return text(conv.plan.compressed ? "compressed " : "", kModes[size_t(conv.plan.mode)],
              describe(conv.window2d), conv.computedWeights ? " with computed weights" : "");
}

} // namespace

std::string summarize(const Layer &layer) {
  std::vector<std::string> parts;
  if (const auto *conv = layer.as<Convolution>())
    parts.push_back(describe(*conv));
  else if (const auto *norm = layer.as<ResponseNorm>())
    parts.push_back(describe(*norm->lutFunction));
  else if (layer.as<HostSoftmax>())
    parts.emplace_back("softmax on the CPU");
  else if (layer.as<Conversion>())
    parts.push_back(text("convert to ", name(layer.output.feature->precision)));
  else if (layer.as<WeightPacking>())
    parts.emplace_back("pack weights");
  else if (layer.as<InPlace>())
    parts.emplace_back("in place");
  for (const SdpStep &step : layer.steps)
    parts.push_back(describe(step));
  if (layer.pooling)
    parts.push_back(text(name(layer.pooling->mode), " pool ", describe(layer.pooling->window2d),
                         layer.pooling->hasRowsInSdp ? " with its rows in the SDP" : ""));
  return parts.empty() ? "copy" : joined(parts);
}

} // namespace dlac::nvdla::backend
