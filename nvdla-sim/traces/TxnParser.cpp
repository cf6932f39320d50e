// input.txn, the trace of nv_full's testbench: one command a line, run in order.
#include "nvdla-sim/traces/DataFiles.h"
#include "nvdla-sim/traces/Lines.h"

namespace dlac::nvdla::sim {
namespace {

constexpr uint64_t txnMemoryBytes = 256 << 20;
constexpr BusRange txnMemories[] = {{MemoryDomain::Dram, 0x80000000, txnMemoryBytes},
                                    {MemoryDomain::Sram, 0x50000000, txnMemoryBytes}};

/// The low half of the address counts words.
uint32_t txnRegister(StringRef word) {
  return parseNumber(word, 32, 0) % 0x10000 * 4;
}

TraceCommand parseReadReg(ArrayRef<StringRef> words) {
  if (words.size() < 4 || words.size() > 6)
    refuse("expected read_reg ADDRESS MASK VALUE, or read_reg ADDRESS MASK ==|<=|>= VALUE [TRIES]");
  TraceCommand command{.kind = TraceCommand::Kind::CheckPoll, .offset = txnRegister(words[1])};
  command.mask = parseNumber(words[2], 32, 0);
  command.value = parseNumber(words[words.size() == 4 ? 3 : 4], 32, 0);
  if (words.size() == 6)
    parseNumber(words[5], 32, 10);
  if (words.size() > 4 && words[3] != "==") {
    if (words[3] != "<=" && words[3] != ">=")
      refuse("the comparison must be ==, <= or >=, not ", excerpt(words[3]));
    command.comparison =
        words[3] == "<=" ? TraceCommand::Comparison::AtMost : TraceCommand::Comparison::AtLeast;
  }
  return command;
}

TraceCommand parseMemoryCommand(ArrayRef<StringRef> words, bool isDump, DataFiles &files) {
  if (words.size() != 4)
    refuse("expected ", words[0], " ADDRESS BYTES FILE");
  TraceCommand command{isDump ? TraceCommand::Kind::CheckImage : TraceCommand::Kind::Load};
  const uint64_t address = parseNumber(words[1], 64, 0), size = parseNumber(words[2], 32, 0);
  const bool isSram = address / txnMemoryBytes == txnMemories[1].address / txnMemoryBytes;
  command.range = {isSram ? MemoryDomain::Sram : MemoryDomain::Dram, address, size};
  // A recorded trace names the file that the testbench writes, beside the one that it expects.
  std::string name = words[3].str();
  if (const size_t at = name.find("chiplib_replay"); isDump && at != std::string::npos)
    name.replace(at, strlen("chiplib_replay"), "chiplib_dump");
  command.image = files[name];
  if (size == 0 || command.image->endOffset < size)
    refuse("BYTES is ", size, ", but must be 1 to the ", command.image->endOffset, " that ",
           excerpt(name), " holds in lines of 32 bytes like 0x3f");
  return command;
}

TraceCommand parseTxnCommand(ArrayRef<StringRef> words, DataFiles &files) {
  const std::string name = words[0].lower();
  if (name == "wait")
    return {TraceCommand::Kind::WaitForLine};
  if (name == "read_reg")
    return parseReadReg(words);
  if (name == "load_mem" || name == "dump_mem")
    return parseMemoryCommand(words, name == "dump_mem", files);
  if (name != "write_reg")
    refuse("unknown command ", excerpt(words[0]),
           "; the commands are write_reg, read_reg, wait, load_mem and dump_mem");
  if (words.size() != 3)
    refuse("expected write_reg ADDRESS VALUE");
  return {.kind = TraceCommand::Kind::Write,
          .offset = txnRegister(words[1]),
          .value = uint32_t(parseNumber(words[2], 32, 0))};
}

} // namespace

Trace parseTxn(StringRef path, StringRef contents, const DataReader &readData) {
  DataFiles files(readData, parseTxnData);
  std::vector<TraceCommand> commands;
  forEachLine(path, contents, "#", [&](StringRef line, size_t number) {
    commands.push_back(parseTxnCommand(wordsOf(line), files));
    commands.back().line = number;
  });
  if (commands.empty())
    refuse(path, ": it holds no command");
  Trace trace{.path = path.str(),
              .usualConfig = "nv_full",
              .memories{std::begin(txnMemories), std::end(txnMemories)}};
  trace.threads.push_back(std::move(commands));
  return trace;
}

} // namespace dlac::nvdla::sim
