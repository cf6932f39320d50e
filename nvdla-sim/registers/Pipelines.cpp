#include "nvdla-sim/registers/Pipelines.h"

#include "nvdla-sim/registers/Decoder.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::sim {
namespace {

/// Each chain has one of these, and the first that it has stands for it.
constexpr Block coreBlocks[] = {Block::Sdp, Block::Pdp, Block::Cdp, Block::Rubik};

/// An engine's block that raises its interrupt, and the one that reads for it if it is enabled.
struct EngineBlocks {
  Engine engine;
  Block last, reader;
};

/// Upstream first.
constexpr EngineBlocks engineBlocks[] = {{Engine::Conv, Block::Cacc, Block::Cdma},
                                         {Engine::Sdp, Block::Sdp, Block::SdpRdma},
                                         {Engine::Pdp, Block::Pdp, Block::PdpRdma},
                                         {Engine::Cdp, Block::Cdp, Block::CdpRdma},
                                         {Engine::Rubik, Block::Rubik, Block::Rubik}};

} // namespace

SmallVector<int, 2> queuesOf(Block block) {
  if (block == Block::Cdma)
    return {dataFetchQueue, weightFetchQueue};
  for (const EngineBlocks &engine : engineBlocks)
    if (block == engine.last || block == engine.reader)
      return {int(engine.engine)};
  return {int(block == Block::Bdma ? Engine::Bdma : Engine::Conv)};
}

/// A chain while it is put together.
struct Pipelines::Launch {
  TaskContext context;
  FusedOperations layer;
  FusedChain order;
  SmallVector<int, 3> groups;
  Clock clock;
};

Pipelines::Pipelines(const Options &options, WorkLimits limits, std::vector<std::string> &warnings)
    : config_(options.config), warnings_(warnings), planner_(hazards_, "the run", limits),
      runner_(bus_.memory(), options) {
  for (int block = 0; block < blockCount; ++block)
    blocks_.emplace_back(Block(block), config_.registerMap);
}

TaskContext Pipelines::newContext() {
  return {config_, Runtime::BareMetal, bus_.memory(), warnings_};
}

void Pipelines::map(const BusRange &range) {
  bus_.map(range);
  hazards_.addMemory();
}

DmaExtent Pipelines::noteCpuAccess(const BusRange &range, bool isWrite, const Observed &observed) {
  const DmaExtent extent = bus_.extentOf(range);
  PlannedOperation access{.index = operationCount_++, .label = "the CPU"};
  access.accesses.push_back({isWrite ? "a load" : "a dump", extent, isWrite, cpuQueue});
  Clock clock = observed.clock;
  clock[cpuQueue] = cpuAccessCount_;
  const TaskContext context = newContext();
  planner_.account(access, {access.index, cpuAccessCount_++, clock, clock},
                   Checker(context, access, cpuQueue));
  return extent;
}

void Pipelines::load(const BusRange &range, ArrayRef<uint8_t> bytes, const Observed &observed) {
  bus_.memory().write(noteCpuAccess(range, true, observed), bytes);
}

SharedBytes Pipelines::dump(const BusRange &range, const Observed &observed) {
  const DmaExtent extent = noteCpuAccess(range, false, observed);
  return bus_.memory().read(extent.start, extent.runBytes);
}

void Pipelines::enable(Block which, Observed &observed) {
  RegisterGroup &group = block(which).produced();
  group.state = RegisterGroup::State::Enabled;
  group.enableTime = ++enableCount_;
  group.enableNumber = observed.enabled[int(which)] = ++block(which).enabledCount;
  group.whenEnabled = observed;
  group.whenEnabled.clock[cpuQueue] = cpuAccessCount_;
  launchAll();
}

/// The blocks that the next operation of `core` runs with, itself included.
Pipelines::Blocks Pipelines::blocksWith(Block core) const {
  using enum Block;
  const Registers &registers = block(core).next().registers;
  Blocks blocks{core};
  if (core == Sdp && sdpReadsOnTheFly(registers))
    blocks.append({Cacc, CmacA, CmacB, Csc, Cdma});
  if (core == Sdp && sdpNeedsRdma(registers))
    blocks.push_back(SdpRdma);
  if (core == Sdp && sdpFeedsPdp(registers))
    blocks.push_back(Pdp);
  if (core == Pdp)
    blocks.push_back(pdpReadsOnTheFly(registers) ? Sdp : PdpRdma);
  if (core == Cdp)
    blocks.push_back(CdpRdma);
  return blocks;
}

bool Pipelines::canLaunch(Block core) const {
  auto isReady = [&](Block b) { return block(b).next().state == RegisterGroup::State::Enabled; };
  if (!isReady(core))
    return false;
  const Blocks blocks = blocksWith(core);
  return llvm::all_of(blocks, isReady) &&
         (!llvm::is_contained(blocks, Block::Pdp) ||
          pdpReadsOnTheFly(block(Block::Pdp).next().registers) == (core == Block::Sdp));
}

void Pipelines::launchAll() {
  BlockRegisters &rdma = block(Block::SdpRdma);
  for (bool hasLaunched = true; std::exchange(hasLaunched, false);) {
    while (rdma.next().state == RegisterGroup::State::Enabled &&
           !sdpRdmaFetches(rdma.next().registers, config_))
      rdma.launchNext(rdma.groups[(rdma.launchedCount + 1) % 2].end);
    rdma.finish(interrupts_.raised());
    for (Block core : coreBlocks)
      if (!hasLaunched && canLaunch(core)) {
        launch(blocksWith(core));
        hasLaunched = true;
      }
  }
}

/// Between the sequencer and the accumulator nothing can hold data back, so there the order must be
/// certain even between the threads of a trace.
void Pipelines::checkEnableOrder(const Blocks &blocks) {
  using enum Block;
  constexpr std::pair<Block, Block> feeds[] = {{Cdma, Csc}, {Csc, CmacA}, {Csc, CmacB},
                                               {Csc, Cacc}, {Csc, Sdp},   {Sdp, Pdp}};
  for (const auto &[from, to] : feeds) {
    if (!llvm::is_contained(blocks, from) || !llvm::is_contained(blocks, to))
      continue;
    const RegisterGroup &first = block(to).next(), &second = block(from).next();
    const bool mustBeCertain = to > Csc && to <= Cacc;
    if (second.enableTime < first.enableTime ||
        (mustBeCertain && second.whenEnabled.enabled[int(to)] < first.enableNumber))
      warnings_.push_back(text(nameOf(from), " is not enabled after ", nameOf(to),
                               ", which it feeds; a chain must be enabled back to front"));
  }
}

void Pipelines::addOperation(Launch &launch, Engine engine, int group, const Clock &enabled) {
  const ScheduledOperation order = clocks_.start(operationCount_++, engine, enabled, launch.clock);
  launch.order.push_back(order);
  launch.groups.push_back(group);
  launch.layer.operations.push_back({order.index, text(name(engine), " ", order.queuePosition)});
}

void Pipelines::decode(Launch &launch, Engine engine, const Blocks &blocks) {
  using enum Block;
  std::vector<PlannedOperation> &operations = launch.layer.operations;
  const Decoder decoder(bus_, launch.context, operations.back());
  auto of = [&](Block b) -> const Registers & { return block(b).next().registers; };
  auto ifUsed = [&](Block b) { return llvm::is_contained(blocks, b) ? &of(b) : nullptr; };
  auto &op = std::get<Operation>(operations.back().descriptor).op;
  if (engine == Engine::Conv)
    op = decodeConv({of(Cdma), of(Csc), of(CmacA), of(CmacB), of(Cacc)}, decoder);
  else if (engine == Engine::Sdp)
    op = decodeSdp(of(Sdp), ifUsed(SdpRdma),
                   std::get_if<ConvOp>(&std::get<Operation>(operations.front().descriptor).op),
                   decoder);
  else if (engine == Engine::Pdp)
    op = decodePdp(of(Pdp), ifUsed(PdpRdma), decoder);
  else if (engine == Engine::Cdp)
    op = decodeCdp(of(Cdp), of(CdpRdma), decoder);
  else
    op = decodeRubik(of(Rubik), decoder);
  if (engine == Engine::Sdp || engine == Engine::Cdp)
    planner_.setLuts({decodeLut(block(engine == Engine::Sdp ? Sdp : Cdp))});
}

/// Checks the chain and queues its completions. Gives the clock of the last.
Clock Pipelines::submit(Launch &launch) {
  planner_.plan(launch.layer.operations, launch.order, launch.context);
  const size_t layers = computedCount_ + waiting_.size() + 1;
  for (size_t i = 0; i < launch.order.size(); ++i) {
    const auto engine = Engine(launch.layer.operations[i].job.index());
    clocks_.complete(engine, launch.clock);
    if (engine == Engine::Conv)
      for (int fetch : queuesOf(Block::Cdma))
        interrupts_.expect({fetch, launch.groups[i], clocks_.fetched(fetch), layers});
    interrupts_.expect({int(engine), launch.groups[i], launch.clock, layers});
  }
  waiting_.push_back(std::move(launch.layer));
  launched_.join(launch.clock);
  return launch.clock;
}

void Pipelines::launch(const Blocks &blocks) {
  checkEnableOrder(blocks);
  Launch launch{newContext()};
  for (const auto &[engine, last, reader] : engineBlocks) {
    if (!llvm::is_contained(blocks, last))
      continue;
    launch.clock.join(block(last).next().whenEnabled.clock);
    const Block first = llvm::is_contained(blocks, reader) ? reader : last;
    addOperation(launch, engine, block(last).launchedCount % 2,
                 block(first).next().whenEnabled.clock);
    decode(launch, engine, blocks);
  }
  const Clock done = submit(launch);
  for (Block member : blocks) {
    Clock end;
    for (int queue : queuesOf(member))
      end[queue] = done[queue];
    block(member).launchNext(end);
  }
}

Clock Pipelines::launchBdma(ArrayRef<Registers> transfers, int group, const Observed &observed) {
  Launch launch{newContext()};
  Clock enabled = observed.clock;
  enabled[cpuQueue] = cpuAccessCount_;
  addOperation(launch, Engine::Bdma, group, enabled);
  PlannedOperation &operation = launch.layer.operations.back();
  operation.descriptor = Operation{decodeBdma(transfers, {bus_, launch.context, operation})};
  return submit(launch);
}

bool Pipelines::advance(uint32_t preferredBits) {
  const std::optional<size_t> layers = interrupts_.raiseNext(preferredBits);
  if (!layers)
    return false;
  for (; computedCount_ < *layers; ++computedCount_) {
    runner_.run(waiting_.front());
    waiting_.pop_front();
  }
  for (BlockRegisters &registers : blocks_)
    registers.finish(interrupts_.raised());
  return true;
}

std::vector<std::string> Pipelines::stuckGroups() const {
  std::vector<std::string> reasons;
  auto isReady = [&](Block b) { return block(b).next().state == RegisterGroup::State::Enabled; };
  for (const BlockRegisters &registers : blocks_) {
    const Block which = registers.single.block();
    const int next = registers.launchedCount % 2;
    if (!isReady(which)) {
      if (registers.groups[1 - next].state == RegisterGroup::State::Enabled)
        reasons.push_back(text(nameOf(which), " has group ", 1 - next, " enabled, but runs group ",
                               next, " next"));
      continue;
    }
    std::vector<StringRef> missing;
    for (Block partner : blocksWith(which))
      if (!isReady(partner))
        missing.push_back(nameOf(partner));
    reasons.push_back(text(nameOf(which), " has group ", next, " enabled, and waits for ",
                           missing.empty() ? "the rest of its chain" : joined(missing)));
  }
  return reasons;
}

void Pipelines::restart() {
  hazards_.startTask();
  hazards_.resetTotals();
  planner_.resetTotals();
}

void Pipelines::checkEnd(const Observed &observed) {
  for (const std::string &reason : stuckGroups())
    warnings_.push_back("at the end, " + reason);
  for (int engine = 0; engine < engineCount; ++engine)
    if (observed.clock[engine] < launched_[engine])
      warnings_.push_back(text(name(Engine(engine)), " ", launched_[engine] - 1,
                               " may still run at the end: nothing has observed its completion"));
  planner_.checkEnd(warnings_);
}

} // namespace dlac::nvdla::sim
