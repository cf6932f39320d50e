// What a register program needs of one of NVIDIA's testbenches.
#pragma once

#include "support/system/OutputFile.h"
#include "targets/nvdla/export/registers/RegisterProgram.h"

namespace dlac::nvdla::exporter {

/// Both testbenches have their memories here.
inline constexpr uint32_t testbenchDram = 0x80000000, testbenchSram = 0x50000000;

/// Each call takes effect after all that came before. Ranges are in whole lines of a data file, and
/// `name` is the stem for that file.
class Testbench {
public:
  static constexpr uint32_t lineBytes = 32;

  virtual ~Testbench() = default;

  /// The memories as a run starts.
  virtual void fill(uint32_t address, ArrayRef<uint8_t> bytes, StringRef name) = 0;
  virtual void load(uint32_t address, ArrayRef<uint8_t> bytes, StringRef name) = 0;
  virtual void check(uint32_t address, ArrayRef<uint8_t> bytes, StringRef name) = 0;

  virtual void write(Register target, uint32_t value) = 0;
  /// Until it reads 1.
  virtual void poll(Register flag) = 0;
  virtual void await(const AwaitInterrupts &interrupts) = 0;
  virtual void comment(StringRef line) = 0;
};

/// NAME.cfg, for the UVM testbench of the scalable configurations.
std::unique_ptr<Testbench> cfgTestbench(const RegisterProgram &program, StringRef folder,
                                        StringRef name, OutputFiles &files);

/// input.txn, for the trace player under VCS or Verilator.
std::unique_ptr<Testbench> txnTestbench(const RegisterProgram &program, StringRef folder,
                                        OutputFiles &files);

/// "0x00 0x01 ..."
void printBytes(ArrayRef<uint8_t> bytes, llvm::raw_ostream &os);

} // namespace dlac::nvdla::exporter
