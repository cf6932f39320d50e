#include "nvdla-sim/timing/Timing.h"
#include "support/Json.h"

#include <llvm/Support/FormatVariadic.h>

namespace dlac::nvdla::sim {

static constexpr int formatVersion = 1;

static int64_t sumOf(const Timing &timing, int64_t LayerTiming::*field) {
  int64_t bytes = 0;
  for (const LayerTiming &layer : timing.layers)
    bytes += layer.*field;
  return bytes;
}

void printTimingTable(const Timing &timing, llvm::raw_ostream &out) {
  static constexpr const char *row = "{0,10} {1,10} {2,11} {3,-8} {4,7}  {5,-13} {6}\n";
  out << llvm::formatv(row, "cycles", "engine", "DRAM bytes", "bound", "MAC use", "engines",
                       "layer");
  for (const LayerTiming &layer : timing.layers) {
    std::vector<StringRef> engines;
    int64_t slowest = 0;
    for (const LayerTiming::EngineTime &engine : layer.engines) {
      engines.emplace_back(name(engine.engine));
      slowest = std::max(slowest, engine.cycles);
    }
    out << llvm::formatv(row, layer.cycles, slowest, layer.dramBytes, layer.bound,
                         layer.macs ? text(llvm::formatv("{0:P0}", layer.macUse)) : "",
                         joined(engines, "+"), text("task ", layer.task, ", ", layer.name));
  }
  const int64_t sramBytes = sumOf(timing, &LayerTiming::sramBytes);
  out << llvm::formatv("estimate: {0} cycles, {1} DRAM bytes, {2}{3:F3} ms", timing.cycles(),
                       sumOf(timing, &LayerTiming::dramBytes),
                       sramBytes ? text(sramBytes, " SRAM bytes, ") : "",
                       timing.microseconds(timing.cycles()) / 1000)
      << text(" at ", timing.system.clockMegahertz, " MHz and ",
              timing.system.dramGigabytesPerSecond, " GB/s, with a memory latency of ",
              timing.system.memoryLatencyCycles, " cycles\n");
  if (timing.cpuOperations == 0)
    return;
  out << text("not included: ", timing.cpuOperations, " on the CPU, over ", timing.cpuElements,
              " elements");
  if (timing.cpuWaitMilliseconds)
    out << text(", and up to ", timing.cpuWaitMilliseconds, " ms in which NVIDIA's runtime sleeps");
  out << '\n';
}

static void printLayer(const LayerTiming &layer, llvm::json::OStream &json) {
  json.attribute("task", int64_t(layer.task));
  json.attribute("name", jsonString(layer.name));
  json.attribute("enable_cycle", layer.enableCycle);
  json.attribute("start_cycle", layer.startCycle);
  json.attribute("cycles", layer.cycles);
  json.attributeObject("engine_cycles", [&] {
    for (const LayerTiming::EngineTime &engine : layer.engines)
      json.attribute(name(engine.engine), engine.cycles);
  });
  json.attribute("dram_bytes", layer.dramBytes);
  json.attribute("sram_bytes", layer.sramBytes);
  json.attribute("register_writes", layer.registerWrites);
  json.attribute("bound", layer.bound);
  json.attribute("macs", layer.macs);
  json.attribute("mac_use", layer.macUse);
}

void printTimingJson(const Timing &timing, llvm::raw_ostream &out) {
  llvm::json::OStream json(out, 1);
  json.object([&] {
    json.attribute("version", formatVersion);
    json.attribute("clock_mhz", timing.system.clockMegahertz);
    json.attribute("dram_gb_per_second", timing.system.dramGigabytesPerSecond);
    json.attribute("memory_latency", timing.system.memoryLatencyCycles);
    json.attribute("cycles", timing.cycles());
    json.attribute("dram_bytes", sumOf(timing, &LayerTiming::dramBytes));
    json.attribute("sram_bytes", sumOf(timing, &LayerTiming::sramBytes));
    json.attribute("cpu_operations", timing.cpuOperations);
    json.attribute("cpu_tasks", timing.cpuTasks);
    json.attribute("cpu_elements", timing.cpuElements);
    json.attribute("cpu_wait_ms", timing.cpuWaitMilliseconds);
    json.attributeArray("layers", [&] {
      for (const LayerTiming &layer : timing.layers)
        json.object([&] { printLayer(layer, json); });
    });
  });
  out << '\n';
}

void printTimingTrace(const Timing &timing, llvm::raw_ostream &out) {
  constexpr int dramTrack = engineCount;
  llvm::json::OStream json(out, 1);
  auto event = [&](StringRef phase, StringRef label, int track,
                   llvm::json::OStream::Block details) {
    json.object([&] {
      json.attribute("ph", phase);
      json.attribute("name", jsonString(label));
      json.attribute("pid", 0);
      json.attribute("tid", track);
      details();
    });
  };
  auto span = [&](const LayerTiming &layer, StringRef label, int track, int64_t cycles) {
    event("X", label, track, [&] {
      json.attribute("ts", timing.microseconds(layer.startCycle + layer.cycles - cycles));
      json.attribute("dur", timing.microseconds(cycles));
      json.attributeObject("args", [&] { printLayer(layer, json); });
    });
  };
  json.object([&] {
    json.attributeArray("traceEvents", [&] {
      for (int track = 0; track <= dramTrack; ++track)
        event("M", "thread_name", track, [&] {
          json.attributeObject("args", [&] {
            json.attribute("name", track == dramTrack ? "dram" : name(Engine(track)));
          });
        });
      for (const LayerTiming &layer : timing.layers) {
        for (const LayerTiming::EngineTime &engine : layer.engines)
          span(layer, engine.label, int(engine.engine), engine.cycles);
        span(layer, layer.name, dramTrack, layer.dramCycles);
      }
    });
  });
  out << '\n';
}

} // namespace dlac::nvdla::sim
