// Small operations as lists of register writes, and a device to write them to.
#pragma once

#include "nvdla-sim/registers/Device.h"
#include "tests/unit/sim/Support.h"

#include <numeric>

namespace dlac::nvdla::sim {

/// Names are like "SDP.D_CVT_SCALE".
using Writes = std::vector<std::pair<std::string, uint32_t>>;

inline Writes operator+(Writes first, const Writes &second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline Writes inBlock(StringRef block, Writes writes) {
  for (auto &write : writes)
    write.first = text(block, ".", write.first);
  return writes;
}

inline Writes inEach(std::initializer_list<StringRef> blocks, StringRef name, uint32_t value) {
  Writes writes;
  for (StringRef block : blocks)
    writes.emplace_back(text(block, ".", name), value);
  return writes;
}

inline Writes enable(std::initializer_list<StringRef> blocks) {
  return inEach(blocks, "D_OP_ENABLE", 1);
}

/// Four buffers of 256 bytes. Every cube here is one line of two pixels by eight int8 channels.
inline constexpr uint32_t bufferA = 0x80000000, bufferB = bufferA + 0x100,
                          bufferC = bufferA + 0x200, bufferD = bufferA + 0x300;

inline Writes twoPixels(StringRef prefix = "D_DATA_CUBE_") {
  return {{text(prefix, "WIDTH"), 1}, {text(prefix, "HEIGHT"), 0}, {text(prefix, "CHANNEL"), 7}};
}

inline Writes placedAt(StringRef prefix, uint32_t address) {
  return {{text(prefix, "_BASE_ADDR_LOW"), address},
          {text(prefix, "_LINE_STRIDE"), 64},
          {text(prefix, "_SURFACE_STRIDE"), 64}};
}

inline Writes sdpWriting(uint32_t to) {
  return inBlock("SDP", twoPixels() + placedAt("D_DST", to) +
                            Writes{{"D_DST_DMA_CFG", 1},
                                   {"D_CVT_SCALE", 1},
                                   {"D_DP_BS_CFG", 1},
                                   {"D_DP_BN_CFG", 1},
                                   {"D_DP_EW_CFG", 1}});
}

inline Writes sdpCopy(uint32_t from, uint32_t to) {
  return sdpWriting(to) + inBlock("SDP_RDMA", twoPixels() + placedAt("D_SRC", from) +
                                                  Writes{{"D_SRC_DMA_CFG", 1},
                                                         {"D_FEATURE_MODE_CFG", 0},
                                                         {"D_BRDMA_CFG", 1},
                                                         {"D_NRDMA_CFG", 1},
                                                         {"D_ERDMA_CFG", 1}});
}

/// The maximum of a 1x1 window.
inline Writes pdpCopy(uint32_t from, uint32_t to) {
  return inBlock("PDP_RDMA", twoPixels("D_DATA_CUBE_IN_") + placedAt("D_SRC", from) +
                                 Writes{{"D_SRC_RAM_CFG", 1}}) +
         inBlock("PDP", twoPixels("D_DATA_CUBE_IN_") + twoPixels("D_DATA_CUBE_OUT_") +
                            placedAt("D_DST", to) +
                            Writes{{"D_DST_RAM_CFG", 1}, {"D_OPERATION_MODE_CFG", 0x11}});
}

/// Eight 1x1 kernels on nv_small, with the SDP behind them.
inline Writes conv1x1(uint32_t from, uint32_t weights, uint32_t to) {
  const std::initializer_list<StringRef> both{"CDMA", "CSC"};
  return sdpWriting(to) + Writes{{"SDP.D_FEATURE_MODE_CFG", 1}} +
         inEach({"CDMA", "CSC", "CMAC_A", "CMAC_B", "CACC"}, "D_MISC_CFG", 0) +
         inEach(both, "D_ENTRY_PER_SLICE", 1) + inEach(both, "D_WEIGHT_BYTES", 64) +
         inEach({"CSC", "CACC"}, "D_DATAOUT_SIZE_0", 1) +
         inEach({"CSC", "CACC"}, "D_DATAOUT_SIZE_1", 7) +
         inBlock("CSC", {{"D_DATAIN_SIZE_EXT_0", 1},
                         {"D_DATAIN_SIZE_EXT_1", 7},
                         {"D_WEIGHT_SIZE_EXT_1", 0x70007},
                         {"D_ATOMICS", 1}}) +
         inBlock("CDMA", {{"D_DATAIN_SIZE_0", 1},
                          {"D_DATAIN_SIZE_1", 7},
                          {"D_DAIN_RAM_TYPE", 1},
                          {"D_DAIN_ADDR_LOW_0", from},
                          {"D_LINE_STRIDE", 64},
                          {"D_WEIGHT_SIZE_0", 7},
                          {"D_WEIGHT_SIZE_1", 7},
                          {"D_WEIGHT_RAM_TYPE", 1},
                          {"D_WEIGHT_ADDR_LOW", weights}});
}

inline const Writes startSdp = enable({"SDP_RDMA", "SDP"}), startPdp = enable({"PDP_RDMA", "PDP"}),
                    startConv = enable({"SDP", "CACC", "CMAC_A", "CMAC_B", "CSC", "CDMA"});

inline uint32_t offsetNamed(StringRef name, RegisterMap map) {
  const auto [block, rest] = name.split('.');
  return offsetOf(map, registerNamed(blockNamed(block).value(), rest).value());
}

/// A strict device. Buffer A counts from 0, and the convolution buffer is seen to be cleared.
class Bench {
public:
  explicit Bench(StringRef name = "nv_small", bool isStrict = true)
      : config(loadConfig(name)), device({.config = config, .strict = isStrict, .threads = 1}) {
    device.pipelines().map({MemoryDomain::Dram, bufferA, 0x400});
    std::vector<uint8_t> counting(0x100);
    std::iota(counting.begin(), counting.end(), 0);
    load(bufferA, counting);
    poll("CDMA.S_CBUF_FLUSH_STATUS", 1);
  }

  void write(const Writes &writes) {
    for (const auto &[name, value] : writes)
      device.write(offsetNamed(name, config.registerMap), value, observed);
    device.takeWarnings();
  }

  uint32_t read(StringRef name, uint32_t usedBits = UINT32_MAX) {
    return device.read(offsetNamed(name, config.registerMap), observed, usedBits);
  }

  void poll(StringRef name, uint32_t bits) {
    while ((read(name, bits) & bits) != bits)
      if (!device.advanceFor(offsetNamed(name, config.registerMap), bits))
        refuse("the poll never ends");
  }

  /// Waits for an interrupt such as "SDP_0", and clears it.
  void await(StringRef interrupt) {
    poll("GLB.S_INTR_STATUS", interruptNamed(interrupt).value());
    write({{"GLB.S_INTR_STATUS", *interruptNamed(interrupt)}});
  }

  void load(uint32_t address, const std::vector<uint8_t> &bytes) {
    device.pipelines().load({MemoryDomain::Dram, address, bytes.size()}, bytes, observed);
    device.takeWarnings();
  }

  std::vector<uint8_t> dump(uint32_t address, size_t size = 8) {
    const SharedBytes bytes =
        device.pipelines().dump({MemoryDomain::Dram, address, size}, observed);
    device.takeWarnings();
    return bytes.view().vec();
  }

  void end() {
    device.pipelines().checkEnd(observed);
    device.takeWarnings();
  }

  const HardwareConfig config;
  Device device;
  Observed observed;
};

#define EXPECT_REFUSED(statement, words) EXPECT_TRUE(mentions(refusalOf([&] { statement; }), words))

} // namespace dlac::nvdla::sim
