// The trace player runs one command after another.
#include "support/system/Files.h"
#include "targets/nvdla/export/traces/Testbench.h"

#include <llvm/Support/Format.h>

namespace dlac::nvdla::exporter {
namespace {

class TxnTestbench final : public Testbench {
public:
  TxnTestbench(RegisterMap map, StringRef folder, OutputFiles &files)
      : map_(map), folder_(folder), files_(files), os_(files.open(joinPath(folder, "input.txn"))) {}

  void fill(uint32_t address, ArrayRef<uint8_t> bytes, StringRef name) override {
    load(address, bytes, name);
  }
  void load(uint32_t address, ArrayRef<uint8_t> bytes, StringRef name) override {
    transfer("load_mem", address, bytes, name);
  }
  void check(uint32_t address, ArrayRef<uint8_t> bytes, StringRef name) override {
    transfer("dump_mem", address, bytes, name);
  }

  void write(Register target, uint32_t value) override {
    if (!std::exchange(hasMasked_, true))
      unmask(0);
    access("write_reg", target, {value});
  }
  void poll(Register flag) override { access("read_reg", flag, {1, 1}); }

  /// `wait` ends on any interrupt, so they are unmasked one by one. Writes are posted, and the last
  /// read gives the line time to fall.
  void await(const AwaitInterrupts &interrupts) override {
    const Register status = registerOf(Block::Glb, "S_INTR_STATUS");
    for (uint32_t left = interrupts.awaited; left != 0; left &= left - 1) {
      const uint32_t bit = left & -left;
      unmask(bit);
      os_ << "wait\n";
      access("read_reg", status, {bit, bit});
      write(status, bit == left ? bit | (interrupts.cleared & ~interrupts.awaited) : bit);
      access("read_reg", status, {bit, 0});
    }
  }

  void comment(StringRef line) override { os_ << "# " << line << "\n"; }

private:
  static llvm::FormattedNumber word(uint32_t number) { return llvm::format_hex(number, 10); }

  void unmask(uint32_t bits) {
    const Register mask = registerOf(Block::Glb, "S_INTR_MASK");
    access("write_reg", mask, {allInterrupts & ~bits});
    access("read_reg", mask, {allInterrupts, allInterrupts & ~bits});
  }

  void access(StringRef command, Register target, ArrayRef<uint32_t> numbers) {
    os_ << command << " " << word(0xffff0000 + target.address(map_) / 4);
    for (uint32_t number : numbers)
      os_ << " " << word(number);
    os_ << " #" << nameOf(target.block) << "." << target.name() << "_0\n";
  }

  void transfer(StringRef command, uint32_t address, ArrayRef<uint8_t> bytes, StringRef name) {
    os_ << command << " " << word(address) << " " << word(bytes.size()) << " " << name << ".dat\n";
    llvm::raw_ostream &os = files_.open(joinPath(folder_, text(name, ".dat")));
    for (size_t offset = 0; offset < bytes.size(); offset += lineBytes) {
      printBytes(bytes.slice(offset, lineBytes), os);
      os << "\n";
    }
  }

  const RegisterMap map_;
  const std::string folder_;
  OutputFiles &files_;
  llvm::raw_ostream &os_;
  bool hasMasked_ = false;
};

} // namespace

std::unique_ptr<Testbench> txnTestbench(const RegisterProgram &program, StringRef folder,
                                        OutputFiles &files) {
  constexpr int64_t memoryBytes = 256 << 20;
  const MemoryMap &memories = program.memories;
  const int64_t most = std::max(memories.bytesOf(Region::Weights) + memories.bytesOf(Region::Arena),
                                memories.bytesOf(Region::Sram));
  if (most > memoryBytes)
    refuse("it needs ", most, " bytes, and a memory of the trace player has ", memoryBytes,
           "; use --format cfg or baremetal");
  return std::make_unique<TxnTestbench>(program.config.registerMap, folder, files);
}

} // namespace dlac::nvdla::exporter
