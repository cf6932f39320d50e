// Steps that remove layers: dead ones, element-wise ones that the SDP can do on the way, and
// copies.
#include "targets/nvdla/ir/sdp/IntegerSdp.h"
#include "targets/nvdla/ir/sdp/Stages.h"
#include "targets/nvdla/passes/NetworkPasses.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

bool fitOnePass(const Layer &producer, const Layer &layer, const SdpSteps &steps,
                const Hardware &hardware) {
  if (!layer.isInt8())
    return assignStages(steps, hardware).has_value();
  Layer fused{.input = producer.input, .output = layer.output, .steps = steps};
  if (const auto *conv = producer.as<Convolution>())
    fused.head = Convolution{{.lanes = conv->filter.lanes, .taps = conv->filter.taps}};
  return producer.output.feature->quantParams.source != QuantParams::Source::Model &&
         isWorthOnePass(fused, hardware);
}

/// Two factors that keep their digits become one, since only one stage can take them.
SdpSteps followedBy(SdpSteps steps, ArrayRef<SdpStep> later) {
  if (!steps.empty() && steps.back().needsFp32 && later.front().needsFp32) {
    steps.back().constants.front() *= later.front().constants.front();
    later = later.drop_front();
  }
  llvm::append_range(steps, later);
  return steps;
}

/// Takes over the layer that computes this one's input, if the SDP has room for the steps of both.
bool absorbProducer(Network &network, const Uses &uses, Layer &layer) {
  const std::optional<size_t> writer = uses.exclusiveWriter(network, layer.input);
  if (!writer)
    return false;
  Layer &producer = network.layers[*writer];
  SdpSteps steps = followedBy(producer.steps, layer.steps);
  if ((!producer.as<Stream>() && !producer.as<Convolution>()) || producer.pooling ||
      !fitOnePass(producer, layer, steps, network.hardware))
    return false;
  Layer fused = std::exchange(producer, {});
  fused.steps = std::move(steps);
  fused.output = layer.output;
  layer = std::move(fused);
  return true;
}

bool canLiveIn(const Box &from, const Box &to) {
  const Feature &feature = *from.feature;
  if (feature.role != Role::Scratch || feature.aliasOf || !from.isWhole())
    return false;
  // Among other pixels, a single one would no longer have its atoms together.
  return to.coversAllPixels() ||
         (from.pixels() > 1 && (!feature.needsDenseRows || feature.width == to.feature->width));
}

/// Whether it leaves every atom where it is.
bool onlyReshapes(const Layer &layer, const Hardware &hardware) {
  const auto *moves = layer.as<Rearrangement>();
  const Box &from = layer.input, &to = layer.output;
  return moves && moves->firstPixel == 0 &&
         (from.rows.size != to.rows.size || from.columns.size != to.columns.size) &&
         hardware.featureBytes(from.channels.size, from.pixels()) ==
             hardware.featureBytes(to.channels.size, to.pixels()) &&
         llvm::all_of(moves->loops, [&](const Rearrangement::Loop &loop) {
           return loop.count == 1 || loop.from.surfaces * from.pixels() + loop.from.pixels ==
                                         loop.to.surfaces * to.pixels() + loop.to.pixels;
         });
}

} // namespace

void removeDeadLayers(Network &network, const Settings &) {
  std::vector<bool> needed(network.features.size());
  for (Layer &layer : llvm::reverse(network.layers)) {
    const Feature &output = *layer.output.feature;
    if (!needed[output.id] && output.role != Role::Output) {
      layer = {};
      continue;
    }
    for (const Box &box : layer.reads())
      needed[box.feature->id] = true;
  }
  network.dropEmptiedLayers();
}

void fuseSteps(Network &network, const Settings &settings) {
  if (!settings.uses(Optimization::FuseSteps))
    return;
  const Uses uses(network);
  for (Layer &layer : network.layers) {
    if (!layer.as<Stream>() || layer.steps.empty() || absorbProducer(network, uses, layer))
      continue;
    SdpStep &first = layer.steps.front();
    if (first.isPerElement() && first.kind != SdpStep::Kind::PRelu) {
      std::swap(layer.input, first.tensor);
      if (!absorbProducer(network, uses, layer) && layer.isInt8())
        std::swap(layer.input, first.tensor);
    }
  }
  network.dropEmptiedLayers();
}

void placeInPlace(Network &network, const Settings &settings) {
  for (Layer &layer : network.layers) {
    const bool wanted =
        settings.uses(Optimization::InPlace) || layer.output.feature->role == Role::Output;
    if (!wanted || !layer.isCopy() || !canLiveIn(layer.input, layer.output))
      continue;
    layer.input.feature->aliasOf = layer.output;
    layer.output.feature->needsDenseRows |= layer.input.feature->needsDenseRows;
    layer.head = InPlace{};
  }
  // Only now is it known which outputs lie among other pixels.
  for (Layer &layer : network.layers)
    if (settings.uses(Optimization::InPlace) &&
        onlyReshapes(layer, hardwareOf(layer, network.hardware)) &&
        inLayout(layer.output).coversAllPixels() && canLiveIn(layer.input, layer.output)) {
      layer.input.feature->aliasOf = layer.output;
      layer.head = InPlace{};
    }
}

} // namespace dlac::nvdla::backend
