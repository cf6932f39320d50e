// A convolution whose last atom has only a few kernels leaves most multipliers idle for it, and so
// does a fully connected layer that reads it. Those kernels are therefore repeated, each copy
// shifted to another block of the output's columns, so that an atom holds several pixels. The fully
// connected layer reads all atoms as one pixel, and its weights follow them.
#include "targets/nvdla/passes/LayerPairs.h"
#include "targets/nvdla/passes/NetworkPasses.h"
#include "targets/nvdla/schedule/ConvPlanner.h"
#include "targets/nvdla/schedule/Cost.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

struct Tail {
  Span kernels;
  /// The blocks of columns that it computes at once, and the output columns of each.
  int64_t copies = 1, width = 0;
};

bool isFullyConnected(const Layer &layer) {
  const auto *conv = layer.as<Convolution>();
  const auto coversAll = [](const WindowAxis &axis, int64_t size) {
    return axis.outputs == 1 && axis.kernel == size && axis.dilation == 1 && axis.pad == 0;
  };
  return conv && layer.reads().size() == 1 &&
         coversAll(conv->window2d.rows, layer.input.rows.size) &&
         coversAll(conv->window2d.columns, layer.input.columns.size);
}

std::optional<Tail> tailOf(const Layer &layer, int64_t atomLanes) {
  const auto *conv = layer.as<Convolution>();
  const int64_t kernels = layer.output.channels.size, left = kernels % atomLanes;
  if (!conv || conv->plan.mode != ConvPlan::Mode::Direct || conv->window2d.columns.dilation > 1 ||
      layer.reads().size() > 1 || layer.output.feature->aliasOf || kernels < atomLanes || left == 0)
    return std::nullopt;
  if (layer.pooling) {
    const ReceptiveField pooled =
        layer.pooling->window2d.columns.receptiveField(conv->window2d.columns.outputs);
    if (pooled.paddedSize() != pooled.input.size)
      return std::nullopt;
  }
  const int64_t width = layer.output.columns.size, copies = largestDivisor(width, atomLanes / left);
  return copies > 1 ? std::optional(Tail{{kernels - left, left}, copies, width / copies})
                    : std::nullopt;
}

/// The layer with only these of its kernels, repeated so many times.
Layer withKernels(Layer layer, Span kernels, int64_t copies) {
  const auto pick = [&](auto &items) {
    const auto all = std::exchange(items, {});
    for (int64_t i = 0; i < copies * kernels.size; ++i)
      items.push_back(all[kernels.begin + i % kernels.size]);
  };
  Filter &filter = layer.as<Convolution>()->filter;
  pick(filter.kernels);
  for (std::vector<float> *numbers : {&filter.scales, &filter.quantScales})
    if (!numbers->empty())
      pick(*numbers);
  for (SdpStep &step : layer.steps)
    if (step.constants.size() > 1)
      pick(step.constants);
  return layer;
}

Layer tailLayer(const Layer &producer, const Tail &tail) {
  Layer layer = withKernels(producer, tail.kernels, tail.copies);
  Convolution &conv = *layer.as<Convolution>();
  WindowAxis &columns = conv.window2d.columns;
  const WindowAxis pool = layer.pooling ? layer.pooling->window2d.columns : WindowAxis();
  if (layer.pooling)
    layer.pooling->window2d.columns.outputs = tail.width;
  columns.outputs = pool.inputsFor(tail.width);
  const int64_t shift = tail.width * pool.stride * columns.stride, rows = conv.window2d.rows.kernel;
  const int64_t narrow = std::exchange(columns.kernel, columns.kernel + (tail.copies - 1) * shift);

  // The values of a copy are [kernel][tap][lane].
  Filter &filter = conv.filter = conv.filter.copyOf({0, conv.filter.kernelCount()});
  const auto lanes = int64_t(filter.lanes.size()), size = rows * columns.kernel * lanes;
  Tensor wide(ElementType::F32, {filter.kernelCount() * size});
  for (int64_t k = 0; k < filter.kernelCount(); ++k) {
    const float *from =
        &filter.values.data<float>()[std::exchange(filter.kernels[k].offset, k * size)];
    float *to = &wide.mutableData<float>()[k * size + k / tail.kernels.size * shift * lanes];
    for (int64_t row = 0; row < rows; ++row)
      std::copy_n(from + row * narrow * lanes, narrow * lanes, to + row * columns.kernel * lanes);
  }
  filter.values = std::move(wide);
  filter.taps.clear();
  for (int64_t offset = 0; offset < size; offset += lanes)
    filter.taps.push_back(offset);
  return layer;
}

/// The fully connected layer with a lane for each element, in the order of memory.
Layer flattened(Layer layer, const Tail &tail, int64_t atomLanes) {
  Convolution &conv = *layer.as<Convolution>();
  Filter &filter = conv.filter;
  const auto lanes = std::exchange(filter.lanes, {});
  const auto taps = std::exchange(filter.taps, {0});
  const auto add = [&](int64_t lane, int64_t tap) {
    filter.lanes.push_back(lane < int64_t(lanes.size()) && taps[tap] != Filter::kZeroTap
                               ? Filter::Line{lanes[lane].offset + taps[tap], lanes[lane].group}
                               : Filter::Line());
  };
  for (int64_t first = 0; first < tail.kernels.begin; first += atomLanes)
    for (int64_t i = 0; i < int64_t(taps.size()) * atomLanes; ++i)
      add(first + i % atomLanes, i / atomLanes);
  for (int64_t pixel = 0; pixel < layer.input.rows.size * tail.width; ++pixel) {
    for (int64_t i = 0; i < tail.copies * tail.kernels.size; ++i)
      add(tail.kernels.begin + i % tail.kernels.size,
          (pixel / tail.width * tail.copies + i / tail.kernels.size) * tail.width +
              pixel % tail.width);
    filter.lanes.resize(roundUp(int64_t(filter.lanes.size()), atomLanes));
  }
  conv.window2d = {};
  return layer;
}

/// The layers that replace both, if they are faster. Else the network is as it was.
std::vector<Layer> packed(Network &network, const Layer &producer, const Layer &reader,
                          const Tail &tail, const Settings &settings) {
  const int64_t atomLanes = hardwareOf(reader, network.hardware).atomLanes();
  const Feature &old = *reader.input.feature;
  const size_t featureCount = network.features.size();
  const auto add = [&](int64_t channels, int64_t height, int64_t width) {
    Feature &feature = network.addFeature(channels, height, width);
    feature.precision = old.precision;
    feature.quantParams = old.quantParams;
    feature.needsDenseRows = true;
    return feature.whole();
  };
  std::vector<Layer> layers{withKernels(producer, {0, tail.kernels.begin}, 1),
                            tailLayer(producer, tail), flattened(reader, tail, atomLanes)};
  layers[0].output = add(tail.kernels.begin, old.height, old.width);
  layers[1].output = add(tail.copies * tail.kernels.size, old.height, tail.width);
  const Box flat = layers[2].input =
      add(int64_t(layers[2].as<Convolution>()->filter.lanes.size()), 1, 1);

  int64_t gain = producer.as<Convolution>()->plan.cycles + reader.as<Convolution>()->plan.cycles -
                 CostModel::burden(1);
  for (Layer &layer : layers) {
    const std::optional<ConvPlan> plan = planConvolution(layer, settings);
    gain -= plan ? plan->cycles : gain;
    if (gain <= 0) {
      network.features.resize(featureCount);
      return {};
    }
    layer.as<Convolution>()->plan = *plan;
  }
  Span channels;
  for (const Box part : {layers[0].output, layers[1].output}) {
    channels = {channels.end(), roundUp(part.channels.size, atomLanes) * part.pixels()};
    part.feature->aliasOf =
        flat.channelSlice(part.pixels() > 1 ? channels : Span{channels.begin, part.channels.size});
    layers.insert(layers.end() - 1, {producer.name, part, part.feature->aliasOf, InPlace{}});
  }
  return layers;
}

} // namespace

void packTails(Network &network, const Settings &settings) {
  if (!settings.uses(Optimization::PackTail))
    return;
  const auto input = [](const Layer &reader) {
    return isFullyConnected(reader) ? reader.input : Box();
  };
  rewriteLayerPairs(network, input, [&](Layer &producer, Layer &reader) {
    const auto tail = tailOf(producer, hardwareOf(reader, network.hardware).atomLanes());
    return tail ? packed(network, producer, reader, *tail, settings) : std::vector<Layer>();
  });
}

} // namespace dlac::nvdla::backend
