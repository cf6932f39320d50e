// The CDP and its read DMA.
#include "targets/nvdla/export/registers/Fields.h"

namespace dlac::nvdla::exporter {

void addFields(const CdpOp &op, Fields &fields) {
  fields.in(Block::CdpRdma);
  fields.set("D_DATA_CUBE_WIDTH", op.src.width - 1);
  fields.set("D_DATA_CUBE_HEIGHT", op.src.height - 1);
  fields.set("D_DATA_CUBE_CHANNEL", op.src.channel - 1);
  fields.setCube("D_SRC", op.src);
  fields.set("D_SRC_DMA_CFG", ramType(op.src.type));
  fields.set("D_DATA_FORMAT", uint32_t(op.inPrecision));

  fields.in(Block::Cdp);
  fields.set("D_FUNC_BYPASS", bool(op.bypassSqsum) | bool(op.bypassOutMul) << 1);
  fields.setCube("D_DST", op.dst);
  fields.set("D_DST_DMA_CFG", ramType(op.dst.type));
  fields.set("D_DATA_FORMAT", uint32_t(op.inPrecision));
  if (fields.config.hasFp16)
    fields.set("D_NAN_FLUSH_TO_ZERO", 0);
  fields.set("D_LRN_CFG", ((op.localSize - 1) / 2 - 1) & 3);
  fields.set("D_DATIN_OFFSET", uint16_t(op.inCvt.offset));
  fields.set("D_DATIN_SCALE", uint16_t(op.inCvt.scale));
  fields.set("D_DATIN_SHIFTER", op.inCvt.truncate);
  fields.set("D_DATOUT_OFFSET", op.outCvt.offset);
  fields.set("D_DATOUT_SCALE", uint16_t(op.outCvt.scale));
  fields.set("D_DATOUT_SHIFTER", op.outCvt.truncate);
}

} // namespace dlac::nvdla::exporter
