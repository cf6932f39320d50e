// Rubik and BDMA, the engines that only move data.
#include "support/Math.h"
#include "targets/nvdla/export/registers/Fields.h"

namespace dlac::nvdla::exporter {

/// Only nv_full has these engines.
constexpr int kCopyAtomBytes = 32;

void addFields(const RubikOp &op, Fields &fields) {
  fields.in(Block::Rubik);
  fields.set("D_MISC_CFG", uint32_t(op.mode) | uint32_t(op.precision) << 8);
  fields.set("D_DAIN_RAM_TYPE", ramType(op.src.type));
  fields.set("D_DATAIN_SIZE_0", halves(op.src.width - 1, op.src.height - 1));
  fields.set("D_DATAIN_SIZE_1", op.src.channel - 1);
  fields.setAddress("D_DAIN_ADDR", fields.placeOf(op.src));
  fields.set("D_DAIN_LINE_STRIDE", op.src.lineStride);
  if (op.mode == RubikMode::Merge)
    fields.set("D_DAIN_PLANAR_STRIDE", op.src.planeStride);
  else
    fields.set("D_DAIN_SURF_STRIDE", op.src.surfStride);

  fields.set("D_DAOUT_RAM_TYPE", ramType(op.dst.type));
  fields.set("D_DATAOUT_SIZE_1", op.dst.channel - 1);
  fields.setAddress("D_DAOUT_ADDR", fields.placeOf(op.dst));
  fields.set("D_DAOUT_LINE_STRIDE", op.dst.lineStride);
  if (op.mode == RubikMode::Split)
    fields.set("D_DAOUT_PLANAR_STRIDE", op.dst.planeStride);
  else
    fields.set("D_DAOUT_SURF_STRIDE", op.dst.surfStride);

  if (op.mode != RubikMode::Contract)
    return;
  const int64_t pixelBytes = op.dst.channel * (op.precision == Precision::Int8 ? 1 : 2);
  fields.set("D_CONTRACT_STRIDE_0", ceilDiv(pixelBytes, kCopyAtomBytes) * op.src.surfStride);
  fields.set("D_CONTRACT_STRIDE_1", op.strideY * op.dst.lineStride);
  fields.set("D_DECONV_STRIDE", halves(op.strideX - 1, op.strideY - 1));
}

void addFields(const BdmaOp &op, Fields &fields) {
  const auto from = Location(op.sourceType), to = Location(op.destinationType);
  fields.in(Block::Bdma);
  for (const BdmaTransfer &transfer : ArrayRef(op.transfers.data(), op.numTransfers)) {
    fields.setAddress("CFG_SRC_ADDR", fields.placeOf(transfer.sourceAddress, 0, from));
    fields.setAddress("CFG_DST_ADDR", fields.placeOf(transfer.destinationAddress, 0, to));
    fields.set("CFG_LINE", transfer.lineSize / kCopyAtomBytes - 1);
    fields.set("CFG_CMD", ramType(from) | ramType(to) << 1);
    fields.set("CFG_LINE_REPEAT", transfer.lineRepeat - 1);
    fields.set("CFG_SRC_LINE", transfer.sourceLine);
    fields.set("CFG_DST_LINE", transfer.destinationLine);
    fields.set("CFG_SURF_REPEAT", transfer.surfaceRepeat - 1);
    fields.set("CFG_SRC_SURF", transfer.sourceSurface);
    fields.set("CFG_DST_SURF", transfer.destinationSurface);
    fields.set("CFG_OP", 1);
  }
}

} // namespace dlac::nvdla::exporter
