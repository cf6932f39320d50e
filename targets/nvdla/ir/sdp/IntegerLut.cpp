// Lookup tables on integers. A function of an int8 value gets an entry for each of its 256 inputs.
#include "targets/nvdla/ir/sdp/IntegerSdp.h"
#include "targets/nvdla/ir/sdp/Sampling.h"

namespace dlac::nvdla::backend {
namespace {

constexpr int kSmallBits = 6, kLargeBits = 8;

Table tableOf(double start, int exponent, int intervalBits, const RealFunction &entry) {
  Table table{.start = start, .exponent = exponent};
  for (size_t i = 0; i <= size_t(1) << intervalBits; ++i)
    table.entries.push_back(std::round(entry(table.knot(i))));
  return table;
}

std::shared_ptr<const LutFunction> withTables(const LutFunction &lutFunction, Table small,
                                              Table large) {
  return std::make_shared<LutFunction>(
      LutFunction{lutFunction.name,
                  lutFunction.function,
                  {.small = std::move(small), .large = std::move(large), .holdsIntegers = true}});
}

std::shared_ptr<const LutFunction> entryForEachInput(const LutFunction &lutFunction,
                                                     const QuantParams &input,
                                                     const QuantParams &output) {
  std::vector<double> points;
  for (int stored = INT8_MIN; stored <= INT8_MAX + 1; ++stored)
    points.push_back(input.real(stored));
  const std::vector<double> results = sampleAt(lutFunction, points);
  const auto entry = [&](double stored) {
    return output.stored(results[size_t(stored - INT8_MIN)]);
  };
  return withTables(lutFunction, tableOf(INT8_MIN, 0, kSmallBits, entry),
                    tableOf(INT8_MIN, 0, kLargeBits, entry));
}

/// The large table spans every sum of squares that the window can give. The small one refines its
/// start, where the function bends most, over as much of it as does the most good.
void tabulateResponse(ResponseNorm &norm, const QuantParams &input, const QuantParams &output) {
  const RealFunction &factor = norm.lutFunction->function;
  const double unit = factor(0) / INT16_MAX, mostSteps = input.magnitude() / input.scale;
  const auto entry = [&](double squares) {
    return factor(squares * input.scale * input.scale) / unit;
  };
  const auto sag = [&](double start, int exponent) {
    const double width = std::ldexp(1, exponent);
    return (entry(start) + entry(start + width)) / 2 / entry(start + width / 2) - 1;
  };
  const int large = std::ilogb(double(norm.window) * mostSteps * mostSteps) + 1 - kLargeBits;
  int small = 0;
  while (small < large && sag(0, small + 1) < sag(std::ldexp(1, small + kSmallBits), large))
    ++small;

  const double ratio = unit * input.scale / output.scale;
  // The output converter's offset has 25 bits in int8.
  const double offset = std::clamp(-output.zeroPoint / ratio, -0x1p24, 0x1p24 - 1);
  if (std::abs(offset * ratio + output.zeroPoint) > 0.5)
    refuse("its result's range is too wide beside its input's for the CDP");
  norm.input.offset = input.zeroPoint;
  norm.output = converterFor(ratio);
  norm.output.offset = int32_t(std::lround(offset));
  norm.lutFunction = withTables(*norm.lutFunction, tableOf(0, small, kSmallBits, entry),
                                tableOf(0, large, kLargeBits, entry));
}

} // namespace

void tabulate(Layer &layer, const Hardware &hardware) {
  const QuantParams &input = layer.input.feature->quantParams,
                    &output = layer.output.feature->quantParams;
  if (auto *norm = layer.as<ResponseNorm>())
    return withContext(layer.name, [&] { tabulateResponse(*norm, input, output); });
  std::shared_ptr<const LutFunction> &lutFunction = layer.steps.front().lutFunction;
  lutFunction = entryForEachInput(*lutFunction, input, output);
  // Every configuration's CDP is at least as fast as the SDP's Y stage.
  if (hardware.config.hasCdp) {
    layer.head = ResponseNorm{ResponseNorm::kNoWindow, lutFunction};
    layer.steps.clear();
  }
}

} // namespace dlac::nvdla::backend
