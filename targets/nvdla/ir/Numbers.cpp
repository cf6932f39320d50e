#include "targets/nvdla/ir/Numbers.h"

#include "support/Half.h"
#include "targets/nvdla/ir/sdp/IntegerSdp.h"

#include <llvm/Support/Endian.h>

#include <cmath>
#include <numeric>

namespace dlac::nvdla::backend {

namespace endian = llvm::support::endian;

uint16_t saturatedHalf(float value) {
  return floatToHalf(std::clamp(value, -kHalfMax, kHalfMax));
}

void appendHalves(ArrayRef<float> values, Bytes &bytes) {
  const size_t start = bytes.size();
  bytes.resize(start + 2 * values.size());
  floatsToHalves(values.data(), reinterpret_cast<uint16_t *>(bytes.data() + start), values.size());
}

void appendInt8s(ArrayRef<float> values, Bytes &bytes) {
  const auto start = int64_t(bytes.size());
  bytes.resize(bytes.size() + values.size());
  std::transform(values.begin(), values.end(), bytes.begin() + start,
                 [](float value) { return nearestInt8(value); });
}

ImageInput ImageInput::forChannels(int64_t channels, StringRef inputName) const {
  ImageInput image = *this;
  for (auto [option, numbers] : {std::pair("mean", &image.means), {"scale", &image.scales}}) {
    if (numbers->size() != 1 && int64_t(numbers->size()) != channels)
      refuse("--pixel-", option, " has ", numbers->size(), " numbers, but input ",
             quoted(inputName), " has ", channels, " channels");
    numbers->resize(channels, double(numbers->front()));
  }
  return image;
}

void ImageInput::refuseForLackOfImages() const {
  refuse("--input-format: no input is an image of at most ", components, " channels");
}

uint8_t ImageInput::nearestComponent(float real, int64_t channel) const {
  return uint8_t(
      std::lround(std::fmin(std::fmax(real / scales[channel] + means[channel], 0), 255)));
}

float ImageInput::realValue(uint8_t component, int64_t channel) const {
  return float((component - means[channel]) * scales[channel]);
}

Addressing::Addressing(const Network &network, Feature &feature)
    : box_(inLayout(feature.whole())),
      atomLanes_(network.hardware.at(feature.precision).atomLanes()),
      elementBytes_(network.hardware.atomBytes() / atomLanes_),
      pixelBytes_(network.hardware.atomBytes()), lineBytes_(network.lineBytes(*box_.feature)) {
  if (const Box &place = box_.feature->aliasOf)
    startBytes_ = Addressing(network, *place.feature)(place.channels.begin, 0);
  if (feature.pixels) {
    elementBytes_ = feature.pixels->componentBytes;
    pixelBytes_ = feature.pixels->bytes();
  }
}

int64_t Addressing::operator()(int64_t lane, int64_t pixel) const {
  const int64_t surface = (box_.channels.begin + lane) / atomLanes_;
  const int64_t row = box_.rows.begin + pixel / box_.columns.size;
  const int64_t column = box_.columns.begin + pixel % box_.columns.size;
  return startBytes_ + (surface * box_.feature->storedHeight + row) * lineBytes_ +
         column * pixelBytes_ + lane % atomLanes_ * elementBytes_;
}

Bytes packElements(const Network &network, const View &view, ArrayRef<float> elements) {
  const Addressing offsetOf(network, *view.feature);
  const std::optional<ImageInput> &pixels = view.feature->pixels;
  Bytes memory(network.storedBytes(*view.feature));
  const float *next = elements.data();
  forEachElement(view, [&](int64_t lane, int64_t pixel) {
    const float value = *next++;
    uint8_t *place = &memory[offsetOf(lane, pixel)];
    if (view.feature->holdsUnsignedBytes())
      *place = pixels->nearestComponent(value, lane);
    else if (view.feature->precision == Precision::Int8)
      *place = uint8_t(view.feature->quantParams.stored(value));
    else
      endian::write16le(place, saturatedHalf(value));
  });
  return memory;
}

void unpackElements(const Network &network, const View &view, ArrayRef<uint8_t> memory,
                    MutableArrayRef<float> elements) {
  const Addressing offsetOf(network, *view.feature);
  const std::optional<ImageInput> &pixels = view.feature->pixels;
  float *next = elements.data();
  forEachElement(view, [&](int64_t lane, int64_t pixel) {
    const uint8_t *place = &memory[offsetOf(lane, pixel)];
    if (view.feature->holdsUnsignedBytes())
      *next++ = pixels->realValue(*place, lane);
    else if (view.feature->precision == Precision::Int8)
      *next++ = float(view.feature->quantParams.real(int8_t(*place)));
    else
      *next++ = halfToFloat(endian::read16le(place));
  });
}

bool holdsWithAllDigits(double magnitude) {
  return magnitude == 0 || (magnitude >= kHalfLeastNormal && magnitude <= kHalfMax);
}

std::string rangeViolation(const Value *operand, StringRef what, double most) {
  if (!operand || !operand->constant())
    return {};
  const float largest =
      measureWeights(operand->constant()->asFloats().data<float>()).largestMagnitude;
  return largest <= most ? ""
                         : text(what, " of magnitude ", largest, " is past the limit of ", most);
}

SdpSteps scaleInFp16(double factor, const Hardware &hardware) {
  if (hardware.config.hasSdpY)
    return {{.kind = SdpStep::Kind::Mul, .constants = {float(factor)}, .needsFp32 = true}};
  if (factor >= 0x1p-14 && factor <= 0x1p15)
    return {SdpStep::scalar(SdpStep::Kind::Mul, factor)};
  const double power = factor < 1 ? 0x1p-14 : 0x1p15;
  return {SdpStep::scalar(SdpStep::Kind::Mul, factor / power),
          SdpStep::scalar(SdpStep::Kind::Mul, power)};
}

/// Without the factor that all have in common.
static int64_t largestInteger(ArrayRef<float> numbers, double magnitude, double scale) {
  const int64_t largest = std::llround(magnitude / scale);
  int64_t divisor = largest;
  for (const float *number = numbers.begin(); number != numbers.end() && divisor > 1; ++number)
    divisor = std::gcd(divisor, std::llround(*number / scale));
  return divisor > 0 ? largest / divisor : 0;
}

/// The fewest steps up to `magnitude` at which rounding changes no float, or 0.
static int64_t fewestExactSteps(ArrayRef<float> numbers, double magnitude) {
  // A few roundings to f32, at 255 steps.
  constexpr float kSlackSteps = 3e-4F;
  // Adding this and taking it off again rounds to a whole number, without a call.
  constexpr float kRounder = 0x1.8p23F;
  for (int count = 1; count <= UINT8_MAX; ++count)
    if (std::all_of(numbers.begin(), numbers.end(),
                    [perUnit = float(count / magnitude)](float number) {
                      const float steps = number * perUnit;
                      return std::abs(steps + kRounder - kRounder - steps) <= kSlackSteps;
                    }))
      return count;
  return 0;
}

std::optional<IntegerRange> integerRangeOf(ArrayRef<float> numbers, float quantScale) {
  float least = 0, most = 0;
  for (const float number : numbers) {
    least = std::min(least, number);
    most = std::max(most, number);
  }
  const double magnitude = std::max(-least, most);
  if (!std::isnormal(magnitude))
    return std::nullopt;
  const int64_t largest = quantScale > 0 ? largestInteger(numbers, magnitude, quantScale)
                                         : fewestExactSteps(numbers, magnitude);
  if (largest == 0 || largest > UINT8_MAX)
    return std::nullopt;
  const double scale = magnitude / double(largest);
  return IntegerRange{scale, std::lround(least / scale), std::lround(most / scale)};
}

QuantParams quantParamsOfConstant(const Feature &constant) {
  const ArrayRef<float> numbers = constant.contents.data<float>();
  const std::optional<IntegerRange> integers = integerRangeOf(numbers, constant.quantScale);
  if (integers && integers->magnitude() <= INT8_MAX)
    return {integers->scale, 0, QuantParams::Source::Range};
  float magnitude = 0;
  for (const float number : numbers)
    if (std::abs(number) < kHalfMax)
      magnitude = std::max(magnitude, std::abs(number));
  return QuantParams::symmetric(magnitude);
}

QuantParams quantParamsOf(const Quantization &quantization) {
  const int32_t shift = quantization.storage == ElementType::I8 ? 0 : INT8_MIN;
  return {quantization.scale, quantization.zeroPoint + shift, QuantParams::Source::Range};
}

} // namespace dlac::nvdla::backend
