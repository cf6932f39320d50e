// The testbench runs each block's commands as a thread of its own, so an event passes from block to
// block to keep one order.
#include "support/system/Files.h"
#include "targets/nvdla/export/traces/Testbench.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/CRC.h>
#include <llvm/Support/Format.h>

namespace dlac::nvdla::exporter {
namespace {

class CfgTestbench final : public Testbench {
public:
  CfgTestbench(const RegisterProgram &program, StringRef folder, StringRef name, OutputFiles &files)
      : folder_(folder), name_(name), files_(files),
        os_(files.open(joinPath(folder, text(name, ".cfg")))) {
    // An interrupt that is not masked must be listed each time that it is raised.
    for (const Step &step : program.steps)
      if (const auto *await = std::get_if<AwaitInterrupts>(&step))
        unmasked_ |= await->awaited;
  }

  void fill(uint32_t address, ArrayRef<uint8_t> bytes, StringRef name) override {
    os_ << "mem_init(" << memoryAt(address) << ", " << hex(bytes.size()) << ", ALL_ZERO);\n";
    if (!isZero(bytes))
      os_ << "mem_load(" << memoryAt(address) << ", " << dataFile(bytes, name, true) << ");\n";
  }

  void load(uint32_t address, ArrayRef<uint8_t> bytes, StringRef name) override {
    const std::string event = notify();
    os_ << text("mem_load(", memoryAt(address), ", ", dataFile(bytes, name, false), ", ", event,
                ");\n");
    letTimePass();
  }

  void check(uint32_t address, ArrayRef<uint8_t> bytes, StringRef) override {
    const std::string event = notify();
    os_ << text("check_crc(", event, ", ", memoryAt(address), ", ", hex(bytes.size()), ", ",
                hex(llvm::crc32(bytes)), ");\n");
    letTimePass();
  }

  void write(Register target, uint32_t value) override {
    if (!std::exchange(hasMasked_, true))
      write(registerOf(Block::Glb, "S_INTR_MASK"), allInterrupts & ~unmasked_);
    call("reg_write", target, value);
  }

  void poll(Register flag) override { call("poll_reg_equal", flag, 1); }

  void await(const AwaitInterrupts &interrupts) override {
    const uint32_t due = interrupts.cleared & unmasked_ & ~listedFetches_;
    for (int bit = 0; bit < 32; ++bit)
      if (due >> bit & 1) {
        const std::string event = newEvent();
        os_ << text("intr_notify(", interruptName(bit), ", ", event, ");\nsync_wait(",
                    nameOf(current_), ", ", event, ");\n");
      }
    listedFetches_ &= ~interrupts.cleared;
    listedFetches_ |= interrupts.awaited & interruptsOf(Block::Cdma);
  }

  void comment(StringRef line) override { os_ << "// " << line << "\n"; }

private:
  static llvm::FormattedNumber hex(uint64_t number) { return llvm::format_hex(number, 0); }

  static bool isZero(ArrayRef<uint8_t> bytes) {
    return llvm::all_of(bytes, [](uint8_t byte) { return byte == 0; });
  }

  static std::string memoryAt(uint32_t address) {
    return text(address < testbenchDram ? "sec_mem, " : "pri_mem, ", hex(address));
  }

  /// Gives its name in quotes.
  std::string dataFile(ArrayRef<uint8_t> bytes, StringRef name, bool skipsZeros) {
    // The other testbench's data files have another syntax, and may share the folder.
    const std::string file = text(name_, "_", name, ".dat");
    llvm::raw_ostream &os = files_.open(joinPath(folder_, file));
    os << "{\n";
    for (size_t offset = 0; offset < bytes.size(); offset += lineBytes) {
      const ArrayRef<uint8_t> line = bytes.slice(offset, lineBytes);
      if (skipsZeros && isZero(line))
        continue;
      os << "{offset:" << hex(offset) << ", size:" << lineBytes << ", payload:";
      printBytes(line, os);
      os << "} ,\n";
    }
    os << "}\n";
    return text("\"", file, "\"");
  }

  std::string newEvent() { return text("sync_id_", eventCount_++); }

  /// An event for the point that the program has reached.
  std::string notify() {
    std::string event = newEvent();
    os_ << "sync_notify(" << nameOf(current_) << ", " << event << ");\n";
    return event;
  }

  /// What an event starts takes no time, so it is over after any access.
  void letTimePass() { write(registerOf(Block::Glb, "S_INTR_STATUS"), 0); }

  void call(StringRef command, Register target, uint32_t value) {
    if (target.block != current_) {
      const std::string event = notify();
      current_ = target.block;
      os_ << "sync_wait(" << nameOf(current_) << ", " << event << ");\n";
    }
    os_ << text(command, "(", nameOf(current_), ".", target.name(), "_0, ", hex(value), ");\n");
  }

  const std::string folder_, name_;
  OutputFiles &files_;
  llvm::raw_ostream &os_;
  Block current_ = Block::Glb;
  size_t eventCount_ = 0;
  uint32_t unmasked_ = 0, listedFetches_ = 0;
  bool hasMasked_ = false;
};

} // namespace

std::unique_ptr<Testbench> cfgTestbench(const RegisterProgram &program, StringRef folder,
                                        StringRef name, OutputFiles &files) {
  return std::make_unique<CfgTestbench>(program, folder, name, files);
}

} // namespace dlac::nvdla::exporter
