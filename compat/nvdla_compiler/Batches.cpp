#include "compat/nvdla_compiler/Batches.h"

#include "frontend/common/Emitter.h"
#include "ir/ops/Movement.h"
#include "support/Math.h"

namespace dlac {

void separateBatchItems(Graph &graph, int64_t atomChannels) {
  const auto isBatch = [&](const Value *port) {
    return port->rank() > 1 && port->size(0) > 1 && port->size(1) > atomChannels;
  };
  for (const Value *input : graph.inputs())
    if (isBatch(input))
      refuse("input ", quoted(input->name), " is ", input->type(),
             ", but a batch may have at most ", atomChannels, " channels; leave out --batch");
  for (size_t index = 0; index < graph.outputs().size(); ++index) {
    const GraphOutput output = graph.outputs()[index];
    if (!isBatch(output.value))
      continue;
    importer::Emitter e(graph, {"output", output.name});
    PadOp pad{Shape(output.value->rank(), 0), Shape(output.value->rank(), 0)};
    pad.end[1] = roundUp(output.value->size(1), atomChannels) - output.value->size(1);
    // A reshape would leave the elements where they lie.
    const Shape ones(output.value->size(0), 1);
    graph.setOutput(index, e.concat(e.split(e.add(pad, {output.value}), 0, ones), 1));
  }
}

} // namespace dlac
