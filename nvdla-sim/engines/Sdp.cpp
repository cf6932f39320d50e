#include "nvdla-sim/engines/Sdp.h"

#include "nvdla-sim/math/Float.h"
#include "nvdla-sim/math/Integer.h"
#include "nvdla-sim/math/LookupTable.h"

#include <cmath>

namespace dlac::nvdla::sim {

Sdp::Sdp(const SdpJob &job, const EngineContext &context)
    : job_(job), context_(context), result_(job.result.packedBytes()) {
  const bool isInteger = job.sourcePrecision != Precision::Fp16;
  for (size_t index = 0; index < job.stages.size(); ++index) {
    const SdpStageJob &stage = job.stages[index];
    auto addIf = [&](bool isOn, Unit::Kind kind) {
      if (isOn)
        units_.push_back({kind, index});
    };
    addIf(!stage.isY && stage.usesAlu(), Unit::Kind::Alu);
    // An integer X stage shifts and saturates even with its multiplier off.
    addIf(stage.usesMultiplier() || (isInteger && !stage.isY), Unit::Kind::Multiplier);
    addIf(stage.isY && stage.usesAlu(), Unit::Kind::Alu);
    addIf(!stage.isY && stage.act == Activation::Relu, Unit::Kind::Relu);
    addIf(stage.isY && stage.act == Activation::Lut, Unit::Kind::Lut);
    operands_.push_back(stage.operands ? context.memory.read(*stage.operands) : CubeData());
  }
}

void Sdp::runFromMemory() {
  constexpr int64_t tilePixels = 64, cyclesPerElement = 4;
  const CubeData source = context_.memory.read(*job_.source);
  const int64_t pixelCount = job_.result.pixelCount();
  const int workers = context_.workersFor(pixelCount * job_.result.channels * cyclesPerElement);
  std::vector<SdpTile> tiles(workers, SdpTile(*this));
  forEachInParallel(workers, ceilDiv(pixelCount, tilePixels), [&](int worker, int64_t block) {
    SmallVector<Pixel, tilePixels> pixels;
    for (int64_t i = block * tilePixels; i < std::min(pixelCount, (block + 1) * tilePixels); ++i)
      pixels.push_back(job_.result.pixelAt(i));
    for (int32_t panel = 0; panel < panelCount(); ++panel) {
      tiles[worker].select(pixels, panel);
      tiles[worker].process(source);
    }
  });
}

void SdpTile::select(ArrayRef<Pixel> pixels, int32_t panel) {
  pixels_ = pixels;
  firstChannel_ = panel * tileChannels;
  elements_.resize(size());
  floatOperands_.resize(sdp_.units_.size());
  integerOperands_.resize(sdp_.units_.size());
  for (size_t unit = 0; unit < sdp_.units_.size(); ++unit)
    if (sdp_.units_[unit].kind <= Sdp::Unit::Kind::Multiplier)
      fetchOperands(unit);
}

/// Fills `elements_` with one component of a cube's elements.
void SdpTile::fetch(const CubeData &cube, int components, int component) {
  const int32_t piece = std::min(cube.atomChannels, tileChannels);
  const int componentBytes = bytesOf(cube.precision);
  const int32_t channels = std::min(tileChannels, cube.paddedChannels() - firstChannel_);
  if (channels < tileChannels)
    std::fill(elements_.begin(), elements_.end(), 0);
  for (int32_t channel = 0; channel < channels; channel += piece) {
    const uint8_t *surface =
        cube.data() + cube.offsetOfChannel(firstChannel_ + channel) + component * componentBytes;
    for (size_t i = 0; i < pixels_.size(); ++i) {
      const uint8_t *from = surface + cube.offsetOf(pixels_[i]);
      uint16_t *to = &elements_[i * tileChannels + channel];
      if (components == 1)
        loadElements(from, cube.precision, piece, to);
      for (int32_t lane = 0; components > 1 && lane < piece; ++lane)
        to[lane] = loadElement(from + lane * cube.elementBytes, cube.precision);
    }
  }
}

void SdpTile::fetchOperands(size_t index) {
  const Sdp::Unit &unit = sdp_.units_[index];
  const SdpStageJob &stage = job_.stages[unit.stage];
  const bool isAlu = unit.kind == Sdp::Unit::Kind::Alu;
  const bool isInMemory = isAlu ? stage.aluIsInMemory : stage.multiplierIsInMemory;
  const bool isPair = stage.aluIsInMemory && stage.multiplierIsInMemory;
  const bool isFloat = job_.sourcePrecision == Precision::Fp16;
  std::vector<float> &floats = floatOperands_[index];
  std::vector<int32_t> &integers = integerOperands_[index];
  if (!isAlu && !stage.usesMultiplier())
    return integers.resize(size(), 1);

  auto integerOperand = [&](int32_t value) -> int32_t {
    const Converter &converter = isAlu ? stage.aluCvt : stage.mulCvt;
    if (stage.isY)
      return isInMemory && converter.enable ? convert(value, converter, 32) : value;
    return isAlu ? shiftAndSaturate(int16_t(value), -stage.shiftValue, 32) : int16_t(value);
  };
  if (!isInMemory) {
    const int32_t bits = isAlu ? stage.aluOperand : stage.mulOperand;
    if (!isFloat)
      return integers.resize(size(), integerOperand(bits));
    const float wide = floatOf(bits);
    return floats.resize(size(), stage.isY
                                     ? firstNanOr(wide, wide, intoRange(wide, FLT_MIN, FLT_MAX))
                                     : fromHalf(uint16_t(bits), FLT_MAX));
  }

  fetch(sdp_.operands_[unit.stage], isPair ? 2 : 1, isPair && !isAlu);
  if (isFloat) {
    floats.resize(size());
    return kernels_.fromHalves(elements_.data(), FLT_MAX, size(), floats.data());
  }
  integers.resize(size());
  const size_t distinct = stage.mode == OperandMode::PerChannel ? tileChannels : size();
  for (size_t i = 0; i < distinct; ++i)
    integers[i] = integerOperand(int16_t(elements_[i]));
  for (size_t i = distinct; i < size(); i += tileChannels)
    std::copy_n(integers.data(), tileChannels, &integers[i]);
}

FloatOp SdpTile::floatOp(const Sdp::Unit &unit) const {
  const SdpStageJob &stage = job_.stages[unit.stage];
  if (unit.kind == Sdp::Unit::Kind::Relu)
    return FloatOp::Relu;
  if (unit.kind == Sdp::Unit::Kind::Multiplier)
    return stage.hasPrelu ? FloatOp::Prelu : FloatOp::Multiply;
  if (stage.aluType == AluOp::Max)
    return FloatOp::Maximum;
  return stage.aluType == AluOp::Min ? FloatOp::Minimum : FloatOp::Add;
}

void SdpTile::applyFloatUnit(size_t index, float *values, size_t first, size_t count) const {
  const Sdp::Unit &unit = sdp_.units_[index];
  if (unit.kind == Sdp::Unit::Kind::Lut) {
    for (size_t i = 0; i < count; ++i)
      values[i] = lookUpInSdp(*job_.lut, values[i]);
    return;
  }
  const bool hasOperands = unit.kind != Sdp::Unit::Kind::Relu;
  kernels_.apply(floatOp(unit), values, hasOperands ? &floatOperands_[index][first] : values, count,
                 values);
}

void SdpTile::applyIntegerUnit(size_t index, int64_t *values) const {
  const Sdp::Unit &unit = sdp_.units_[index];
  const SdpStageJob &stage = job_.stages[unit.stage];
  const int32_t *operands = integerOperands_[index].data();
  const int shift = stage.truncate;
  auto each = [values, count = size()](auto function) {
    for (size_t i = 0; i < count; ++i)
      values[i] = function(values[i], i);
  };
  switch (unit.kind) {
  case Sdp::Unit::Kind::Relu:
    return each([](int64_t x, size_t) { return std::max<int64_t>(x, 0); });
  case Sdp::Unit::Kind::Lut:
    return each([&](int64_t x, size_t) { return lookUpInSdp(*job_.lut, int32_t(x)); });
  case Sdp::Unit::Kind::Multiplier:
    // What skips the multiplier also skips its saturation.
    if (stage.hasPrelu && stage.usesMultiplier())
      return each([&](int64_t x, size_t i) {
        return x < 0 ? shiftAndSaturate(x * operands[i], shift, 32) : int32_t(x);
      });
    return kernels_.scaleIntegers(values, 0, operands, size(), shift, 32);
  case Sdp::Unit::Kind::Alu:
    if (stage.aluType == AluOp::Max)
      return each([&](int64_t x, size_t i) { return std::max<int64_t>(x, operands[i]); });
    if (stage.aluType == AluOp::Min)
      return each([&](int64_t x, size_t i) { return std::min<int64_t>(x, operands[i]); });
    return each([&, bits = stage.isY ? 32 : 33](int64_t x, size_t i) {
      return saturate(x + operands[i], bits);
    });
  }
}

void SdpTile::narrow(const float *values, size_t count, uint16_t *elements) const {
  kernels_.toHalves(values, count, elements);
  for (size_t i = 0; job_.result.precision != Precision::Fp16 && i < count; ++i) {
    const float half = halfToFloat(elements[i]);
    elements[i] =
        isNan(half) ? INT16_MIN : saturate(std::lround(std::clamp(half, -1e5F, 1e5F)), 16);
  }
}

void SdpTile::process(const CubeData &source) {
  fetch(source, 1, 0);
  if (job_.sourcePrecision == Precision::Fp16) {
    floats_.resize(size());
    kernels_.fromHalves(elements_.data(), FLT_MAX, size(), floats_.data());
    return process(floats_.data());
  }
  integers_.resize(size());
  for (size_t i = 0; i < size(); ++i)
    integers_[i] = int16_t(elements_[i]);
  process(integers_.data());
}

void SdpTile::process(int32_t *values) {
  wideIntegers_.assign(values, values + size());
  for (size_t unit = 0; unit < sdp_.units_.size(); ++unit)
    applyIntegerUnit(unit, wideIntegers_.data());
  const Converter converter = job_.outCvt;
  const bool givesHalves = job_.result.precision == Precision::Fp16;
  const int bits = givesHalves ? 17 : 8 * job_.result.elementBytes;
  outputScales_.resize(size(), converter.scale);
  kernels_.scaleIntegers(wideIntegers_.data(), converter.offset, outputScales_.data(), size(),
                         converter.truncate, bits);
  std::transform(wideIntegers_.begin(), wideIntegers_.end(), elements_.begin(), [=](int64_t value) {
    return givesHalves ? toHalf(float(value)) : uint16_t(value);
  });
  storeResults();
}

void SdpTile::process(float *values) {
  for (size_t unit = 0; unit < sdp_.units_.size(); ++unit)
    applyFloatUnit(unit, values, 0, size());
  narrow(values, size(), elements_.data());
  storeResults();
}

/// Computes the results at both ends of some intervals, and marks those as open that may hold
/// another. Every unit is monotonic between two inputs, or says that it is not.
void SdpTile::settle(float *least, float *most, size_t first, size_t count) {
  uint8_t *__restrict isOpen = &isOpen_[first];
  for (size_t i = 0; i < count; ++i)
    isOpen[i] = isNan(least[i]);
  for (size_t index = 0; index < sdp_.units_.size(); ++index) {
    const Sdp::Unit &unit = sdp_.units_[index];
    if (unit.kind == Sdp::Unit::Kind::Lut) {
      for (size_t i = 0; i < count; ++i)
        if (const auto bounds = boundLookUpInSdp(*job_.lut, least[i], most[i]))
          std::tie(least[i], most[i]) = *bounds;
        else
          isOpen[i] = true;
      continue;
    }
    if (floatOp(unit) == FloatOp::Prelu)
      for (size_t i = 0; i < count; ++i)
        isOpen[i] |= isNegative(least[i]) != isNegative(most[i]);
    applyFloatUnit(index, least, first, count);
    applyFloatUnit(index, most, first, count);
  }
  uint16_t *results = &elements_[first], *otherResults = &otherElements_[first];
  narrow(least, count, results);
  narrow(most, count, otherResults);
  for (size_t i = 0; i < count; ++i)
    isOpen[i] |= results[i] != otherResults[i];
}

void SdpTile::process(float *least, float *most,
                      llvm::function_ref<std::pair<float, float>(size_t index)> narrower,
                      llvm::function_ref<float(size_t index)> exact) {
  isOpen_.resize(size());
  otherElements_.resize(size());
  settle(least, most, 0, size());
  for (size_t i = 0, count = size(); i < count; ++i) {
    if (isOpen_[i]) {
      std::tie(least[i], most[i]) = narrower(i);
      settle(least + i, most + i, i, 1);
    }
    if (isOpen_[i]) {
      float value = exact(i);
      for (size_t unit = 0; unit < sdp_.units_.size(); ++unit)
        applyFloatUnit(unit, &value, i, 1);
      narrow(&value, 1, &elements_[i]);
    }
  }
  storeResults();
}

void SdpTile::storeResults() {
  const CubeLayout &layout = job_.result;
  const int32_t piece = std::min(layout.atomChannels, tileChannels);
  const int32_t channels = std::min(tileChannels, layout.paddedChannels() - firstChannel_);
  for (int32_t channel = 0; channel < channels; channel += piece) {
    uint8_t *surface = sdp_.result_.data() + layout.offsetOfChannel(firstChannel_ + channel);
    for (size_t i = 0; i < pixels_.size(); ++i)
      storeElements(surface + layout.offsetOf(pixels_[i]), layout.precision, piece,
                    &elements_[i * tileChannels + channel]);
  }
}

} // namespace dlac::nvdla::sim
