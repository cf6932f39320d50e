#include "targets/nvdla/export/registers/RegisterProgram.h"
#include "benchmarks/sim/layers/RandomLayers.h"
#include "nvdla-sim/traces/Player.h"
#include "support/system/Files.h"
#include "targets/nvdla/export/traces/Trace.h"
#include "tests/unit/export/Loadables.h"

#include <map>

namespace dlac::nvdla::exporter {
namespace {

/// Both traces expect what the simulator makes of the loadable, and must get it from registers.
void expectTracesToPass(const Loadable &loadable, const HardwareConfig &config = {}) {
  sim::Options options{.config = config, .threads = 1, .runtime = Runtime::BareMetal};
  options.strict = sim::check(loadable, options).empty();
  for (auto [format, file] :
       {std::pair(TraceFormat::Cfg, "model.cfg"), std::pair(TraceFormat::Txn, "input.txn")}) {
    const ScratchFolder folder;
    writeTrace(loadable, {}, options, format, "model", folder.path());
    const sim::PlayResult result = sim::play(sim::readTrace(folder.file(file)), options);
    EXPECT_GT(result.checkCount, 0U);
    EXPECT_EQ(joined(result.failures), "") << file;
  }
}

/// A letter for each step that matters to the order: E for the write that starts an SDP, T for a
/// table, L for BDMA's launch, and W for a wait.
std::string outlineOf(const Loadable &loadable) {
  std::string outline;
  for (const Step &step : buildRegisterProgram(loadable, {}, DescriptorLayout::Y2019).steps) {
    const auto *write = std::get_if<Write>(&step);
    if (write && write->to == registerOf(Block::Sdp, "D_OP_ENABLE"))
      outline += 'E';
    else if (write && write->to.name().startswith("CFG_LAUNCH"))
      outline += 'L';
    else if (std::holds_alternative<WriteTable>(step))
      outline += 'T';
    else if (std::holds_alternative<AwaitInterrupts>(step))
      outline += 'W';
  }
  return outline;
}

/// Lets each operation start as soon as the one before it on its engine has.
void overlap(Draft &draft) {
  for (Operation &operation : draft.operations)
    if (Link &next = operation.consumer(operation.engine()); next.index != none)
      next.event = Event::Enabled;
}

Draft copies(int count) {
  Draft draft;
  const DataCube cube = draft.layOut({4, 4, 16}, Precision::Fp16);
  const DataCube source = draft.randomConstant(cube, Precision::Fp16);
  for (int i = 0; i < count; ++i)
    sim::addCopy(draft, source, draft.output(cube, Precision::Fp16));
  overlap(draft);
  return draft;
}

TEST(RegisterProgram, GivesTheSimulatorsBytesOnRandomLayers) {
  for (const HardwareConfig &config : builtInConfigs())
    for (uint64_t seed = 0; seed < (config.hasFp16 ? 300 : 40); ++seed) {
      const Draft draft = randomLayer(seed, config);
      // A CPU task's buffers have no format with such atoms.
      if (config.atomBytes == 16 && !draft.emuOperations.empty())
        continue;
      SCOPED_TRACE(text(config.name, ", seed ", seed, ", ", draft.about));
      EXPECT_NO_THROW(expectTracesToPass(draft.finish(), config));
    }
}

TEST(RegisterProgram, KeepsBothGroupsBusy) {
  const Loadable loadable = copies(5).finish();
  EXPECT_EQ(outlineOf(loadable), "EEWEWEWEWW");
  expectTracesToPass(loadable);
}

TEST(RegisterProgram, WritesOnlyWhatAGroupDoesNotHold) {
  const Loadable loadable = copies(6).finish();
  std::map<std::string, int> counts;
  for (const Step &step : buildRegisterProgram(loadable, {}, DescriptorLayout::Y2019).steps)
    if (const auto *write = std::get_if<Write>(&step); write && write->to.block == Block::Sdp)
      ++counts[write->to.name().str()];
  for (const auto &[name, count] : counts)
    EXPECT_EQ(count, name == "D_DST_BASE_ADDR_LOW" || name == "D_OP_ENABLE" ? 6 : 2) << name;
  EXPECT_GT(counts.size(), 10U);
}

TEST(RegisterProgram, WritesATableOnlyWhenItChangesAndTheEngineIsIdle) {
  Draft draft = copies(4);
  Lut lut;
  lut.le.end = std::bit_cast<int32_t>(64.0F);
  lut.lo.end = std::bit_cast<int32_t>(256.0F);
  draft.luts = {lut, lut};
  draft.luts[1].lo.entries.fill(0x3c00);
  for (int i = 0; i < 4; ++i) {
    draft.op<SdpOp>(i).y = {.enable = 1, .act = Activation::Lut};
    draft.op<SdpOp>(i).lutIndex = int16_t(i / 2);
  }
  const Loadable loadable = draft.finish();
  EXPECT_EQ(outlineOf(loadable), "TTEEWWTEEWW");
  expectTracesToPass(loadable);
}

TEST(RegisterProgram, NeverOverfillsBdmasQueue) {
  for (const auto &[transfers, outline] : {std::pair(10, "LLWW"), std::pair(11, "LWLW")}) {
    Draft draft;
    const DataCube cube = draft.layOut({1, 1, 16}, Precision::Fp16);
    for (int operation = 0; operation < 2; ++operation) {
      BdmaOp op{.numTransfers = uint16_t(transfers)};
      for (int i = 0; i < transfers; ++i) {
        const int16_t from = draft.randomConstant(cube, Precision::Fp16).address;
        op.transfers[i] = {from, draft.output(cube, Precision::Fp16).address, 32, 1, 32, 32, 1, 32,
                           32};
      }
      draft.addLayer({{op}});
    }
    overlap(draft);
    const Loadable loadable = draft.finish();
    EXPECT_EQ(outlineOf(loadable), outline);
    expectTracesToPass(loadable);
  }
}

TEST(RegisterProgram, WaitsForAFetchWhereTheGraphDoes) {
  Draft draft;
  for (int i = 0; i < 4; ++i)
    sim::addConv(draft, directConv(draft, {Precision::Fp16, sim::same3x3, sim::same3x3, 32, 32}));
  draft.operations[4].consumer(Engine::Conv).event = Event::DataFetched;
  const Loadable loadable = draft.finish();
  EXPECT_EQ(llvm::count(outlineOf(loadable), 'W'), 5);
  expectTracesToPass(loadable);
}

TEST(RegisterProgram, UsesSramThroughItsOwnPort) {
  const auto refusal = [](MemoryDomain domain, const HardwareConfig &config) {
    return sim::refusalOf(
        [&] { buildRegisterProgram(copyThroughSram(domain), config, DescriptorLayout::Y2019); });
  };
  expectTracesToPass(copyThroughSram(MemoryDomain::Sram));
  EXPECT_TRUE(sim::mentions(refusal(MemoryDomain::Dram, {}), "but the loadable puts that in"));
  EXPECT_TRUE(sim::mentions(refusal(MemoryDomain::Sram, {.hasSram = false}), "has no port for it"));
}

TEST(RegisterProgram, StartsWithAConstantThatItOverwrites) {
  expectTracesToPass(overwrittenConstant());
}

} // namespace
} // namespace dlac::nvdla::exporter
