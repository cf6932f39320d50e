#include "tests/fuzz/Traces.h"

#include "nvdla-sim/traces/Player.h"

namespace dlac {

void playTrace(StringRef format, StringRef contents) {
  using namespace nvdla::sim;
  const std::pair<StringRef, StringRef> parts = contents.split('\f');
  Trace trace = (format == "cfg" ? parseCfg : parseTxn)(
      "input", parts.first, [&](StringRef) { return parts.second.str(); });
  // More is valid, but would take all of a fuzzer's time. What fails is tried on every
  // configuration.
  for (BusRange &memory : trace.memories)
    memory.sizeBytes = std::min<uint64_t>(memory.sizeBytes, 1 << 16);
  play(trace, {.config = nvdla::loadConfig(trace.usualConfig), .threads = 1},
       {.convSteps = 1 << 12, .multiplications = 1 << 20, .movedBytes = 1 << 19});
}

} // namespace dlac
