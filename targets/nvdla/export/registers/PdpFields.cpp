// The PDP and its read DMA.
#include "targets/nvdla/export/registers/Fields.h"

namespace dlac::nvdla::exporter {
namespace {

void addPoolSize(StringRef side, const DataCube &cube, Fields &fields) {
  fields.set("D_DATA_CUBE_" + side + "_WIDTH", cube.width - 1);
  fields.set("D_DATA_CUBE_" + side + "_HEIGHT", cube.height - 1);
  fields.set("D_DATA_CUBE_" + side + "_CHANNEL", cube.channel - 1);
}

uint32_t partialWidths(int first, int middle, int last) {
  return std::max(first - 1, 0) | std::max(last - 1, 0) << 10 | std::max(middle - 1, 0) << 20;
}

void addPoolInput(const PdpOp &op, Fields &fields) {
  addPoolSize("IN", op.src, fields);
  fields.set("D_DATA_FORMAT", uint32_t(op.precision));
  fields.set("D_PARTIAL_WIDTH_IN",
             partialWidths(op.partialInWidthFirst, op.partialInWidthMid, op.partialInWidthLast));
}

/// 1 / size: in fp17, or in integers with 16 fraction bits, rounded down.
uint32_t reciprocal(int size, Precision precision) {
  constexpr uint32_t fp17[] = {0x7c00, 0x7800, 0x7555, 0x7400, 0x7266, 0x7155, 0x7092, 0x7000};
  return precision == Precision::Fp16 ? fp17[(size - 1) % 8] : 0x10000 / size;
}

void addPoolFetch(const PdpOp &op, Fields &fields) {
  fields.in(Block::PdpRdma);
  addPoolInput(op, fields);
  fields.set("D_FLYING_MODE", 1);
  fields.setCube("D_SRC", op.src);
  fields.set("D_SRC_RAM_CFG", ramType(op.src.type));
  fields.set("D_OPERATION_MODE_CFG", op.splitNum - 1);
  fields.set("D_POOLING_KERNEL_CFG", op.poolWidth | (op.strideX - 1) << 4);
  fields.set("D_POOLING_PADDING_CFG", op.padLeft);
}

} // namespace

void addFields(const PdpOp &op, Fields &fields) {
  const bool readsMemory = op.src.type != Location::OnTheFly;
  if (readsMemory)
    addPoolFetch(op, fields);

  fields.in(Block::Pdp);
  addPoolInput(op, fields);
  addPoolSize("OUT", op.dst, fields);
  fields.set("D_OPERATION_MODE_CFG",
             uint32_t(op.poolMode) | readsMemory << 4 | (op.splitNum - 1) << 8);
  if (fields.config.hasFp16)
    fields.set("D_NAN_FLUSH_TO_ZERO", 0);
  fields.set("D_PARTIAL_WIDTH_OUT",
             partialWidths(op.partialWidthFirst, op.partialWidthMid, op.partialWidthLast));
  fields.set("D_POOLING_KERNEL_CFG",
             halves(op.poolWidth | op.poolHeight << 8, (op.strideX - 1) | (op.strideY - 1) << 4));
  fields.set("D_POOLING_PADDING_CFG",
             op.padLeft | op.padTop << 4 | op.padRight << 8 | op.padBottom << 12);
  if (op.poolMode == PoolMode::Average) {
    fields.set("D_RECIP_KERNEL_WIDTH", reciprocal(op.poolWidth + 1, op.precision));
    fields.set("D_RECIP_KERNEL_HEIGHT", reciprocal(op.poolHeight + 1, op.precision));
    for (size_t i = 0; i < op.paddingValue.size(); ++i)
      fields.set(text("D_POOLING_PADDING_VALUE_", i + 1, "_CFG"), op.paddingValue[i] & 0x7ffff);
  }
  fields.setCube("D_DST", op.dst);
  fields.set("D_DST_RAM_CFG", ramType(op.dst.type));
}

} // namespace dlac::nvdla::exporter
