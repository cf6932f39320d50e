#include "nvdla-sim/plan/rules/Checker.h"

namespace dlac::nvdla::sim {

std::string Checker::located(const std::string &message) const {
  return text(context_.prefix, operation_.label, ": ", message);
}

void Checker::expectRange(StringRef field, int64_t value, int64_t least, int64_t most) const {
  if (value < least || value > most)
    warn(field, " is ", value, ", outside its register's range ", least, "..", most);
}

void Checker::expectSigned(StringRef field, int64_t value, int bits) const {
  const int64_t limit = int64_t(1) << (bits - 1);
  expectRange(field, value, -limit, limit - 1);
}

void Checker::expectEqual(StringRef field, int64_t value, int64_t expected,
                          StringRef reason) const {
  if (value != expected)
    warn(field, " is ", value, " but must be ", expected, ", ", reason);
}

void Checker::expectMultiple(StringRef field, int64_t value, int64_t multiple) const {
  if (value % multiple != 0)
    warn(field, " is ", value, ", which is misaligned: it must be a multiple of ", multiple);
}

void Checker::requireCount(StringRef field, int64_t value, int64_t most) const {
  if (value == 0)
    fail(field, " is 0, outside its register's range 1..", most);
  expectRange(field, value, 1, most);
}

void Checker::requireEqual(StringRef field, int64_t value, int64_t expected,
                           StringRef reason) const {
  if (value != expected)
    fail(field, " is ", value, " but must be ", expected, ", ", reason);
}

void Checker::requireFeature(bool isPresent, StringRef what) const {
  if (!isPresent)
    fail("it needs ", what, ", which ", config().name, " lacks");
}

void Checker::requirePrecision(StringRef field, Precision precision) const {
  requireCode(field, precision, Precision::Fp16);
  requireFeature(precision != Precision::Int16 || config().hasInt16, text("int16 for ", field));
  requireFeature(precision != Precision::Fp16 || config().hasFp16, text("fp16 for ", field));
}

Shape Checker::shapeOf(StringRef field, const DataCube &cube) const {
  requireCount(text(field, ".width"), cube.width, maxExtent);
  requireCount(text(field, ".height"), cube.height, maxExtent);
  requireCount(text(field, ".channel"), cube.channel, maxExtent);
  return {cube.width, cube.height, cube.channel};
}

void Checker::expectShape(StringRef field, const DataCube &cube, Shape shape,
                          StringRef reason) const {
  expectEqual(text(field, ".width"), cube.width, shape.width, reason);
  expectEqual(text(field, ".height"), cube.height, shape.height, reason);
  expectEqual(text(field, ".channel"), cube.channel, shape.channels, reason);
}

int64_t Checker::stride(StringRef field, int64_t bytes) const {
  expectMultiple(field, bytes, config().atomBytes);
  return bytes & -int64_t(config().atomBytes);
}

MemoryOffset Checker::exactPlace(StringRef field, int16_t position, int64_t offset) const {
  const std::vector<MemoryOffset> &addresses = context_.addresses;
  if (position < 0 || size_t(position) >= addresses.size())
    fail(field, ".address is ", position, ", but the task has ", addresses.size(), " addresses");
  const MemoryOffset address = addresses[position];
  if (uint64_t(address.offset) > maxMemoryBytes)
    fail(field, " is out of bounds: its address has offset ", uint64_t(address.offset));
  return {address.memory, address.offset + offset};
}

MemoryOffset Checker::place(StringRef field, const DataCube &cube) const {
  if (cube.type > Location::Sram)
    fail(field, ".type is ", int(cube.type), ", but it must be in memory (0 or 1)");
  MemoryOffset place = exactPlace(field, cube.address, cube.offset);
  const MemoryDomain domain = memory().region(place.memory).domain;
  const bool usesSramPort = cube.type == Location::Sram;
  if (hasFirmware() && (usesSramPort || domain != MemoryDomain::Dram))
    warn(field, " is in SRAM, which NVIDIA's runtime never allocates");
  else if (usesSramPort && !config().hasSram)
    warn(field, " is in SRAM, and ", config().name, " has no port for it");
  else if (usesSramPort != (domain == MemoryDomain::Sram))
    warn(field, ".type is ", name(cube.type), ", but ", memory().nameOf(place.memory), " is in ",
         nameOf(domain));
  const int64_t address = memory().addressOf(place);
  place.offset -= address - stride(text("the address of ", field), address);
  return place;
}

Cube Checker::cube(StringRef field, const DataCube &descriptor, const CubeLayout &layout) const {
  Cube cube{layout, place(field, descriptor)};
  cube.lineStride = stride(text(field, ".line_stride"), descriptor.lineStride);
  cube.surfaceStride = stride(text(field, ".surf_stride"), descriptor.surfStride);
  return cube;
}

Cube Checker::featureCube(StringRef field, const DataCube &descriptor, Shape shape,
                          Precision precision) const {
  const Cube result =
      cube(field, descriptor, CubeLayout::packed(shape, precision, atomChannels(precision)));
  if (shape.width == 1 && shape.height == 1 && result.surfaceCount() > 1)
    expectEqual(text(field, ".surf_stride"), descriptor.surfStride, result.atomBytes(),
                "since a 1x1 cube must be packed");
  return result;
}

std::optional<std::string> Checker::overrun(StringRef field, const DmaExtent &extent) const {
  const int64_t size = memory().region(extent.start.memory).size;
  const int64_t end = extent.start.offset + extent.extentBytes();
  if (extent.start.offset >= 0 && end <= size)
    return std::nullopt;
  return text(field, " is out of bounds: it spans bytes ", extent.start.offset, "..", end - 1,
              " of ", memory().nameOf(extent.start.memory), ", which has ", size);
}

void Checker::requireModest(StringRef field, int64_t bytes) const {
  if (bytes > maxTransferBytes)
    fail(field, " has ", bytes, " bytes; the simulator's limit is ", maxTransferBytes);
}

void Checker::requireMostlyUsed(StringRef field, int64_t bytes, int64_t usedBytes) const {
  constexpr int64_t harmlessBytes = 256 << 10, mostWaste = 4;
  if (bytes > harmlessBytes && bytes / mostWaste > usedBytes)
    fail(field, " has ", bytes, " bytes, of which at most ", usedBytes,
         " can count; its sizes or strides are wrong");
}

void Checker::note(const Access &access) const {
  if (const auto problem = overrun(access.field, access.extent))
    fail(*problem);
  requireModest(access.field, access.extent.movedBytes());
  if (const int64_t runs = access.extent.joined().runCount(); runs > maxTransferRuns)
    fail(access.field, " has ", runs, " separate lines; the simulator's limit is ",
         maxTransferRuns);
  operation_.accesses.emplace_back(access).domain =
      memory().region(access.extent.start.memory).domain;
}

void Checker::reads(const char *field, const DmaExtent &extent, std::optional<int> queue) const {
  note({field, extent, false, queue.value_or(queue_)});
}

void Checker::writes(const char *field, const DmaExtent &extent) const {
  note({field, extent, true, queue_});
  requireMostlyUsed(field, extent.movedBytes(), extent.extentBytes());
}

void Checker::expectInside(StringRef field, const DmaExtent &fetched) const {
  if (const auto problem = overrun(text("the padding of ", field), fetched))
    warn(*problem);
}

std::optional<SharedBytes> Checker::constantBytes(const DmaExtent &extent) const {
  const MemoryRegion &region = memory().region(extent.start.memory);
  if (region.contents.empty() && !region.busAddress)
    return std::nullopt;
  return memory().read(extent.start, extent.runBytes);
}

} // namespace dlac::nvdla::sim
