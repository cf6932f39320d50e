// The .dat files of traces. Each testbench has a format of its own.
#pragma once

#include "nvdla-sim/traces/Trace.h"

#include <llvm/ADT/StringMap.h>

namespace dlac::nvdla::sim {

/// Lines like `{offset:0x20, size:2, payload:0x01 0x02} ,` between braces.
MemoryImage parseCfgData(StringRef name, StringRef contents);
/// Lines of 32 bytes like `0x3f`; all other lines are skipped.
MemoryImage parseTxnData(StringRef name, StringRef contents);

/// Reads each file once, however often a trace names it.
class DataFiles {
public:
  using Parser = MemoryImage (*)(StringRef name, StringRef contents);

  DataFiles(const DataReader &read, Parser parse) : read_(read), parse_(parse) {}

  std::shared_ptr<const MemoryImage> operator[](StringRef name);

private:
  const DataReader &read_;
  Parser parse_;
  llvm::StringMap<std::shared_ptr<const MemoryImage>> images_;
};

} // namespace dlac::nvdla::sim
