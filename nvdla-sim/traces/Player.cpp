#include "nvdla-sim/traces/Player.h"

#include "nvdla-sim/registers/Device.h"
#include "nvdla-sim/traces/Lines.h"
#include "support/system/Files.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/CRC.h>
#include <llvm/Support/Path.h>

#include <bit>
#include <list>
#include <random>

namespace dlac::nvdla::sim {
namespace {

std::vector<uint8_t> patternBytes(TraceCommand::Pattern pattern, const BusRange &range) {
  using enum TraceCommand::Pattern;
  constexpr uint8_t constants[] = {0, 0xff, 0xa5, 0x5a, 0, 0};
  std::vector<uint8_t> bytes(range.sizeBytes, constants[int(pattern)]);
  std::minstd_rand random(range.address);
  for (size_t i = 0; pattern >= Address && i < bytes.size(); ++i)
    bytes[i] = pattern == Address ? range.address + i : random() >> 8;
  return bytes;
}

/// Calls `visit(offset, bytes)` for what the command's image has in its range.
void forEachPiece(const TraceCommand &command, auto visit) {
  for (const MemoryImage::Piece &piece : command.image->pieces)
    if (piece.offset < command.range.sizeBytes)
      visit(piece.offset,
            ArrayRef<uint8_t>(piece.bytes).take_front(command.range.sizeBytes - piece.offset));
}

bool accepts(const TraceCommand &command, uint32_t value) {
  value &= command.mask;
  return command.comparison == TraceCommand::Comparison::Equal    ? value == command.value
         : command.comparison == TraceCommand::Comparison::AtMost ? value <= command.value
                                                                  : value >= command.value;
}

class Player {
public:
  Player(const Trace &trace, const Options &options, WorkLimits limits)
      : trace_(trace), map_(options.config.registerMap), device_(options, limits),
        pipelines_(device_.pipelines()), events_(trace.events.size()) {
    for (const Trace::Interrupt &interrupt : trace.interrupts)
      interrupts_[std::countr_zero(interrupt.bit)].push_back(interrupt);
    interruptsLeft_ = trace.interrupts.size();
  }

  PlayResult run() {
    try {
      start();
      while (step()) {
      }
      if (result_.failures.empty())
        checkEnd();
    } catch (const Error &error) {
      refuse(place(), error.what());
    }
    return std::move(result_);
  }

private:
  using Kind = TraceCommand::Kind;

  struct Thread {
    ArrayRef<TraceCommand> commands; ///< Those that are left.
    Observed observed;
  };

  std::string place() const {
    return line_ == 0 ? text(trace_.path, ": ") : text(trace_.path, ":", line_, ": ");
  }

  uint32_t offsetIn(const TraceCommand &command) const {
    if (!command.named)
      return command.offset;
    if (command.named->block == Block::Rom && map_ == RegisterMap::Fixed)
      refuse("nv_full's design has no configuration ROM");
    return offsetOf(map_, *command.named);
  }

  void collectWarnings() {
    constexpr size_t mostKept = 1000;
    for (const std::string &warning : device_.takeWarnings())
      if (result_.warnings.size() < mostKept)
        result_.warnings.push_back(place() + warning);
  }

  template <class... Parts>
  void check(bool holds, const Parts &...parts) {
    ++result_.checkCount;
    if (!holds)
      result_.failures.push_back(text(place(), parts...));
  }

  void start() {
    for (const BusRange &memory : trace_.memories)
      pipelines_.map(memory);
    Observed nothing;
    for (const TraceCommand &command : trace_.setup)
      execute(command, nothing);
    for (const std::vector<TraceCommand> &commands : trace_.threads)
      if (!commands.empty())
        threads_.push_back({commands});
  }

  bool canRun(const TraceCommand &command) {
    line_ = command.line;
    if (command.kind == Kind::Poll || command.kind == Kind::CheckPoll)
      return accepts(command, device_.peek(offsetIn(command)));
    if (command.kind == Kind::WaitForLine)
      return pipelines_.interrupts().isLineHigh();
    return command.kind != Kind::Await || events_[command.event];
  }

  /// Runs the first line that can run. Only if there is none does time pass.
  bool step() {
    if (interruptsLeft_ != 0 && pipelines_.interrupts().isLineHigh()) {
      handleInterrupt();
      return true;
    }
    Thread *first = nullptr;
    for (Thread &thread : threads_)
      if (!thread.commands.empty() &&
          (!first || thread.commands[0].line < first->commands[0].line) &&
          canRun(thread.commands[0]))
        first = &thread;
    if (!first)
      return advance();
    execute(first->commands[0], first->observed);
    first->commands = first->commands.drop_front();
    return true;
  }

  bool advance() {
    for (const Thread &thread : threads_) {
      if (thread.commands.empty() || thread.commands[0].kind == Kind::Await)
        continue;
      const TraceCommand &command = thread.commands[0];
      line_ = command.line;
      if (command.kind == Kind::WaitForLine ? device_.advance()
                                            : device_.advanceFor(offsetIn(command), command.mask))
        return true;
      if (command.kind == Kind::CheckPoll) {
        check(false, mismatch(command), reasonsStuck());
        return false;
      }
    }
    return interruptsLeft_ != 0 && device_.advance();
  }

  void handleInterrupt() {
    Interrupts &interrupts = pipelines_.interrupts();
    const int index = std::countr_zero(interrupts.status() & ~interrupts.mask);
    line_ = 0;
    if (interrupts_[index].empty())
      refuse("the interrupt ", interruptNames(1U << index),
             " is neither masked nor taken by an intr_notify");
    const Trace::Interrupt taken = interrupts_[index].front();
    interrupts_[index].pop_front();
    --interruptsLeft_;
    line_ = taken.line;
    if (events_[taken.event])
      refuse("the event ", quoted(trace_.events[taken.event].name), " has been raised already");
    const Observed observed{interrupts.shownBy(taken.bit)};
    interrupts.clear(taken.bit);
    raise(taken.event, observed);
  }

  /// An event stays raised, so only the first time counts.
  void raise(size_t event, Observed observed) {
    if (events_[event])
      return;
    events_[event] = observed;
    for (const TraceCommand &command : trace_.events[event].commands)
      execute(command, observed);
  }

  std::string mismatch(const TraceCommand &command) {
    constexpr StringRef relations[] = {"", "at most ", "at least "};
    const std::optional<RegisterId> id = registerAt(map_, offsetIn(command));
    return text(id ? nameOf(*id) : text("offset ", hex(offsetIn(command))), " reads ",
                hex(device_.peek(offsetIn(command)) & command.mask), ", not ",
                relations[int(command.comparison)], hex(command.value));
  }

  void checkImage(const TraceCommand &command, ArrayRef<uint8_t> memory) {
    size_t compared = 0, wrongCount = 0;
    std::string first;
    forEachPiece(command, [&](uint64_t offset, ArrayRef<uint8_t> expected) {
      compared += expected.size();
      for (size_t i = 0; i < expected.size(); ++i)
        if (memory[offset + i] != expected[i] && wrongCount++ == 0)
          first = text(hex(command.range.address + offset + i), " holds ", hex(memory[offset + i]),
                       ", not ", hex(expected[i]));
    });
    if (compared == 0)
      refuse("the file has no byte in the range to check");
    result_.checkedBytes += compared;
    check(wrongCount == 0, wrongCount, " of ", compared, " bytes differ from the file; ", first);
  }

  void fill(const TraceCommand &command, const Observed &observed) {
    constexpr uint64_t pieceBytes = 1 << 20;
    const auto [domain, address, size] = command.range;
    for (uint64_t done = 0; done < size; done += pieceBytes) {
      const BusRange piece{domain, address + done, std::min(pieceBytes, size - done)};
      pipelines_.load(piece, patternBytes(command.pattern, piece), observed);
    }
  }

  void accessMemory(const TraceCommand &command, const Observed &observed) {
    const BusRange &range = command.range;
    pipelines_.bus().extentOf(range);
    if (command.kind == Kind::Fill)
      return fill(command, observed);
    if (command.kind == Kind::Load)
      return forEachPiece(command, [&](uint64_t offset, ArrayRef<uint8_t> bytes) {
        pipelines_.load({range.domain, range.address + offset, bytes.size()}, bytes, observed);
      });
    const SharedBytes bytes = pipelines_.dump(range, observed);
    if (command.kind == Kind::CheckImage)
      return checkImage(command, bytes.view());
    if (range.sizeBytes == 0)
      refuse("a CRC of 0 bytes checks nothing");
    result_.checkedBytes += range.sizeBytes;
    const uint32_t crc = llvm::crc32(bytes.view());
    check(crc == command.value, "the CRC of ", hex(range.sizeBytes), " bytes at ",
          hex(range.address), " is ", hex(crc), ", not ", hex(command.value));
  }

  void execute(const TraceCommand &command, Observed &observed) {
    line_ = command.line;
    switch (command.kind) {
    case Kind::Write:
      device_.write(offsetIn(command), command.value, observed);
      break;
    case Kind::CheckRead:
    case Kind::CheckPoll:
      check(accepts(command, device_.peek(offsetIn(command))), mismatch(command));
      [[fallthrough]];
    case Kind::Poll:
      device_.read(offsetIn(command), observed, command.mask);
      break;
    case Kind::Read: {
      // Nothing depends on the value, so it shows nothing.
      Observed ignored;
      device_.read(offsetIn(command), ignored);
      break;
    }
    case Kind::WaitForLine:
      device_.wait(observed);
      break;
    case Kind::Notify:
      raise(command.event, observed);
      break;
    case Kind::Await:
      observed.join(*events_[command.event]);
      break;
    case Kind::Nothing:
      break;
    default:
      accessMemory(command, observed);
    }
    collectWarnings();
  }

  std::string reasonsStuck() const {
    std::string reasons;
    for (const std::string &reason : pipelines_.stuckGroups())
      reasons += "\n  " + reason;
    return reasons;
  }

  /// What each line that is left waits for.
  std::vector<std::pair<size_t, std::string>> blockedLines() {
    std::vector<std::pair<size_t, std::string>> lines;
    auto awaits = [&](size_t event) {
      return text("the event ", quoted(trace_.events[event].name), " is never raised");
    };
    for (const Thread &thread : threads_)
      for (const TraceCommand &command : thread.commands.take_front(1))
        lines.emplace_back(command.line, command.kind == Kind::Await ? awaits(command.event)
                                         : command.kind == Kind::Poll
                                             ? "the poll never ends: " + mismatch(command)
                                             : "no interrupt comes");
    for (const std::list<Trace::Interrupt> &waiting : interrupts_)
      if (!waiting.empty())
        lines.emplace_back(waiting.front().line,
                           text("the interrupt ", interruptNames(waiting.front().bit),
                                waiting.front().bit & pipelines_.interrupts().mask
                                    ? " is masked"
                                    : " never comes"));
    for (size_t event = 0; event < events_.size() && lines.empty(); ++event)
      if (!events_[event] && !trace_.events[event].commands.empty())
        lines.emplace_back(trace_.events[event].commands.front().line, awaits(event));
    llvm::sort(lines);
    return lines;
  }

  void checkEnd() {
    std::string blocked;
    for (const auto &[line, reason] : blockedLines())
      blocked += text("\n  line ", line, ": ", reason);
    line_ = 0;
    if (!blocked.empty())
      refuse("deadlock: the trace cannot go on", blocked, reasonsStuck());
    Observed all;
    for (const Thread &thread : threads_)
      all.join(thread.observed);
    for (const std::optional<Observed> &event : events_)
      all.join(event.value_or(Observed()));
    pipelines_.checkEnd(all);
    collectWarnings();
  }

  const Trace &trace_;
  const RegisterMap map_;
  Device device_;
  Pipelines &pipelines_;
  std::vector<Thread> threads_;
  std::vector<std::optional<Observed>> events_;            ///< What each showed, once it is raised.
  std::array<std::list<Trace::Interrupt>, 32> interrupts_; ///< By bit, those still to come.
  size_t interruptsLeft_ = 0, line_ = 0;
  PlayResult result_;
};

/// NVIDIA's traces do not name their configuration, but pass on their own with the fewest warnings.
std::optional<std::string> betterConfigHint(const Trace &trace, const Options &options,
                                            WorkLimits limits) {
  if (trace.namedConfig == options.config.name)
    return std::nullopt;
  if (!trace.namedConfig.empty())
    return text("\n  the trace was written for ", quoted(trace.namedConfig), ", not ",
                options.config.name, "; give that to --config");
  std::optional<std::string> hint;
  std::pair<bool, size_t> best{true, SIZE_MAX};
  const RegisterMap usualMap = loadConfig(trace.usualConfig).registerMap;
  for (const HardwareConfig &config : builtInConfigs()) {
    if (config == options.config)
      continue;
    Options other = options;
    other.config = config;
    try {
      const PlayResult result = Player(trace, other, limits).run();
      const std::pair misfit(config.registerMap != usualMap, result.warnings.size());
      if (result.failures.empty() && result.checkCount > 0 && misfit < best) {
        best = misfit;
        hint = text("\n  the trace evidently needs another configuration than ",
                    options.config.name, "; it passes with --config ", config.name);
      }
    } catch (const Error &) {
      continue;
    }
  }
  return hint;
}

} // namespace

Trace readTrace(StringRef path) {
  const std::string extension = llvm::sys::path::extension(path).lower();
  if (extension != ".cfg" && extension != ".txn")
    refuse(path, ": a trace's name must end in .cfg or .txn");
  const DataReader readData = [&](StringRef name) {
    return readTextFile(llvm::sys::path::is_absolute(name)
                            ? name.str()
                            : joinPath(llvm::sys::path::parent_path(path), name));
  };
  const std::string contents = readTextFile(path);
  Trace trace = (extension == ".cfg" ? parseCfg : parseTxn)(path, contents, readData);
  StringRef first = StringRef(contents).take_until(isLineEnd).ltrim("/# \t");
  if (first.consume_front_insensitive("configuration:"))
    trace.namedConfig = first.trim().str();
  return trace;
}

PlayResult play(const Trace &trace, const Options &options, WorkLimits limits) {
  PlayResult result;
  try {
    result = Player(trace, options, limits).run();
  } catch (const Error &error) {
    refuse(error.what(), betterConfigHint(trace, options, limits).value_or(""));
  }
  if (!result.failures.empty())
    if (const std::optional<std::string> hint = betterConfigHint(trace, options, limits))
      refuse(result.failures.front(), *hint);
  return result;
}

} // namespace dlac::nvdla::sim
