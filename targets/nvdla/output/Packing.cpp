#include "targets/nvdla/output/Packing.h"

namespace dlac::nvdla::backend {

Bytes packPort(const Network &network, const NamedView &port, ArrayRef<float> elements) {
  if (!port.scale)
    return packElements(network, port.view, elements);
  std::vector<float> stored;
  for (const float real : elements)
    stored.push_back(float(port.scale.stored(int64_t(stored.size()), real)));
  return packElements(network, port.view, stored);
}

void unpackPort(const Network &network, const NamedView &port, ArrayRef<uint8_t> memory,
                MutableArrayRef<float> elements) {
  unpackElements(network, port.view, memory, elements);
  for (size_t i = 0; port.scale && i < elements.size(); ++i)
    elements[i] = float(port.scale.real(int64_t(i), elements[i]));
}

PortScale scaleOfBuffer(const NamedView &port) {
  const Feature &feature = *port.view.feature;
  const int64_t pixels = feature.height * feature.width;
  PortScale buffer;
  buffer.scales.resize(feature.channels * pixels);
  buffer.offsets.resize(buffer.scales.size());
  int64_t element = 0;
  forEachElement(port.view, [&](int64_t lane, int64_t pixel) {
    buffer.scales[lane * pixels + pixel] =
        feature.quantParams.scale * port.scale.scales[port.scale.indexOf(element)];
    buffer.offsets[lane * pixels + pixel] = port.scale.real(element++, feature.quantParams.real(0));
  });
  return buffer.shortened();
}

Annotations::ModelPort modelPortOf(const NamedView &port) {
  const Feature &feature = *port.view.feature;
  // A port's pixels are in their own order, around one factor of channels at most.
  int64_t outer = 1;
  for (const Factor &factor : port.view.factors) {
    if (factor.isChannel)
      break;
    outer *= factor.size;
  }
  const Ints sizes = port.type.sizes();
  return {text(port.type.element),
          {sizes.begin(), sizes.end()},
          outer,
          feature.channels,
          feature.quantParams.source == QuantParams::Source::Model,
          feature.holdsUsersPixels()};
}

} // namespace dlac::nvdla::backend
