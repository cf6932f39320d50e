// NVIDIA's firmware rejects a convolution with a 1x1 output unless the atom is that of a
// configuration that its driver knows. Elsewhere such a layer computes a second column, which is
// dropped.
#include "targets/nvdla/passes/NetworkPasses.h"
#include "targets/nvdla/schedule/ConvPlanner.h"

namespace dlac::nvdla::backend {
namespace {

Box addTwoColumnsLike(Network &network, const Box &column) {
  Feature &wide = network.addFeature(column.channels.size, column.rows.size, 2);
  wide.quantParams = column.feature->quantParams;
  return wide.whole();
}

Box columnOf(const Box &box, int64_t column) {
  return box.slice({0, box.channels.size}, {0, box.rows.size}, {column, 1});
}

void addWidened(Network &network, Layer layer) {
  network.currentName = layer.name;
  Window2d &window2d = layer.as<Convolution>()->window2d;
  ReceptiveField columns = window2d.columns.receptiveField(layer.input.columns.size);
  ++columns.padAfter;
  isolateInput(network, layer,
               window2d.rows.receptiveField(layer.input.rows.size / window2d.images), columns);
  window2d.columns.outputs = 2;
  for (SdpStep &step : layer.steps)
    if (step.isPerElement()) {
      const Box operand = std::exchange(step.tensor, addTwoColumnsLike(network, step.tensor));
      for (const int64_t column : {0, 1})
        network.addCopy(layer.name, operand, columnOf(step.tensor, column));
    }
  const Box result = std::exchange(layer.output, addTwoColumnsLike(network, layer.output));
  network.layers.push_back(layer);
  network.addCopy(layer.name, columnOf(layer.output, 0), result);
}

} // namespace

void widenSinglePixels(Network &network, const Settings & /*settings*/) {
  for (Layer &layer : std::exchange(network.layers, {}))
    if (needsSecondColumn(layer, network.hardware))
      addWidened(network, std::move(layer));
    else
      network.layers.push_back(std::move(layer));
}

} // namespace dlac::nvdla::backend
