// NAME.cfg, the trace of the scalable design's testbench: one call a line, and a thread a block.
#include "nvdla-sim/registers/Interrupts.h"
#include "nvdla-sim/traces/DataFiles.h"
#include "nvdla-sim/traces/Lines.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::sim {
namespace {

Block cfgBlock(StringRef name) {
  StringRef bare = name;
  bare.consume_front_insensitive("NVDLA_");
  if (const std::optional<Block> block = blockNamed(bare))
    return *block;
  refuse("unknown block ", excerpt(name), "; blocks are named like NVDLA_SDP");
}

RegisterId cfgRegister(StringRef name) {
  const auto [block, rest] = name.split('.');
  // The manual ends every name in _0, after any number that it has already.
  for (StringRef bare : {rest.drop_back(rest.endswith("_0") ? 2 : 0), rest})
    if (const std::optional<RegisterId> id = registerNamed(cfgBlock(block), bare))
      return *id;
  refuse("unknown register ", excerpt(name), "; registers are named like NVDLA_SDP.D_OP_ENABLE_0");
}

/// NVIDIA's tests put 1 for the memory of a check, which its testbench takes as pri_mem.
MemoryDomain cfgMemory(StringRef name) {
  if (name.equals_insensitive("sec_mem"))
    return MemoryDomain::Sram;
  if (!name.equals_insensitive("pri_mem") && name != "0" && name != "1")
    refuse("the memory must be pri_mem or sec_mem, not ", excerpt(name));
  return MemoryDomain::Dram;
}

/// Ranges that touch become one memory.
std::vector<BusRange> merged(std::vector<BusRange> ranges) {
  llvm::sort(ranges, [](const BusRange &a, const BusRange &b) {
    return std::tie(a.domain, a.address) < std::tie(b.domain, b.address);
  });
  std::vector<BusRange> memories;
  for (const BusRange &range : ranges) {
    BusRange *last = memories.empty() ? nullptr : &memories.back();
    if (last && last->domain == range.domain && range.address - last->address <= last->sizeBytes)
      last->sizeBytes = std::max(last->sizeBytes, range.address - last->address + range.sizeBytes);
    else
      memories.push_back(range);
  }
  return memories;
}

class CfgParser {
public:
  explicit CfgParser(const DataReader &readData) : files_(readData, parseCfgData) {}

  Trace run(StringRef path, StringRef contents) {
    trace_ = {.path = path.str(), .usualConfig = "nv_small"};
    trace_.threads.resize(blockCount);
    forEachLine(path, contents, "//", [&](StringRef line, size_t number) {
      line_ = number;
      parseCall(line);
    });
    if (line_ == 0)
      refuse(path, ": it holds no command");
    trace_.memories = merged(std::move(trace_.memories));
    return std::move(trace_);
  }

private:
  using Kind = TraceCommand::Kind;

  struct Call {
    StringRef name, usage;
    size_t leastArguments, mostArguments;
    void (CfgParser::*parse)(Kind);
    Kind kind;
  };

  void parseCall(StringRef line) {
    static constexpr Call calls[] = {
        {"reg_write", "REGISTER, VALUE", 2, 2, &CfgParser::parseAccess, Kind::Write},
        {"reg_read", "REGISTER, NAME", 2, 2, &CfgParser::parseAccess, Kind::Read},
        {"reg_read_check", "REGISTER, VALUE", 2, 2, &CfgParser::parseAccess, Kind::CheckRead},
        {"poll_reg_equal", "REGISTER, VALUE", 2, 2, &CfgParser::parseAccess, Kind::Poll},
        {"sync_notify", "BLOCK, EVENT", 2, 2, &CfgParser::parseSync, Kind::Notify},
        {"sync_wait", "BLOCK, EVENT", 2, 2, &CfgParser::parseSync, Kind::Await},
        {"intr_notify", "INTERRUPT, EVENT", 2, 2, &CfgParser::parseInterrupt, Kind::Notify},
        {"mem_reserve", "MEMORY, ADDRESS, BYTES[, EVENT]", 3, 4, &CfgParser::parseMemory,
         Kind::Nothing},
        {"mem_init", "MEMORY, ADDRESS, BYTES, PATTERN[, EVENT]", 4, 5, &CfgParser::parseMemory,
         Kind::Fill},
        {"mem_load", "MEMORY, ADDRESS, \"FILE\"[, EVENT]", 3, 4, &CfgParser::parseMemory,
         Kind::Load},
        {"mem_release", "MEMORY, ADDRESS, EVENT", 3, 3, &CfgParser::parseRelease, Kind::Nothing},
        {"check_crc", "EVENT, MEMORY, ADDRESS, BYTES, CRC", 5, 5, &CfgParser::parseCheck,
         Kind::CheckCrc},
        {"check_file", "EVENT, MEMORY, ADDRESS, BYTES, \"FILE\"", 5, 5, &CfgParser::parseCheck,
         Kind::CheckImage},
        {"check_nothing", "EVENT", 1, 1, &CfgParser::parseCheck, Kind::Nothing}};

    auto [name, rest] = line.split('(');
    if (!rest.consume_back(";") || !(rest = rest.rtrim()).consume_back(")"))
      refuse("expected one call that ends in ');', not ", excerpt(line));
    arguments_.clear();
    rest.split(arguments_, ',');
    for (StringRef &argument : arguments_)
      argument = argument.trim();
    std::vector<StringRef> known;
    for (const Call &call : calls) {
      known.push_back(call.name);
      if (!name.rtrim().equals_insensitive(call.name))
        continue;
      if (arguments_.size() < call.leastArguments || arguments_.size() > call.mostArguments)
        refuse("expected ", call.name, "(", call.usage, ");");
      return (this->*call.parse)(call.kind);
    }
    refuse("unknown command ", excerpt(name), "; the commands are ", joined(known));
  }

  uint64_t number(size_t argument, int bits) const {
    return parseNumber(arguments_[argument], bits, 10);
  }

  size_t event(size_t argument) {
    const StringRef name = arguments_[argument];
    if (name.empty() || !llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
      refuse("an event's name has letters, digits and underscores, unlike ", excerpt(name));
    const auto [entry, isNew] = events_.try_emplace(name, trace_.events.size());
    if (isNew)
      trace_.events.push_back({name.str()});
    return entry->second;
  }

  std::shared_ptr<const MemoryImage> file(size_t argument) {
    StringRef name = arguments_[argument];
    if (!name.consume_front("\"") || !name.consume_back("\""))
      refuse("a file's name must be in double quotes, unlike ", excerpt(arguments_[argument]));
    return files_[name];
  }

  void addAfterEvent(size_t argument, TraceCommand command) {
    const size_t index = event(argument);
    trace_.events[index].commands.push_back(std::move(command));
  }

  void parseAccess(Kind kind) {
    const RegisterId id = cfgRegister(arguments_[0]);
    trace_.threads[int(id.block)].push_back(
        {kind, line_, id, 0, kind == Kind::Read ? 0 : uint32_t(number(1, 32))});
  }

  void parseSync(Kind kind) {
    trace_.threads[int(cfgBlock(arguments_[0]))].push_back(
        {.kind = kind, .line = line_, .event = event(1)});
  }

  void parseInterrupt(Kind) {
    const std::optional<uint32_t> bit = interruptNamed(arguments_[0]);
    if (!bit)
      refuse("unknown interrupt ", excerpt(arguments_[0]), "; the interrupts are ",
             interruptNames(UINT32_MAX));
    trace_.interrupts.push_back({*bit, event(1), line_});
  }

  /// X leaves the bytes unknown, which here is to leave them unwritten.
  void parsePattern(TraceCommand &command) const {
    constexpr StringRef patterns[] = {"ALL_ZERO", "ONES", "AFIVE", "FIVEA", "ADDR", "RANDOM", "X"};
    const StringRef *found = llvm::find(patterns, arguments_[3].upper());
    if (found == std::end(patterns))
      refuse("unknown pattern ", excerpt(arguments_[3]), "; the patterns are ", joined(patterns));
    if (*found == "X")
      command.kind = Kind::Nothing;
    else
      command.pattern = TraceCommand::Pattern(found - patterns);
  }

  void parseMemory(Kind kind) {
    TraceCommand command{kind, line_};
    // In mem_init a file only gives the size.
    if (kind == Kind::Load || (kind == Kind::Fill && arguments_[2].startswith("\"")))
      command.image = file(2);
    command.range = {cfgMemory(arguments_[0]), number(1, 64),
                     command.image ? command.image->endOffset : number(2, 32)};
    if (command.range.sizeBytes == 0)
      refuse("BYTES must be above 0");
    trace_.memories.push_back(command.range);
    if (kind == Kind::Fill)
      parsePattern(command);
    const size_t eventArgument = kind == Kind::Fill ? 4 : 3;
    if (arguments_.size() > eventArgument)
      addAfterEvent(eventArgument, std::move(command));
    else
      trace_.setup.push_back(std::move(command));
  }

  /// The memory stays.
  void parseRelease(Kind kind) {
    addAfterEvent(2,
                  {.kind = kind, .line = line_, .range{cfgMemory(arguments_[0]), number(1, 64)}});
  }

  void parseCheck(Kind kind) {
    TraceCommand command{kind, line_};
    if (kind != Kind::Nothing)
      command.range = {cfgMemory(arguments_[1]), number(2, 64), number(3, 32)};
    if (kind == Kind::CheckImage)
      command.image = file(4);
    if (kind == Kind::CheckCrc)
      command.value = number(4, 32);
    if (kind == Kind::CheckCrc && (command.range.address | command.range.sizeBytes) % 4 != 0)
      refuse("the address and the size of a CRC must be multiples of 4");
    addAfterEvent(0, std::move(command));
  }

  DataFiles files_;
  Trace trace_;
  llvm::StringMap<size_t> events_;
  size_t line_ = 0;
  SmallVector<StringRef, 5> arguments_;
};

} // namespace

Trace parseCfg(StringRef path, StringRef contents, const DataReader &readData) {
  return CfgParser(readData).run(path, contents);
}

} // namespace dlac::nvdla::sim
