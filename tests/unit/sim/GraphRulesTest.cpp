// The dependency graph, hazards in memory, and the loadable as a whole.
#include "benchmarks/sim/layers/RandomSdp.h"
#include "loadable/Annotations.h"
#include "loadable/Codec.h"
#include "tests/unit/sim/Breaking.h"

namespace dlac::nvdla::sim {
namespace {

using enum Precision;

/// Copies in a row, through scratch memories 1, 2, ... to an output.
Draft copies(int count) {
  Draft draft;
  const DataCube cube = draft.layOut({4, 4, 16}, Fp16);
  DataCube from = draft.randomConstant(cube, Fp16);
  for (int i = 1; i <= count; ++i) {
    const DataCube to = i == count ? draft.output(cube, Fp16) : draft.scratch(cube);
    addCopy(draft, from, to);
    from = to;
  }
  return draft;
}

SdpOp &sdp(Draft &draft, size_t index) {
  return draft.op<SdpOp>(index);
}

/// Makes the next SDP wait only until this one is programmed.
void loosen(Draft &draft, size_t index) {
  draft.operations[index].consumer(Engine::Sdp).event = Event::Programmed;
}

TEST(GraphRules, DeadlockSaysWhoWaitsForWhat) {
  const Breaking<Draft> chain(convDraft());
  chain.fails("deadlock: no operation can run\n  conv 0: dependency_count is 2 but 1 links name it",
              BY(++it.operations[0].dependencyCount));
  chain.fails("conv 0: it waits for sdp 1 to be completed",
              BY(it.operations[1].fusedParent.event = Event::Completed));
  chain.fails("sdp 1: it waits for a partner on the fly",
              BY(sdp(it, 1).dst.type = Location::OnTheFly));
  const Breaking<Draft> queue(copies(2));
  queue.fails("sdp 1: neither op_head nor an operation of its engine leads to it",
              BY(it.operations[0].consumer(Engine::Sdp) = {}));
  queue.fails("the sdp queue leads back to it", BY(it.operations[1].consumer(Engine::Sdp) = {0}));
}

TEST(GraphRules, LinksMustBeConsistent) {
  const Breaking<Draft> chain(convDraft());
  chain.warns("conv 0: dependency_count is 0 but 1 links name it",
              BY(it.operations[0].dependencyCount = 0));
  chain.warns("sdp 1: fused_parent must signal conv 0 on ENABLED",
              BY(it.operations[1].fusedParent.event = Event::Programmed));
  chain.fails("consumers[3] names operation 1, which is no pdp operation",
              BY(it.operations[0].consumer(Engine::Pdp) = {1}));
  chain.fails("fused_parent names operation 7", BY(it.operations[1].fusedParent.index = 7));
}

TEST(Hazards, AReadNeedsItsWriterCompleted) {
  Breaking<Draft>(copies(2)).warns(
      "sdp 1: src_data reads bytes of memory 1 that sdp 0 writes as dst_data, and the "
      "dependency graph does not order the two",
      BY(loosen(it, 0)));
}

TEST(Hazards, AWriteNeedsItsReaderCompleted) {
  Breaking<Draft>(copies(3)).warns(
      "sdp 2: dst_data writes bytes of memory 1 that sdp 1 reads as src_data",
      BY(loosen(it, 1); sdp(it, 2).src = sdp(it, 0).src; sdp(it, 2).dst = sdp(it, 1).src));
}

TEST(Hazards, AreFoundInSramToo) {
  Draft draft = copies(4);
  sdp(draft, 2).src = sdp(draft, 0).src;
  sdp(draft, 0).dst.type = sdp(draft, 1).src.type = Location::Sram;
  sdp(draft, 2).dst = sdp(draft, 3).src = sdp(draft, 1).src;
  auto refusal = [&](MemoryDomain domain) {
    Loadable loadable = draft.finish();
    loadable.memories[1].domain = domain;
    return strictRefusal(loadable, {.runtime = Runtime::BareMetal});
  };
  EXPECT_EQ(refusal(MemoryDomain::Sram), "");
  EXPECT_TRUE(mentions(refusal(MemoryDomain::Dram), "type is sram, but memory 1 is in DRAM"));
  loosen(draft, 1);
  EXPECT_TRUE(mentions(refusal(MemoryDomain::Sram),
                       "sdp 2: dst_data writes bytes of memory 1 that sdp 1 reads as src_data"));
}

TEST(Hazards, WritesOfTwoEnginesNeedAnOrder) {
  Draft draft = copies(1);
  PdpOp op = pool(draft, Fp16, {4}, {4}, 16);
  op.src = sdp(draft, 0).src;
  op.dst = sdp(draft, 0).dst;
  draft.addLayer({{op}});
  Breaking<Draft>(draft).warns("pdp 1: dst_data writes bytes of memory 1 that sdp 0 writes",
                               BY(it.operations[0].consumer(Engine::Pdp).event = Event::Enabled));
}

TEST(Hazards, TheTwoRegisterGroupsOrderOperationsTwoApart) {
  Breaking<Draft>(copies(3)).allows(BY(loosen(it, 0); loosen(it, 1);
                                       sdp(it, 2).src = sdp(it, 1).src;
                                       sdp(it, 1).src = sdp(it, 0).src));
}

TEST(Hazards, ChangingTheLutOrdersItsUsers) {
  Draft draft = copies(2);
  loosen(draft, 0);
  sdp(draft, 0).lutIndex = addRandomLut(draft, Fp16, 0);
  sdp(draft, 1).lutIndex = addRandomLut(draft, Fp16, 0);
  Breaking<SdpOp>(draft, 1).warns("does not order the two", BY(it.lutIndex = 0));
}

TEST(Hazards, InterleavedRowsDoNotConflict) {
  Breaking<Draft>(copies(2)).allows([](Draft &draft) {
    loosen(draft, 0);
    sdp(draft, 0).dst = sdp(draft, 1).dst;
    sdp(draft, 1).src = sdp(draft, 0).src;
    for (size_t i : {0, 1}) {
      SdpOp &op = sdp(draft, i);
      op.src.height = op.dst.height = 2;
      op.dst.offset = i * op.dst.lineStride;
      op.dst.lineStride *= 2;
    }
  });
}

TEST(Hazards, AnOperationMayOverlapItselfOnlyInPlace) {
  const Breaking<Draft> row(copies(3));
  row.allows(BY(sdp(it, 2).src = sdp(it, 1).dst = sdp(it, 1).src));
  row.warns("dst_data overlaps src_data without being the same cube",
            BY(sdp(it, 1).dst = sdp(it, 1).src; sdp(it, 1).src.lineStride = 0));
  row.warns("dst_data has strides that make it overwrite itself",
            BY(sdp(it, 1).dst.lineStride = 32));
  Breaking<Draft>(convDraft()).warns("that conv 0 reads as src_data", [](Draft &draft) {
    sdp(draft, 1).dst = draft.op<ConvOp>(0).src;
  });
}

TEST(Hazards, BytesMustBeWrittenBeforeTheyAreRead) {
  const Breaking<SdpOp> first(copies(2), 0), last(copies(2), 1);
  first.warns("sdp 1: src_data reads bytes that were never written, from byte 384 of memory 1",
              BY(it.src.height = it.dst.height = 3));
  last.warns("output 'tensor2' has bytes that were never written, from byte 384",
             BY(it.src.height = it.dst.height = 3));
}

TEST(Hazards, DescriptorsMustNotBeOverwritten) {
  Breaking<SdpOp>(copies(1)).warns("dst_data overwrites the descriptors", BY(it.dst.address = 5));
}

TEST(LoadableRules, TheOtherDescriptorLayoutIsNamed) {
  const Draft draft = convDraft();
  EXPECT_TRUE(
      mentions(strictRefusal(draft.finish(DescriptorLayout::Y2018)), "pass --descriptors 2018"));
  EXPECT_TRUE(mentions(strictRefusal(draft.finish(), {.descriptors = DescriptorLayout::Y2018}),
                       "pass --descriptors 2019"));
}

TEST(LoadableRules, AnotherConfigurationIsNamed) {
  // The other built-in configurations can run some of these convolutions as they are.
  const auto configs = {loadConfig("nv_full"), loadConfig("nv_large"), loadConfig("nv_small"),
                        loadConfig("nv_medium_512")};
  for (const HardwareConfig &builtFor : configs)
    for (const HardwareConfig &runOn : configs) {
      Draft draft(0, builtFor);
      addConv(draft, directConv(draft, {Int8, same3x3, same3x3, 32, 32}));
      const std::string refusal = strictRefusal(draft.finish(), {.config = runOn});
      if (builtFor.name == runOn.name)
        EXPECT_EQ(refusal, "");
      else
        EXPECT_TRUE(mentions(refusal, "pass --config " + builtFor.name));
    }
}

TEST(LoadableRules, ATaskCanBeSubmittedOnlyOnce) {
  Loadable loadable = copies(1).finish();
  loadable.submits.push_back({0});
  EXPECT_TRUE(mentions(strictRefusal(loadable), "task 0, the submit list names it again"));
}

Blob &blobOf(Loadable &loadable, BlobRole role) {
  return *std::find_if(loadable.blobs.begin(), loadable.blobs.end(),
                       [&](Blob &blob) { return blob.role == role; });
}

TEST(LoadableRules, TheDependencyGraphMustBeNamedForTheRuntime) {
  Loadable loadable = copies(1).finish();
  blobOf(loadable, BlobRole::Dependencies).name = "graph";
  EXPECT_TRUE(mentions(strictRefusal(loadable), "must contain 'dep_graph'"));
}

TEST(LoadableRules, TheNetworkDescriptorMustBeConsistent) {
  auto refusalAfter = [](const std::function<void(NetworkDescriptor &)> &change) {
    Loadable loadable = copies(1).finish();
    DlaProgram program = decodeDlaTask(loadable, 0, DescriptorLayout::Y2019);
    change(program.network);
    blobOf(loadable, BlobRole::Network).data = encode(program, DescriptorLayout::Y2019).network;
    return strictRefusal(loadable);
  };
  EXPECT_TRUE(mentions(refusalAfter(BY(it.numRois = 2)), "num_rois must be 1"));
  EXPECT_TRUE(
      mentions(refusalAfter(BY(it.opHead[1] = 0)), "op_head names operation 0, which is no conv"));
  EXPECT_TRUE(
      mentions(refusalAfter(BY(it.numOperations = 2)), "the dependency graph needs 72 bytes"));
}

TEST(LoadableRules, MessagesUseTheCompilersNames) {
  Draft draft = copies(2);
  loosen(draft, 0);
  Loadable loadable = draft.finish();
  annotate(loadable, {.operationNames = {{"stem", "head"}}});
  EXPECT_TRUE(mentions(strictRefusal(loadable),
                       "sdp 1 (head): src_data reads bytes of memory 1 that sdp 0 (stem)"));
}

} // namespace
} // namespace dlac::nvdla::sim
