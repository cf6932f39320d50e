#include "targets/nvdla/codegen/Commands.h"

#include <bit>

namespace dlac::nvdla::backend {
namespace {

template <size_t Entries>
void encodeTable(const Table &table, LutTable<Entries> &fields) {
  auto half = [](double value) { return int16_t(saturatedHalf(float(value))); };
  for (size_t i = 0; i < Entries; ++i)
    fields.entries[i] = half(table.entries[i]);
  fields.offset = int8_t(table.exponent);
  fields.start = std::bit_cast<int32_t>(float(table.start));
  fields.end = std::bit_cast<int32_t>(float(table.end()));
  fields.underflowSlope.scale = half(table.slopeBelow);
  fields.overflowSlope.scale = half(table.slopeAbove);
}

template <size_t Entries>
void encodeIntegerTable(const Table &table, LutTable<Entries> &fields) {
  std::ranges::copy(table.entries, fields.entries.begin());
  fields.offset = int8_t(table.exponent);
  fields.start = int64_t(table.start);
  fields.end = int64_t(table.end());
}

} // namespace

Lut encodeLut(const LutFunction &lutFunction) {
  const LutFit &fit = lutFunction.fit;
  Lut lut;
  if (fit.holdsIntegers) {
    encodeIntegerTable(fit.small, lut.le);
    encodeIntegerTable(fit.large, lut.lo);
  } else {
    encodeTable(fit.small, lut.le);
    encodeTable(fit.large, lut.lo);
  }
  lut.method = fit.small.isExponential ? LutMethod::Exponential : LutMethod::Linear;
  lut.hybridPriority = fit.smallIsInner ? LutChoice::Le : LutChoice::Lo;
  lut.underflowPriority = lut.overflowPriority = fit.smallIsInner ? LutChoice::Lo : LutChoice::Le;
  return lut;
}

} // namespace dlac::nvdla::backend
