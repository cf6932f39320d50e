#include "nvdla-sim/registers/RegisterTable.h"

#include "nvdla-sim/registers/ConfigRom.h"

namespace dlac::nvdla::sim {
namespace {

constexpr uint32_t word = 0xffffffff;
/// nv_full drops the low five bits of addresses and strides.
constexpr ByMap aligned{0xffffffe0, word};

using Role = RegisterRole;

constexpr RegisterInfo special(StringRef name, Role role, uint32_t writableBits = 0) {
  return {name, writableBits, 0, role};
}

constexpr RegisterInfo counter(StringRef name) {
  return special(name, Role::Counter);
}

// Registers follow each other without gaps. The bits and the reset values are the RTL's.
// clang-format off
constexpr RegisterInfo glbRegisters[] = {
    {"S_NVDLA_HW_VERSION", 0, 0x303031}, special("S_INTR_MASK", Role::InterruptMask, 0x3f03ff),
    special("S_INTR_SET", Role::InterruptSet, 0x3f03ff),
    special("S_INTR_STATUS", Role::InterruptStatus),
};

constexpr RegisterInfo memoryPortRegisters[] = {
    {"CFG_RD_WEIGHT_0", word, 0x1010101}, {"CFG_RD_WEIGHT_1", word, 0x1010101},
    {"CFG_RD_WEIGHT_2", word, 0x1010101}, {"CFG_WR_WEIGHT_0", word, 0x1010101},
    {"CFG_WR_WEIGHT_1", word, 0x1010101}, {"CFG_OUTSTANDING_CNT", 0xffff, 0xffff},
    {"STATUS", 0, 0x100},
};

constexpr RegisterInfo bdmaRegisters[] = {
    {"CFG_SRC_ADDR_LOW", 0xffffffe0}, {"CFG_SRC_ADDR_HIGH", word}, {"CFG_DST_ADDR_LOW", 0xffffffe0},
    {"CFG_DST_ADDR_HIGH", word}, {"CFG_LINE", 0x1fff}, {"CFG_CMD", 3},
    {"CFG_LINE_REPEAT", 0xffffff}, {"CFG_SRC_LINE", 0xffffffe0}, {"CFG_DST_LINE", 0xffffffe0},
    {"CFG_SURF_REPEAT", 0xffffff}, {"CFG_SRC_SURF", 0xffffffe0}, {"CFG_DST_SURF", 0xffffffe0},
    special("CFG_OP", Role::Push, 1), special("CFG_LAUNCH0", Role::Launch, 1),
    special("CFG_LAUNCH1", Role::Launch, 1), {"CFG_STATUS", 1},
    special("STATUS", Role::QueueStatus), counter("STATUS_GRP0_READ_STALL"),
    counter("STATUS_GRP0_WRITE_STALL"), counter("STATUS_GRP1_READ_STALL"),
    counter("STATUS_GRP1_WRITE_STALL"),
};

constexpr RegisterInfo cdmaRegisters[] = {
    special("S_STATUS", Role::Status), special("S_POINTER", Role::Pointer, 1),
    {"S_ARBITER", 0xf000f, 0x3000f}, special("S_CBUF_FLUSH_STATUS", Role::Flush),
    special("D_OP_ENABLE", Role::Enable), {"D_MISC_CFG", 0x11113301, 0x1100},
    {"D_DATAIN_FORMAT", 0x113f01, 0xc00}, {"D_DATAIN_SIZE_0", 0x1fff1fff},
    {"D_DATAIN_SIZE_1", 0x1fff}, {"D_DATAIN_SIZE_EXT_0", 0x1fff1fff}, {"D_PIXEL_OFFSET", 0x7001f},
    {"D_DAIN_RAM_TYPE", 1}, {"D_DAIN_ADDR_HIGH_0", word}, {"D_DAIN_ADDR_LOW_0", aligned},
    {"D_DAIN_ADDR_HIGH_1", word}, {"D_DAIN_ADDR_LOW_1", aligned}, {"D_LINE_STRIDE", aligned},
    {"D_LINE_UV_STRIDE", aligned}, {"D_SURF_STRIDE", aligned}, {"D_DAIN_MAP", 0x10001},
    {"D_RESERVED_X_CFG", 0x3ff03ff}, {"D_RESERVED_Y_CFG", 0x1f0007}, {"D_BATCH_NUMBER", 0x1f},
    {"D_BATCH_STRIDE", aligned}, {"D_ENTRY_PER_SLICE", {0xfff, 0x3fff}}, {"D_FETCH_GRAIN", 0xfff},
    {"D_WEIGHT_FORMAT", 1}, {"D_WEIGHT_SIZE_0", 0x3ffff}, {"D_WEIGHT_SIZE_1", 0x1fff},
    {"D_WEIGHT_RAM_TYPE", 1}, {"D_WEIGHT_ADDR_HIGH", word}, {"D_WEIGHT_ADDR_LOW", aligned},
    {"D_WEIGHT_BYTES", {0xffffff80, 0xffffffff}}, {"D_WGS_ADDR_HIGH", word},
    {"D_WGS_ADDR_LOW", aligned}, {"D_WMB_ADDR_HIGH", word}, {"D_WMB_ADDR_LOW", aligned},
    {"D_WMB_BYTES", {0xfffff80, 0xfffffff}}, {"D_MEAN_FORMAT", 1}, {"D_MEAN_GLOBAL_0", word},
    {"D_MEAN_GLOBAL_1", word}, {"D_CVT_CFG", 0x3f1}, {"D_CVT_OFFSET", 0xffff},
    {"D_CVT_SCALE", 0xffff}, {"D_CONV_STRIDE", 0x70007}, {"D_ZERO_PADDING", 0x3f1f3f1f},
    {"D_ZERO_PADDING_VALUE", 0xffff}, {"D_BANK", {0xf000f, 0x1f001f}}, {"D_NAN_FLUSH_TO_ZERO", 1},
    counter("D_NAN_INPUT_DATA_NUM"), counter("D_NAN_INPUT_WEIGHT_NUM"),
    counter("D_INF_INPUT_DATA_NUM"), counter("D_INF_INPUT_WEIGHT_NUM"), {"D_PERF_ENABLE", 1},
    counter("D_PERF_DAT_READ_STALL"), counter("D_PERF_WT_READ_STALL"),
    counter("D_PERF_DAT_READ_LATENCY"), counter("D_PERF_WT_READ_LATENCY"), {"D_CYA", word},
};

constexpr RegisterInfo cscRegisters[] = {
    special("S_STATUS", Role::Status), special("S_POINTER", Role::Pointer, 1),
    special("D_OP_ENABLE", Role::Enable), {"D_MISC_CFG", 0x11113301, 0x1100},
    {"D_DATAIN_FORMAT", 1}, {"D_DATAIN_SIZE_EXT_0", 0x1fff1fff}, {"D_DATAIN_SIZE_EXT_1", 0x1fff},
    {"D_BATCH_NUMBER", 0x1f}, {"D_POST_Y_EXTENSION", 3}, {"D_ENTRY_PER_SLICE", {0xfff, 0x3fff}},
    {"D_WEIGHT_FORMAT", 1}, {"D_WEIGHT_SIZE_EXT_0", 0x1f001f}, {"D_WEIGHT_SIZE_EXT_1", 0x1fff1fff},
    {"D_WEIGHT_BYTES", {0xffffff80, 0xffffffff}}, {"D_WMB_BYTES", {0xfffff80, 0xfffffff}},
    {"D_DATAOUT_SIZE_0", 0x1fff1fff}, {"D_DATAOUT_SIZE_1", 0x1fff}, {"D_ATOMICS", 0x1fffff, 1},
    {"D_RELEASE", 0xfff, 1}, {"D_CONV_STRIDE_EXT", 0x70007}, {"D_DILATION_EXT", 0x1f001f},
    {"D_ZERO_PADDING", 0x1f001f}, {"D_ZERO_PADDING_VALUE", 0xffff}, {"D_BANK", {0xf000f, 0x1f001f}},
    {"D_PRA_CFG", 3}, {"D_CYA", word},
};

constexpr RegisterInfo cmacRegisters[] = {
    special("S_STATUS", Role::Status), special("S_POINTER", Role::Pointer, 1),
    special("D_OP_ENABLE", Role::Enable), {"D_MISC_CFG", 0x3001, 0x1000},
};

constexpr RegisterInfo caccRegisters[] = {
    special("S_STATUS", Role::Status), special("S_POINTER", Role::Pointer, 1),
    special("D_OP_ENABLE", Role::Enable), {"D_MISC_CFG", 0x3001, 0x1000},
    {"D_DATAOUT_SIZE_0", 0x1fff1fff}, {"D_DATAOUT_SIZE_1", 0x1fff}, {"D_DATAOUT_ADDR", aligned},
    {"D_BATCH_NUMBER", 0x1f}, {"D_LINE_STRIDE", {0xffffe0, 0xffffff}},
    {"D_SURF_STRIDE", {0xffffe0, 0xffffff}}, {"D_DATAOUT_MAP", 0x10001}, {"D_CLIP_CFG", 0x1f},
    counter("D_OUT_SATURATION"), {"D_CYA", word},
};

constexpr RegisterInfo sdpRdmaRegisters[] = {
    special("S_STATUS", Role::Status), special("S_POINTER", Role::Pointer, 1),
    special("D_OP_ENABLE", Role::Enable), {"D_DATA_CUBE_WIDTH", 0x1fff},
    {"D_DATA_CUBE_HEIGHT", 0x1fff}, {"D_DATA_CUBE_CHANNEL", 0x1fff},
    {"D_SRC_BASE_ADDR_LOW", aligned}, {"D_SRC_BASE_ADDR_HIGH", word},
    {"D_SRC_LINE_STRIDE", aligned}, {"D_SRC_SURFACE_STRIDE", aligned},
    {"D_BRDMA_CFG", 0x3f, {0, 1}}, {"D_BS_BASE_ADDR_LOW", aligned}, {"D_BS_BASE_ADDR_HIGH", word},
    {"D_BS_LINE_STRIDE", aligned}, {"D_BS_SURFACE_STRIDE", aligned}, {"D_BS_BATCH_STRIDE", aligned},
    {"D_NRDMA_CFG", 0x3f, {0, 1}}, {"D_BN_BASE_ADDR_LOW", aligned}, {"D_BN_BASE_ADDR_HIGH", word},
    {"D_BN_LINE_STRIDE", aligned}, {"D_BN_SURFACE_STRIDE", aligned}, {"D_BN_BATCH_STRIDE", aligned},
    {"D_ERDMA_CFG", 0x3f, {0, 1}}, {"D_EW_BASE_ADDR_LOW", aligned}, {"D_EW_BASE_ADDR_HIGH", word},
    {"D_EW_LINE_STRIDE", aligned}, {"D_EW_SURFACE_STRIDE", aligned}, {"D_EW_BATCH_STRIDE", aligned},
    {"D_FEATURE_MODE_CFG", 0x1fff, 0x14}, {"D_SRC_DMA_CFG", 1}, counter("D_STATUS_NAN_INPUT_NUM"),
    counter("D_STATUS_INF_INPUT_NUM"), {"D_PERF_ENABLE", 3}, counter("D_PERF_MRDMA_READ_STALL"),
    counter("D_PERF_BRDMA_READ_STALL"), counter("D_PERF_NRDMA_READ_STALL"),
    counter("D_PERF_ERDMA_READ_STALL"),
};

constexpr RegisterInfo sdpRegisters[] = {
    special("S_STATUS", Role::Status), special("S_POINTER", Role::Pointer, 1),
    special("S_LUT_ACCESS_CFG", Role::LutAddress, 0x303ff),
    special("S_LUT_ACCESS_DATA", Role::LutData, 0xffff), {"S_LUT_CFG", 0x71},
    {"S_LUT_INFO", 0xffffff}, {"S_LUT_LE_START", word}, {"S_LUT_LE_END", word},
    {"S_LUT_LO_START", word}, {"S_LUT_LO_END", word}, {"S_LUT_LE_SLOPE_SCALE", word},
    {"S_LUT_LE_SLOPE_SHIFT", 0x3ff}, {"S_LUT_LO_SLOPE_SCALE", word},
    {"S_LUT_LO_SLOPE_SHIFT", 0x3ff}, special("D_OP_ENABLE", Role::Enable),
    {"D_DATA_CUBE_WIDTH", 0x1fff}, {"D_DATA_CUBE_HEIGHT", 0x1fff}, {"D_DATA_CUBE_CHANNEL", 0x1fff},
    {"D_DST_BASE_ADDR_LOW", aligned}, {"D_DST_BASE_ADDR_HIGH", word},
    {"D_DST_LINE_STRIDE", aligned}, {"D_DST_SURFACE_STRIDE", aligned},
    {"D_DP_BS_CFG", 0x7f, {0, 0x73}}, {"D_DP_BS_ALU_CFG", 0x3f01},
    {"D_DP_BS_ALU_SRC_VALUE", 0xffff}, {"D_DP_BS_MUL_CFG", 0xff01},
    {"D_DP_BS_MUL_SRC_VALUE", 0xffff}, {"D_DP_BN_CFG", 0x7f, {0, 0x53}},
    {"D_DP_BN_ALU_CFG", 0x3f01}, {"D_DP_BN_ALU_SRC_VALUE", 0xffff}, {"D_DP_BN_MUL_CFG", 0xff01},
    {"D_DP_BN_MUL_SRC_VALUE", 0xffff}, {"D_DP_EW_CFG", 0x7f, {0, 0x53}},
    {"D_DP_EW_ALU_CFG", 3, {0, 2}}, {"D_DP_EW_ALU_SRC_VALUE", word},
    {"D_DP_EW_ALU_CVT_OFFSET_VALUE", word}, {"D_DP_EW_ALU_CVT_SCALE_VALUE", 0xffff},
    {"D_DP_EW_ALU_CVT_TRUNCATE_VALUE", 0x3f}, {"D_DP_EW_MUL_CFG", 3, {0, 2}},
    {"D_DP_EW_MUL_SRC_VALUE", word}, {"D_DP_EW_MUL_CVT_OFFSET_VALUE", word},
    {"D_DP_EW_MUL_CVT_SCALE_VALUE", 0xffff}, {"D_DP_EW_MUL_CVT_TRUNCATE_VALUE", 0x3f},
    {"D_DP_EW_TRUNCATE_VALUE", 0x3ff}, {"D_FEATURE_MODE_CFG", 0x1f0f}, {"D_DST_DMA_CFG", 1},
    {"D_DST_BATCH_STRIDE", aligned}, {"D_DATA_FORMAT", 0xf}, {"D_CVT_OFFSET", word},
    {"D_CVT_SCALE", 0xffff}, {"D_CVT_SHIFT", 0x3f}, counter("D_STATUS"),
    counter("D_STATUS_NAN_INPUT_NUM"), counter("D_STATUS_INF_INPUT_NUM"),
    counter("D_STATUS_NAN_OUTPUT_NUM"), {"D_PERF_ENABLE", 0xf}, counter("D_PERF_WDMA_WRITE_STALL"),
    counter("D_PERF_LUT_UFLOW"), counter("D_PERF_LUT_OFLOW"), counter("D_PERF_OUT_SATURATION"),
    counter("D_PERF_LUT_HYBRID"), counter("D_PERF_LUT_LE_HIT"), counter("D_PERF_LUT_LO_HIT"),
};

constexpr RegisterInfo pdpRdmaRegisters[] = {
    special("S_STATUS", Role::Status), special("S_POINTER", Role::Pointer, 1),
    special("D_OP_ENABLE", Role::Enable), {"D_DATA_CUBE_IN_WIDTH", 0x1fff},
    {"D_DATA_CUBE_IN_HEIGHT", 0x1fff}, {"D_DATA_CUBE_IN_CHANNEL", 0x1fff}, {"D_FLYING_MODE", 1},
    {"D_SRC_BASE_ADDR_LOW", aligned}, {"D_SRC_BASE_ADDR_HIGH", word},
    {"D_SRC_LINE_STRIDE", aligned}, {"D_SRC_SURFACE_STRIDE", aligned}, {"D_SRC_RAM_CFG", 1},
    {"D_DATA_FORMAT", 3}, {"D_OPERATION_MODE_CFG", 0xff}, {"D_POOLING_KERNEL_CFG", 0xff},
    {"D_POOLING_PADDING_CFG", 0xf}, {"D_PARTIAL_WIDTH_IN", 0x3fffffff}, {"D_PERF_ENABLE", 1},
    counter("D_PERF_READ_STALL"), {"D_CYA", word},
};

constexpr RegisterInfo pdpRegisters[] = {
    special("S_STATUS", Role::Status), special("S_POINTER", Role::Pointer, 1),
    special("D_OP_ENABLE", Role::Enable), {"D_DATA_CUBE_IN_WIDTH", 0x1fff},
    {"D_DATA_CUBE_IN_HEIGHT", 0x1fff}, {"D_DATA_CUBE_IN_CHANNEL", 0x1fff},
    {"D_DATA_CUBE_OUT_WIDTH", 0x1fff}, {"D_DATA_CUBE_OUT_HEIGHT", 0x1fff},
    {"D_DATA_CUBE_OUT_CHANNEL", 0x1fff}, {"D_OPERATION_MODE_CFG", 0xff13},
    {"D_NAN_FLUSH_TO_ZERO", 1}, {"D_PARTIAL_WIDTH_IN", 0x3fffffff},
    {"D_PARTIAL_WIDTH_OUT", 0x3fffffff}, {"D_POOLING_KERNEL_CFG", 0xff0f0f},
    {"D_RECIP_KERNEL_WIDTH", 0x1ffff}, {"D_RECIP_KERNEL_HEIGHT", 0x1ffff},
    {"D_POOLING_PADDING_CFG", 0x7777}, {"D_POOLING_PADDING_VALUE_1_CFG", 0x7ffff},
    {"D_POOLING_PADDING_VALUE_2_CFG", 0x7ffff}, {"D_POOLING_PADDING_VALUE_3_CFG", 0x7ffff},
    {"D_POOLING_PADDING_VALUE_4_CFG", 0x7ffff}, {"D_POOLING_PADDING_VALUE_5_CFG", 0x7ffff},
    {"D_POOLING_PADDING_VALUE_6_CFG", 0x7ffff}, {"D_POOLING_PADDING_VALUE_7_CFG", 0x7ffff},
    {"D_SRC_BASE_ADDR_LOW", aligned}, {"D_SRC_BASE_ADDR_HIGH", word},
    {"D_SRC_LINE_STRIDE", aligned}, {"D_SRC_SURFACE_STRIDE", aligned},
    {"D_DST_BASE_ADDR_LOW", aligned}, {"D_DST_BASE_ADDR_HIGH", word},
    {"D_DST_LINE_STRIDE", aligned}, {"D_DST_SURFACE_STRIDE", aligned}, {"D_DST_RAM_CFG", 1},
    {"D_DATA_FORMAT", 3}, counter("D_INF_INPUT_NUM"), counter("D_NAN_INPUT_NUM"),
    counter("D_NAN_OUTPUT_NUM"), {"D_PERF_ENABLE", 1}, counter("D_PERF_WRITE_STALL"),
    {"D_CYA", word},
};

constexpr RegisterInfo cdpRdmaRegisters[] = {
    special("S_STATUS", Role::Status), special("S_POINTER", Role::Pointer, 1),
    special("D_OP_ENABLE", Role::Enable), {"D_DATA_CUBE_WIDTH", 0x1fff},
    {"D_DATA_CUBE_HEIGHT", 0x1fff}, {"D_DATA_CUBE_CHANNEL", 0x1fff},
    {"D_SRC_BASE_ADDR_LOW", aligned}, {"D_SRC_BASE_ADDR_HIGH", word},
    {"D_SRC_LINE_STRIDE", aligned}, {"D_SRC_SURFACE_STRIDE", aligned}, {"D_SRC_DMA_CFG", 1},
    {"D_SRC_COMPRESSION_EN"}, {"D_OPERATION_MODE"}, {"D_DATA_FORMAT", 3}, {"D_PERF_ENABLE", 1},
    counter("D_PERF_READ_STALL"), {"D_CYA", word},
};

constexpr RegisterInfo cdpRegisters[] = {
    special("S_STATUS", Role::Status), special("S_POINTER", Role::Pointer, 1),
    special("S_LUT_ACCESS_CFG", Role::LutAddress, 0x303ff),
    special("S_LUT_ACCESS_DATA", Role::LutData, 0xffff), {"S_LUT_CFG", 0x71},
    {"S_LUT_INFO", 0xffffff}, {"S_LUT_LE_START_LOW", word}, {"S_LUT_LE_START_HIGH", 0x3f},
    {"S_LUT_LE_END_LOW", word}, {"S_LUT_LE_END_HIGH", 0x3f}, {"S_LUT_LO_START_LOW", word},
    {"S_LUT_LO_START_HIGH", 0x3f}, {"S_LUT_LO_END_LOW", word}, {"S_LUT_LO_END_HIGH", 0x3f},
    {"S_LUT_LE_SLOPE_SCALE", word}, {"S_LUT_LE_SLOPE_SHIFT", 0x3ff}, {"S_LUT_LO_SLOPE_SCALE", word},
    {"S_LUT_LO_SLOPE_SHIFT", 0x3ff}, special("D_OP_ENABLE", Role::Enable), {"D_FUNC_BYPASS", 3},
    {"D_DST_BASE_ADDR_LOW", aligned}, {"D_DST_BASE_ADDR_HIGH", word},
    {"D_DST_LINE_STRIDE", aligned}, {"D_DST_SURFACE_STRIDE", aligned}, {"D_DST_DMA_CFG", 1},
    {"D_DST_COMPRESSION_EN"}, {"D_DATA_FORMAT", 3, 1}, {"D_NAN_FLUSH_TO_ZERO", 1}, {"D_LRN_CFG", 3},
    {"D_DATIN_OFFSET", 0xffff}, {"D_DATIN_SCALE", 0xffff, 1}, {"D_DATIN_SHIFTER", 0x1f},
    {"D_DATOUT_OFFSET", word}, {"D_DATOUT_SCALE", 0xffff, 1}, {"D_DATOUT_SHIFTER", 0x3f},
    counter("D_NAN_INPUT_NUM"), counter("D_INF_INPUT_NUM"), counter("D_NAN_OUTPUT_NUM"),
    counter("D_OUT_SATURATION"), {"D_PERF_ENABLE", 3}, counter("D_PERF_WRITE_STALL"),
    counter("D_PERF_LUT_UFLOW"), counter("D_PERF_LUT_OFLOW"), counter("D_PERF_LUT_HYBRID"),
    counter("D_PERF_LUT_LE_HIT"), counter("D_PERF_LUT_LO_HIT"), {"D_CYA", word},
};

constexpr RegisterInfo rubikRegisters[] = {
    special("S_STATUS", Role::Status), special("S_POINTER", Role::Pointer, 1),
    special("D_OP_ENABLE", Role::Enable), {"D_MISC_CFG", 0x303, 0x100}, {"D_DAIN_RAM_TYPE", 1},
    {"D_DATAIN_SIZE_0", 0x1fff1fff}, {"D_DATAIN_SIZE_1", 0x1fff}, {"D_DAIN_ADDR_HIGH", word},
    {"D_DAIN_ADDR_LOW", 0xffffffe0}, {"D_DAIN_LINE_STRIDE", 0xffffffe0},
    {"D_DAIN_SURF_STRIDE", 0xffffffe0}, {"D_DAIN_PLANAR_STRIDE", 0xffffffe0},
    {"D_DAOUT_RAM_TYPE", 1}, {"D_DATAOUT_SIZE_1", 0x1fff}, {"D_DAOUT_ADDR_HIGH", word},
    {"D_DAOUT_ADDR_LOW", 0xffffffe0}, {"D_DAOUT_LINE_STRIDE", 0xffffffe0},
    {"D_CONTRACT_STRIDE_0", 0xffffffe0}, {"D_CONTRACT_STRIDE_1", 0xffffffe0},
    {"D_DAOUT_SURF_STRIDE", 0xffffffe0}, {"D_DAOUT_PLANAR_STRIDE", 0xffffffe0},
    {"D_DECONV_STRIDE", 0x1f001f}, {"D_PERF_ENABLE", 1}, counter("D_PERF_READ_STALL"),
    counter("D_PERF_WRITE_STALL"),
};

// clang-format on

constexpr uint32_t blockBytes = 0x1000, nowhere = UINT32_MAX;

struct BlockInfo {
  StringRef name;
  ByMap base;
  ArrayRef<RegisterInfo> registers;
  bool HardwareConfig::*feature = nullptr;
};

/// In the order of `Block`.
constexpr BlockInfo blockTable[blockCount] = {
    {"CFGROM", {nowhere, 0}, {}},
    {"GLB", {0, 0x1000}, glbRegisters},
    {"MCIF", 0x2000, memoryPortRegisters},
    {"CVIF", {0x3000, 0xf000}, memoryPortRegisters, &HardwareConfig::hasSram},
    {"BDMA", {0x4000, 0x10000}, bdmaRegisters, &HardwareConfig::hasBdma},
    {"CDMA", {0x5000, 0x3000}, cdmaRegisters},
    {"CSC", {0x6000, 0x4000}, cscRegisters},
    {"CMAC_A", {0x7000, 0x5000}, cmacRegisters},
    {"CMAC_B", {0x8000, 0x6000}, cmacRegisters},
    {"CACC", {0x9000, 0x7000}, caccRegisters},
    {"SDP_RDMA", {0xa000, 0x8000}, sdpRdmaRegisters},
    {"SDP", {0xb000, 0x9000}, sdpRegisters},
    {"PDP_RDMA", {0xc000, 0xa000}, pdpRdmaRegisters, &HardwareConfig::hasPdp},
    {"PDP", {0xd000, 0xb000}, pdpRegisters, &HardwareConfig::hasPdp},
    {"CDP_RDMA", {0xe000, 0xc000}, cdpRdmaRegisters, &HardwareConfig::hasCdp},
    {"CDP", {0xf000, 0xd000}, cdpRegisters, &HardwareConfig::hasCdp},
    {"RBK", {0x10000, 0x11000}, rubikRegisters, &HardwareConfig::hasRubik},
};

/// The ROM's names are the same in every configuration.
ArrayRef<RegisterInfo> romRegisters() {
  static const std::vector<RomWord> words = configRom({});
  static const std::vector<RegisterInfo> registers = [] {
    std::vector<RegisterInfo> all;
    for (const RomWord &entry : words)
      all.push_back({entry.name});
    return all;
  }();
  return registers;
}

} // namespace

StringRef nameOf(Block block) {
  return blockTable[int(block)].name;
}

std::string nameOf(RegisterId id) {
  return text(nameOf(id.block), ".", registersOf(id.block)[id.index].name);
}

bool hasBlock(const HardwareConfig &config, Block block) {
  const BlockInfo &info = blockTable[int(block)];
  return !info.feature || config.*info.feature;
}

ArrayRef<RegisterInfo> registersOf(Block block) {
  return block == Block::Rom ? romRegisters() : blockTable[int(block)].registers;
}

std::optional<Block> blockNamed(StringRef name) {
  for (int block = 0; block < blockCount; ++block)
    if (name.equals_insensitive(blockTable[block].name))
      return Block(block);
  return std::nullopt;
}

std::optional<RegisterId> registerNamed(Block block, StringRef name) {
  const ArrayRef<RegisterInfo> registers = registersOf(block);
  for (size_t index = 0; index < registers.size(); ++index)
    if (name.equals_insensitive(registers[index].name))
      return RegisterId{block, index};
  return std::nullopt;
}

std::optional<RegisterId> registerAt(RegisterMap map, uint32_t offset) {
  const size_t index = offset % blockBytes / 4;
  for (int block = 0; block < blockCount && offset % 4 == 0; ++block)
    if (blockTable[block].base.in(map) == offset / blockBytes * blockBytes &&
        index < registersOf(Block(block)).size())
      return RegisterId{Block(block), index};
  return std::nullopt;
}

uint32_t offsetOf(RegisterMap map, RegisterId id) {
  return blockTable[int(id.block)].base.in(map) + 4 * id.index;
}

} // namespace dlac::nvdla::sim
