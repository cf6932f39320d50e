#include "targets/nvdla/runtime/fallback/PixelInputs.h"

#include "passes/IoLayout.h"
#include "passes/Match.h"
#include "targets/nvdla/ir/Numbers.h"
#include "targets/nvdla/runtime/Trace.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

constexpr int64_t kComponentAxis = 3;

Ints toChannelsLast(int64_t channelAxis) {
  return channelAxis == kComponentAxis ? Ints{0, 1, 2, 3} : Ints{0, 2, 3, 1};
}

TensorType pixelsType(const ImageInput &format, Shape channelsLast) {
  channelsLast.back() = format.components;
  return {format.componentBytes == 1 ? ElementType::U8 : ElementType::F16, channelsLast};
}

Value *realValuesOf(Value *pixels, const ImageInput &format, Builder &host) {
  const auto channels = int64_t(format.means.size());
  const auto constant = [&](ArrayRef<double> numbers) {
    return host.constant(
        Tensor::ofFloats({channels}, std::vector<float>(numbers.begin(), numbers.end())));
  };
  Value *x = host.cast(host.slice(pixels, kComponentAxis, 0, channels), ElementType::F32);
  if (format.componentBytes > 1)
    return x;
  return host.binary(BinaryFn::Mul, host.binary(BinaryFn::Sub, x, constant(format.means)),
                     constant(format.scales));
}

/// Gives the pixels nearest to f32 numbers, which become what 8-bit pixels stand for.
Tensor roundToPixels(Tensor &channelsLast, const ImageInput &format) {
  Tensor pixels(pixelsType(format, channelsLast.type().shape));
  const size_t channels = format.means.size();
  const MutableArrayRef<float> numbers = channelsLast.mutableData<float>();
  for (size_t i = 0; i < numbers.size(); ++i) {
    const auto channel = int64_t(i % channels);
    const size_t place = i / channels * format.components + channel;
    if (format.componentBytes > 1) {
      pixels.mutableData<uint16_t>()[place] = saturatedHalf(numbers[i]);
    } else {
      const uint8_t component = format.nearestComponent(numbers[i], channel);
      pixels.mutableData<uint8_t>()[place] = component;
      numbers[i] = format.realValue(component, channel);
    }
  }
  return pixels;
}

} // namespace

std::vector<Value *> PixelInputs::add(const Graph &model, const ImageInput &format, Builder &host) {
  std::vector<Value *> values;
  for (const Value *input : model.inputs()) {
    const int64_t channelAxis = input->rank() == 4 && isNhwcInput(*input) ? kComponentAxis : 1;
    if (input->rank() != 4 || input->size(channelAxis) > format.components) {
      values.push_back(host.graph().addInput({}, input->type()));
      continue;
    }
    Image image{values.size(), input->name,
                format.forChannels(input->size(channelAxis), input->name), channelAxis};
    const Ints order = toChannelsLast(channelAxis);
    image.pixels = host.graph().addInput(input->name + " as pixels",
                                         pixelsType(format, permuted(input->shape(), order)));
    Builder converter(host.graph(), {"convert", image.pixels->name});
    Value *real = realValuesOf(image.pixels, image.format, converter);
    image.converted = converter.cast(converter.transpose(real, inverted(order)), input->element());
    values.push_back(images_.emplace_back(std::move(image)).converted);
  }
  if (images_.empty())
    format.refuseForLackOfImages();
  return values;
}

const PixelInputs::Image *PixelInputs::imageOf(const Value *converted) const {
  const auto image = std::ranges::find(images_, converted, &Image::converted);
  return image == images_.end() ? nullptr : &*image;
}

Settings PixelInputs::settingsFor(ArrayRef<Value *> ports, Settings settings) const {
  settings.imageChannelAxes.emplace();
  for (size_t index = 0; index < ports.size(); ++index)
    if (const Image *image = imageOf(ports[index]))
      settings.imageChannelAxes->emplace(index, image->channelAxis);
  return settings;
}

void PixelInputs::connect(const Network &network, MutableArrayRef<Value *> ports) const {
  for (auto [port, value] : llvm::zip(network.inputs, ports))
    if (port.view.feature->holdsUsersPixels())
      value = imageOf(value)->pixels;
}

Tensors PixelInputs::rounded(ArrayRef<Tensor> inputs, const RunOptions &options) const {
  Tensors tensors = inputs.vec();
  for (const Image &image : images_) {
    const Tensor &input = inputs[image.position];
    const Ints order = toChannelsLast(image.channelAxis);
    Tensor numbers = input.asFloats().transposed(order).clone();
    tensors[image.position] = roundToPixels(numbers, image.format);
    if (options.onLayer && image.format.componentBytes == 1 && input.element() == ElementType::F32)
      options.onLayer(
          pixelsAsResult(image.name, numbers.transposed(inverted(order)), image.format));
  }
  return tensors;
}

std::map<size_t, std::string> PixelInputs::notes() const {
  std::map<size_t, std::string> notes;
  for (const auto &[position, name, format, channelAxis, pixels, converted] : images_) {
    std::string &note = notes[position] =
        text("Dense rows of pixels, each of ", format.components == 1 ? "one " : "four ",
             format.componentBytes == 1 ? "unsigned byte" : "fp16 number",
             format.components == 1 ? "." : "s: R, G, B, A.");
    if (const auto channels = int64_t(format.means.size()); channels < format.components)
      note += text(" The model reads the first ", channels, ".");
    if (format.componentBytes == 1)
      note += text("\nIts input is (byte - mean) * scale, with the means ", joined(format.means),
                   "\nand the scales ", joined(format.scales), ".");
  }
  return notes;
}

} // namespace dlac::nvdla::backend
