#include "nvdla-sim/registers/ConfigRom.h"

namespace dlac::nvdla::sim {

std::vector<RomWord> configRom(const HardwareConfig &config) {
  using Words = std::vector<std::pair<StringRef, int>>;
  std::vector<RomWord> rom{{"CFGROM_HW_VERSION", 0x10001}, {"CFGROM_GLB_DESC", 1}};
  // A descriptor holds a length above the unit's number.
  auto addUnit = [&](StringRef unit, int descriptor, int capabilities,
                     std::initializer_list<Words> parts) {
    Words words{{"DESC", descriptor}, {"CAP_INCOMPAT", 0}, {"CAP_COMPAT", capabilities}};
    for (const Words &part : parts)
      words.insert(words.end(), part.begin(), part.end());
    for (const auto &[name, value] : words)
      rom.push_back({text("CFGROM_", unit, "_", name), uint32_t(value)});
  };
  constexpr int int8 = 0x10;
  const Words featureTypes{{"BASE_FEATURE_TYPES", int8}}, weightTypes{{"BASE_WEIGHT_TYPES", int8}};
  const Words array{{"BASE_ATOMIC_C", config.atomicC}, {"BASE_ATOMIC_K", config.atomicK}};
  const Words atom{{"BASE_ATOMIC_M", config.atomBytes}};
  const Words buffer{{"BASE_CBUF_BANK_NUM", config.bankCount},
                     {"BASE_CBUF_BANK_WIDTH", config.entryBytes},
                     {"BASE_CBUF_BANK_DEPTH", config.bankEntries}};
  const Words cdma{{"BASE_CDMA_ID", 3}}, batch{{"MULTI_BATCH_MAX", 0}};

  addUnit("CIF", 0x180002, 0,
          {{{"BASE_WIDTH", config.memoryBusBytes},
            {"BASE_LATENCY", 50},
            {"BASE_BURST_LENGTH_MAX", 4 << 5},
            {"BASE_MEM_ADDR_WIDTH", config.addressBits << 5}}});
  addUnit("CDMA", 0x340003, 0x10,
          {featureTypes, weightTypes, array, atom, buffer, batch,
           Words{{"IMAGE_IN_FORMATS_PACKED", 0xcfff001}, {"IMAGE_IN_FORMATS_SEMI", 3}}});
  addUnit("CBUF", 0x180004, 0, {buffer, cdma});
  addUnit("CSC", 0x300005, 0x10, {featureTypes, weightTypes, array, atom, buffer, cdma, batch});
  for (StringRef half : {"CMAC_A", "CMAC_B"})
    addUnit(half, 0x1c0006, 0x10, {featureTypes, weightTypes, array, cdma});
  addUnit("CACC", 0x200007, 0, {featureTypes, weightTypes, array, cdma, batch});
  addUnit("SDP_RDMA", 0xe0008, 0, {atom, Words{{"BASE_SDP_ID", 9}}});
  addUnit("SDP", 0x200009, 0x18,
          {featureTypes, weightTypes, cdma, batch,
           Words{{"BS_THROUGHPUT", config.hasSdpX1 ? config.sdpXThroughput : 0},
                 {"BN_THROUGHPUT", config.hasSdpX2 ? config.sdpXThroughput : 0},
                 {"EW_THROUGHPUT", config.hasSdpY ? config.sdpYThroughput : 0}}});
  addUnit("PDP_RDMA", 0xe000a, 0, {atom, Words{{"BASE_PDP_ID", 11}}});
  addUnit("PDP", 0x10000b, 0, {featureTypes, Words{{"BASE_THROUGHPUT", config.pdpThroughput}}});
  addUnit("CDP_RDMA", 0xe000c, 0, {atom, Words{{"BASE_CDP_ID", 13}}});
  addUnit("CDP", 0x10000d, 0, {featureTypes, Words{{"BASE_THROUGHPUT", config.cdpThroughput}}});
  rom.push_back({"CFGROM_END_OF_LIST", 0});
  return rom;
}

} // namespace dlac::nvdla::sim
