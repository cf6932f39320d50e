// What the planning of one operation works with: it reports broken rules under the operation's
// name, resolves addresses, and notes each access to memory.
#pragma once

#include "nvdla-sim/memory/SimulatedMemory.h"
#include "nvdla-sim/plan/Plan.h"

namespace dlac::nvdla::sim {

/// Widths, heights and channel counts have 13-bit registers.
inline constexpr int maxExtent = 8192;
inline constexpr int maxBatch = 32;

/// The simulator's own limits on one transfer, which strides of 0 could otherwise make endless.
inline constexpr int64_t maxTransferBytes = int64_t(1) << 30, maxTransferRuns = 1 << 22;

struct TaskContext {
  const HardwareConfig &config;
  Runtime runtime;
  const SimulatedMemory &memory; ///< As it is before the operations run.
  std::vector<std::string> &warnings;
  std::string prefix;                  ///< Of messages, such as "task 0, ".
  std::vector<MemoryOffset> addresses; ///< What a descriptor's addresses are positions in.
};

class Checker {
public:
  /// `queue` is that of the accesses that name none.
  Checker(const TaskContext &context, PlannedOperation &operation, int queue)
      : context_(context), operation_(operation), queue_(queue) {}

  const HardwareConfig &config() const { return context_.config; }
  const SimulatedMemory &memory() const { return context_.memory; }
  const RegisterDetails &details() const { return operation_.details; }
  /// Whether NVIDIA's runtime and firmware stand between the operation and the hardware.
  bool hasFirmware() const { return context_.runtime == Runtime::Linux; }
  int atomChannels(Precision precision) const { return config().atomBytes / bytesOf(precision); }

  /// For what cannot execute.
  template <class... Parts>
  [[noreturn]] void fail(const Parts &...parts) const {
    throwError(located(text(parts...)));
  }
  /// For what the hardware forbids but the simulator can execute.
  template <class... Parts>
  void warn(const Parts &...parts) const {
    context_.warnings.push_back(located(text(parts...)));
  }

  /// These warn.
  void expectRange(StringRef field, int64_t value, int64_t least, int64_t most) const;
  void expectSigned(StringRef field, int64_t value, int bits) const;
  void expectEqual(StringRef field, int64_t value, int64_t expected, StringRef reason) const;
  void expectMultiple(StringRef field, int64_t value, int64_t multiple) const;
  /// Fails on 0, which a register that holds "count - 1" turns into all ones; warns above `most`.
  void requireCount(StringRef field, int64_t value, int64_t most) const;

  /// These fail.
  template <class Code>
  void requireCode(StringRef field, Code code, Code last) const {
    if (code > last)
      fail(field, " is ", int(code), ", but its codes end at ", int(last));
  }
  /// For where the engine would index by a field that contradicts another.
  void requireEqual(StringRef field, int64_t value, int64_t expected, StringRef reason) const;
  void requireFeature(bool isPresent, StringRef what) const;
  void requirePrecision(StringRef field, Precision precision) const;

  Shape shapeOf(StringRef field, const DataCube &cube) const;
  /// Warns unless the cube has that shape.
  void expectShape(StringRef field, const DataCube &cube, Shape shape, StringRef reason) const;

  /// The next three drop the bits below an atom, as the registers do, and warn if any is set.
  int64_t stride(StringRef field, int64_t bytes) const;
  MemoryOffset place(StringRef field, const DataCube &cube) const;
  /// `layout` with the descriptor's place and strides.
  Cube cube(StringRef field, const DataCube &descriptor, const CubeLayout &layout) const;
  Cube featureCube(StringRef field, const DataCube &descriptor, Shape shape, Precision) const;
  /// For the CPU, which needs no alignment.
  MemoryOffset exactPlace(StringRef field, int16_t address, int64_t offset) const;

  bool isInside(const DmaExtent &extent) const { return !overrun("", extent); }
  /// These fail outside the memory.
  void reads(const char *field, const DmaExtent &extent, std::optional<int> queue = {}) const;
  void writes(const char *field, const DmaExtent &extent) const;
  /// Warns if a fetch of whole atoms, of which only the start is used, leaves the memory.
  void expectInside(StringRef field, const DmaExtent &fetched) const;
  void requireModest(StringRef field, int64_t bytes) const;
  /// Fails if a large cube is mostly waste. This keeps an operation's work in proportion to the
  /// memory that it has, whatever its sizes and strides say.
  void requireMostlyUsed(StringRef field, int64_t bytes, int64_t usedBytes) const;

  /// What a memory holds before the operation runs, if that is known.
  std::optional<SharedBytes> constantBytes(const DmaExtent &extent) const;

private:
  std::string located(const std::string &message) const;
  std::optional<std::string> overrun(StringRef field, const DmaExtent &extent) const;
  void note(const Access &access) const;

  const TaskContext &context_;
  PlannedOperation &operation_;
  int queue_;
};

} // namespace dlac::nvdla::sim
