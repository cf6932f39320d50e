#include "loadable/spec/Spec.h"

#include "loadable/spec/Choices.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla {
namespace {

/// The branch nvdlav1 has none of these settings.
constexpr StringRef kScalableSettings[] = {
    "FEATURE_DATA_TYPE", "WEIGHT_DATA_TYPE",     "RETIMING",
    "MEM_ADDRESS_WIDTH", "NUM_DMA_READ_CLIENTS", "NUM_DMA_WRITE_CLIENTS"};

/// They must be chosen, though no result depends on them.
constexpr StringRef kIdleSettings[] = {"RUBIK_CONTRACT", "RUBIK_RESHAPE", "MAX_BATCH_SIZE"};

/// The RTL of nvdlav1 reads only the switches of four engines. Its file gives the buffer as 512
/// entries of 64 bytes, where it has 256 of 128.
HardwareConfig fixedDesign(const SpecChoices &spec) {
  const std::string reason = "a file without FEATURE_DATA_TYPE_INT8 is for the branch nvdlav1, "
                             "whose RTL is always nv_full's";
  for (StringRef feature : {"WEIGHT_COMPRESSION", "WINOGRAD", "BATCH", "SECONDARY_MEMIF", "SDP_LUT",
                            "SDP_BS", "SDP_BN", "SDP_EW"})
    spec.require(feature, "ENABLE", reason);
  const std::pair<StringRef, int> sizes[] = {
      {"MAC_ATOMIC_C_SIZE", 64},     {"MAC_ATOMIC_K_SIZE", 32}, {"MEMORY_ATOMIC_SIZE", 32},
      {"CBUF_BANK_NUMBER", 16},      {"CBUF_BANK_WIDTH", 64},   {"CBUF_BANK_DEPTH", 512},
      {"SDP_BS_THROUGHPUT", 16},     {"SDP_BN_THROUGHPUT", 16}, {"SDP_EW_THROUGHPUT", 4},
      {"PDP_THROUGHPUT", 8},         {"CDP_THROUGHPUT", 8},     {"PRIMARY_MEMIF_WIDTH", 512},
      {"SECONDARY_MEMIF_WIDTH", 512}};
  for (const auto &[setting, size] : sizes)
    spec.require(setting, text(size), reason);
  spec.value("PRIMARY_MEMIF_MAX_BURST_LENGTH");
  spec.requireOneOf("PRIMARY_MEMIF_LATENCY", {"50", "1200"});
  spec.requireOneOf("SECONDARY_MEMIF_LATENCY", {"128", "x"});
  spec.requireOneOf("SECONDARY_MEMIF_MAX_BURST_LENGTH", {"4", "x"});
  return {.hasPdp = spec.enables("PDP"),
          .hasCdp = spec.enables("CDP"),
          .hasRubik = spec.enables("RUBIK"),
          .hasBdma = spec.enables("BDMA")};
}

void readConvolution(const SpecChoices &spec, HardwareConfig &config) {
  config.atomBytes = spec.number("MEMORY_ATOMIC_SIZE");
  config.atomicC = config.entryBytes = spec.number("MAC_ATOMIC_C_SIZE");
  config.atomicK = spec.number("MAC_ATOMIC_K_SIZE");
  config.bankCount = spec.number("CBUF_BANK_NUMBER");
  config.bankEntries = spec.number("CBUF_BANK_DEPTH");
  // The CACC hands the SDP the kernels of one group for each pixel, and the SDP writes atoms.
  spec.require(
      "MAC_ATOMIC_K_SIZE", text(config.atomBytes),
      text("a group of kernels must fill one atom of MEMORY_ATOMIC_SIZE_", config.atomBytes));
  if (config.atomicC < config.atomicK || config.atomicC > 4 * config.atomicK)
    spec.reject("MAC_ATOMIC_C_SIZE",
                text("cannot be built: it must be 1, 2 or 4 times MAC_ATOMIC_K_SIZE_",
                     config.atomicK, "; define MAC_ATOMIC_C_SIZE_32"));
  spec.require("CBUF_BANK_WIDTH", text(config.atomicC),
               text("an entry holds the channels of MAC_ATOMIC_C_SIZE_", config.atomicC));
}

/// Of a stage of the SDP, or 0 if it is absent.
int stageThroughput(const SpecChoices &spec, StringRef stage, int atomBytes) {
  if (!spec.enables(stage))
    return 0;
  const std::string setting = text(stage, "_THROUGHPUT");
  const int throughput =
      stage == "SDP_EW" ? std::max(spec.number(setting), 1) : spec.number(setting);
  // NV_NVDLA_SDP_RDMA_pack.v divides an atom into at most 16 pieces.
  if (const int least = std::max(atomBytes / 16, 1); throughput < least || throughput > atomBytes)
    spec.reject(setting, text("cannot be built: with MEMORY_ATOMIC_SIZE_", atomBytes,
                              " it must be in ", least, "..", atomBytes, "; define ", setting, "_",
                              std::clamp(throughput, least, atomBytes)));
  return throughput;
}

void readStreamEngines(const SpecChoices &spec, HardwareConfig &config) {
  const int x1 = stageThroughput(spec, "SDP_BS", config.atomBytes),
            x2 = stageThroughput(spec, "SDP_BN", config.atomBytes),
            y = stageThroughput(spec, "SDP_EW", config.atomBytes);
  if (x1 + x2 + y == 0)
    spec.require("SDP_BS", "ENABLE", "the SDP needs at least one stage");
  config.hasSdpX1 = x1 > 0;
  config.hasSdpX2 = x2 > 0;
  config.hasSdpY = y > 0;
  config.hasSdpLut = spec.enables("SDP_LUT") && config.hasSdpY;
  config.sdpXThroughput = x1 && x2 ? std::min(x1, x2) : x1 + x2 ? x1 + x2 : y;
  config.sdpYThroughput = std::max(y, 1);
  config.hasPdp = spec.enables("PDP");
  config.hasCdp = spec.enables("CDP");
  config.pdpThroughput = spec.number("PDP_THROUGHPUT");
  config.cdpThroughput = spec.number("CDP_THROUGHPUT");
}

void readMemoryPorts(const SpecChoices &spec, HardwareConfig &config) {
  spec.requireOneOf("PRIMARY_MEMIF_LATENCY", {"64", "256", "1024"});
  spec.requireOneOf("SECONDARY_MEMIF_LATENCY", {"64", "256", "1024", "x"});
  spec.requireOneOf("SECONDARY_MEMIF_MAX_BURST_LENGTH", {"1", "4", "x"});
  spec.requireOneOf("SECONDARY_MEMIF_WIDTH", {"64", "128", "256", "x"});
  config.memoryBusBytes = config.atomBytes;
  config.burstBeats = spec.number("PRIMARY_MEMIF_MAX_BURST_LENGTH");
  config.toleratedLatency = spec.number("PRIMARY_MEMIF_LATENCY");
  config.addressBits = spec.number("MEM_ADDRESS_WIDTH");
  config.hasSram = spec.enables("SECONDARY_MEMIF");
  const std::string bits = text(8 * config.atomBytes),
                    reason = text("a beat is one atom of MEMORY_ATOMIC_SIZE_", config.atomBytes);
  spec.require("PRIMARY_MEMIF_WIDTH", bits, reason);
  if (config.hasSram)
    spec.require("SECONDARY_MEMIF_WIDTH", bits, reason);
  // The two of the CDMA and the SDP's own, then one for each stage and engine.
  const int readers =
      3 + config.hasSdpX1 + config.hasSdpX2 + config.hasSdpY + config.hasPdp + config.hasCdp;
  if (spec.number("NUM_DMA_READ_CLIENTS") < readers)
    spec.require("NUM_DMA_READ_CLIENTS", text(readers),
                 text(readers, " of the enabled blocks read memory"));
  spec.value("NUM_DMA_WRITE_CLIENTS");
}

HardwareConfig scalableDesign(const SpecChoices &spec) {
  for (StringRef setting : kScalableSettings)
    spec.value(setting);
  // What is left of them in the RTL has nv_full's widths, and the CMAC has no Winograd adders.
  for (StringRef feature : {"WEIGHT_COMPRESSION", "WINOGRAD", "BATCH", "BDMA", "RUBIK"})
    spec.require(feature, "DISABLE", "only nv_full's RTL, on the branch nvdlav1, implements it");
  HardwareConfig config{.registerMap = RegisterMap::Scalable};
  config.hasInt16 = config.hasFp16 = false;
  config.hasWinograd = config.hasCompression = config.hasBatch = false;
  config.hasRubik = config.hasBdma = false;
  readConvolution(spec, config);
  readStreamEngines(spec, config);
  readMemoryPorts(spec, config);
  return config;
}

} // namespace

HardwareConfig parseSpec(StringRef contents) {
  constexpr size_t kMostBytes = 1 << 20;
  if (contents.size() > kMostBytes)
    refuse("a .spec file may have at most ", kMostBytes, " bytes");
  if (contents.contains('\0'))
    refuse("it is no text in ASCII or UTF-8; save it as that");
  const SpecChoices spec(preprocess(contents));
  const bool isScalable =
      llvm::any_of(kScalableSettings, [&](StringRef setting) { return spec.has(setting); });
  HardwareConfig config = isScalable ? scalableDesign(spec) : fixedDesign(spec);
  for (StringRef setting : kIdleSettings)
    spec.value(setting);
  config.name.clear();
  return config;
}

} // namespace dlac::nvdla
