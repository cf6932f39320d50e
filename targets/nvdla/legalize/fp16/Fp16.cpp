#include "targets/nvdla/legalize/fp16/Fp16.h"

namespace dlac::nvdla::backend {

void fitIntoFp16(Graph &graph, const Settings &settings, bool hasFallback, PassManager &passes) {
  // Pixels have a scale and an offset of their own.
  const bool mayScaleInputs = !settings.pixels;
  // What centring and block floats would repair, a CPU beside the device does better.
  const Pass steps[] = {
      {"centre-twice", "Takes out what rounding left of a mean", centreTwice},
      {"centre-inputs", "Takes large means off the inputs at their ports",
       [&](Graph &g) { return mayScaleInputs && !hasFallback && centreInputs(g); }},
      {"rescale-tensors", "Scales measured tensors into fp16's range",
       [&](Graph &g) { return rescaleTensors(g, mayScaleInputs, hasFallback); }},
      {"use-block-floats", "Keeps sums of squares and of exponentials within fp16's range",
       [&](Graph &g) { return !hasFallback && useBlockFloats(g); }},
  };
  passes.run(steps, graph);
}

} // namespace dlac::nvdla::backend
