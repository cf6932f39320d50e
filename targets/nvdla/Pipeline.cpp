#include "targets/nvdla/Pipeline.h"

#include "targets/nvdla/lower/Lowering.h"
#include "targets/nvdla/passes/Int8.h"
#include "targets/nvdla/passes/NetworkPasses.h"

namespace dlac::nvdla::backend {
namespace {

struct NetworkStep {
  const char *name;
  void (*run)(Network &, const Settings &);
};

constexpr NetworkStep kSteps[] = {
    {"nvdla-remove-dead", removeDeadLayers},
    {"nvdla-grids", assignQuantParams},
    {"nvdla-adapt-int8", adaptToIntegers},
    // Before weights are rescaled, since the pixels' scale goes into them.
    {"nvdla-input-formats", chooseInputFormats},
    {"nvdla-legalize", legalizeLayers},
    {"nvdla-fuse", fuseSteps},
    {"nvdla-finish-int8", finishIntegerLayers},
    // After fusion, which the copy behind such a layer would stop.
    {"nvdla-single-pixels", widenSinglePixels},
    // Before the modes, since Winograd mode needs to know whose memory it writes.
    {"nvdla-in-place", placeInPlace},
    {"nvdla-modes", chooseModes},
};

} // namespace

Compiled buildLoadable(const Graph &graph, const Settings &settings, PassManager &passes) {
  Compiled compiled{settings, std::make_unique<Network>(settings.hardware)};
  Network &network = *compiled.network;
  auto print = [&] { return printNetwork(network); };
  passes.step(
      "nvdla-lower", [&] { lowerGraph(graph, settings, network); }, print);
  for (const NetworkStep &step : kSteps)
    passes.step(
        step.name, [&] { step.run(network, settings); }, print);
  passes.step(
      "nvdla-schedule", [&] { compiled.schedule = scheduleLayers(network, settings); },
      [&] { return print() + printSchedule(network, compiled.schedule); });
  passes.step(
      "nvdla-allocate", [&] { allocateMemory(network, settings); }, print);
  passes.step("nvdla-emit",
              [&] { compiled.emitted = emitLoadable(network, compiled.schedule, settings); });
  return compiled;
}

} // namespace dlac::nvdla::backend
