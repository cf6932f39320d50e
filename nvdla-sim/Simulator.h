// Runs a loadable as NVIDIA's runtime, firmware and hardware would, to the last bit.
#pragma once

#include "loadable/Config.h"
#include "loadable/Loadable.h"

#include <functional>

namespace dlac::nvdla::sim {

/// The most that a loadable's memories may add up to.
inline constexpr uint64_t maxMemoryBytes = uint64_t(4) << 30;

/// Which code computes. All give the same bytes.
enum class InstructionSet {
  Best,   ///< The widest that the CPU has.
  Scalar, ///< Every product through the multiplier's carry-save steps: the oracle for the others.
  Portable,
  Avx2,
  Avx512,
};

bool isAvailable(InstructionSet instructions);

/// What an operation produced, as numbers in NCHW order. Integers are not scaled.
struct OperationOutput {
  int64_t batch = 0, channels = 0, height = 0, width = 0;
  std::vector<float> values;
};

/// An operation that has just completed. It is valid during the callback only.
struct CompletedOperation {
  size_t task = 0, index = 0;
  const Operation *operation = nullptr; ///< One of these two is set.
  const EmuOp *emuOperation = nullptr;

  /// Bytes of the loadable's memory with this id, as they are now. Refuses a range outside it.
  std::function<SharedBytes(uint16_t memory, uint64_t offset, uint64_t sizeBytes)> readMemory;
  /// Also of an SDP that feeds a PDP. Empty for a convolution and for BDMA.
  std::function<OperationOutput()> output;
};

struct Options {
  HardwareConfig config;
  DescriptorLayout descriptors = DescriptorLayout::Y2019;
  bool strict = false; ///< Refuse what would otherwise be a warning.
  int threads = 0;     ///< 0 for one per CPU.
  InstructionSet instructions = InstructionSet::Best;
  /// On bare metal, the limits of NVIDIA's runtime and Linux driver are no rules.
  Runtime runtime = Runtime::Linux;

  /// Called in the order of completion. The operations of a fused chain complete together, so a
  /// convolution's call already sees what its SDP or PDP wrote.
  std::function<void(const CompletedOperation &)> afterOperation;
};

struct Result {
  std::vector<std::vector<uint8_t>> outputs; ///< The bound buffers, by bind id.
  std::vector<std::string> warnings;         ///< Broken hardware rules that did not stop the run.
};

/// `inputs` are the raw bound buffers, by bind id. Everything is checked before anything runs.
/// Refuses what cannot execute, and under `strict` every broken rule, all in one message.
Result simulate(const Loadable &loadable, ArrayRef<ArrayRef<uint8_t>> inputs,
                const Options &options = {});

/// The checks alone: it returns the warnings and refuses as `simulate` does, but computes nothing.
std::vector<std::string> check(const Loadable &loadable, const Options &options = {});

} // namespace dlac::nvdla::sim
