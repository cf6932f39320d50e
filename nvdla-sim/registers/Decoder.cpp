#include "nvdla-sim/registers/Decoder.h"

namespace dlac::nvdla::sim {

DataCube Decoder::cubeAt(const Registers &registers, StringRef lowName, bool isInDram) const {
  const auto [before, after] = lowName.split("LOW");
  uint64_t address = registers.get(lowName);
  if (config().addressBits > 32)
    address |= uint64_t(registers.get(text(before, "HIGH", after))) << 32;
  auto name = [&] { return text(nameOf(registers.block()), ".", lowName); };
  if (!isInDram)
    checker().requireFeature(config().hasSram, text("the SRAM port for ", name()));
  const MemoryDomain domain = isInDram ? MemoryDomain::Dram : MemoryDomain::Sram;
  const std::optional<MemoryOffset> place = bus_.find(domain, address);
  if (!place)
    checker().fail(name(), " is out of bounds: there is no ", nameOf(domain), " at ", hex(address));
  context_.addresses.push_back(*place);
  return {isInDram ? Location::Dram : Location::Sram, int16_t(context_.addresses.size() - 1)};
}

DataCube Decoder::stridedCube(const Registers &registers, StringRef prefix, bool isInDram) const {
  DataCube cube = cubeAt(registers, text(prefix, "_BASE_ADDR_LOW"), isInDram);
  cube.lineStride = registers.get(text(prefix, "_LINE_STRIDE"));
  cube.surfStride = registers.get(text(prefix, "_SURFACE_STRIDE"));
  return cube;
}

void Decoder::requireSame(const Registers &a, const Registers &b, StringRef name,
                          uint32_t bits) const {
  requireSame(a, name, a.get(name) & bits, b, b.get(name) & bits);
}

void Decoder::requireSame(const Registers &registers, StringRef field, int64_t value,
                          const Registers &other, int64_t expected) const {
  if (value != expected)
    checker().fail(nameOf(registers.block()), "'s ", field, " is ", hex(value), ", but ",
                   nameOf(other.block()), " works with ", hex(expected));
}

void Decoder::requireNansKept(const Registers &registers, bool flushes, Precision precision) const {
  if (flushes && precision == Precision::Fp16)
    checker().fail(nameOf(registers.block()), "'s nan_to_zero is not simulated in fp16");
}

} // namespace dlac::nvdla::sim
