// NVIDIA's firmware rejects a convolution with a 1x1 output unless the atom is that of a
// configuration that its driver knows. Elsewhere such a layer computes a second column, which is
// dropped.
#include "targets/nvdla/steps/ConvPlanner.h"
#include "targets/nvdla/steps/Steps.h"

namespace dlac::nvdla::backend {
namespace {

Region addTwoColumnsLike(Network &network, const Region &column) {
  Feature &wide = network.addFeature(column.channels.size, column.rows.size, 2);
  wide.grid = column.feature->grid;
  return wide.whole();
}

Region columnOf(const Region &region, int64_t column) {
  return region.part({0, region.channels.size}, {0, region.rows.size}, {column, 1});
}

void addWidened(Network &network, Layer layer) {
  network.currentName = layer.name;
  Sweep &sweep = layer.as<Convolution>()->sweep;
  Reach columns = sweep.columns.reach(layer.input.columns.size);
  ++columns.padAfter;
  isolateInput(network, layer, sweep.rows.reach(layer.input.rows.size / sweep.images), columns);
  sweep.columns.outputs = 2;
  for (Step &step : layer.steps)
    if (step.isPerElement()) {
      const Region operand = std::exchange(step.tensor, addTwoColumnsLike(network, step.tensor));
      for (const int64_t column : {0, 1})
        network.addCopy(layer.name, operand, columnOf(step.tensor, column));
    }
  const Region result = std::exchange(layer.output, addTwoColumnsLike(network, layer.output));
  network.layers.push_back(layer);
  network.addCopy(layer.name, columnOf(layer.output, 0), result);
}

} // namespace

void widenSinglePixels(Network &network, const Settings & /*settings*/) {
  for (Layer &layer : std::exchange(network.layers, {}))
    if (needsSecondColumn(layer, network.machine))
      addWidened(network, std::move(layer));
    else
      network.layers.push_back(std::move(layer));
}

} // namespace dlac::nvdla::backend
