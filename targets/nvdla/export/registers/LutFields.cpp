// The ranges, slopes and priorities of a lookup table.
#include "targets/nvdla/export/registers/Fields.h"

namespace dlac::nvdla::exporter {
namespace {

/// The CDP's bounds have 38 bits, and the SDP's 32.
void addBound(const llvm::Twine &name, int64_t bound, Block block, Fields &fields) {
  if (block == Block::Sdp)
    return fields.set(name, uint32_t(bound));
  fields.set(name + "_LOW", uint32_t(bound));
  fields.set(name + "_HIGH", bound >> 32 & 0x3f);
}

template <size_t Entries>
void addTable(StringRef name, const LutTable<Entries> &table, Block block, Fields &fields) {
  addBound(name + "_START", table.start, block, fields);
  addBound(name + "_END", table.end, block, fields);
  fields.set(name + "_SLOPE_SCALE", halves(table.underflowSlope.scale, table.overflowSlope.scale));
  fields.set(name + "_SLOPE_SHIFT",
             (table.underflowSlope.shifter & 0x1f) | (table.overflowSlope.shifter & 0x1f) << 5);
}

} // namespace

void addFields(const Lut &lut, Block block, Fields &fields) {
  fields.in(block);
  fields.set("S_LUT_CFG", uint32_t(lut.method) | uint32_t(lut.underflowPriority) << 4 |
                              uint32_t(lut.overflowPriority) << 5 |
                              uint32_t(lut.hybridPriority) << 6);
  fields.set("S_LUT_INFO", uint8_t(lut.le.offset) << (lut.method == LutMethod::Linear ? 8 : 0) |
                               uint8_t(lut.lo.offset) << 16);
  addTable("S_LUT_LE", lut.le, block, fields);
  addTable("S_LUT_LO", lut.lo, block, fields);
}

} // namespace dlac::nvdla::exporter
