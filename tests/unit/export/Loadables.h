// Hand-made loadables that both the traces and the C driver are held to.
#pragma once

#include "tests/unit/sim/Support.h"

namespace dlac::nvdla::exporter {

using namespace layers;

/// Two copies with a memory between them, which the descriptors look for in SRAM.
inline Loadable copyThroughSram(MemoryDomain domain) {
  Draft draft;
  const DataCube cube = draft.layOut({4, 4, 16}, Precision::Fp16);
  DataCube between = draft.scratch(cube);
  between.type = Location::Sram;
  sim::addCopy(draft, draft.randomConstant(cube, Precision::Fp16), between);
  sim::addCopy(draft, between, draft.output(cube, Precision::Fp16));
  Loadable loadable = draft.finish();
  loadable.memories[loadable.addresses[loadable.tasks[0].addresses[between.address]].memory]
      .domain = domain;
  return loadable;
}

/// It reads a constant, and then writes over it.
inline Loadable overwrittenConstant() {
  Draft draft;
  const DataCube cube = draft.layOut({4, 4, 16}, Precision::Fp16);
  const DataCube first = draft.randomConstant(cube, Precision::Fp16);
  sim::addCopy(draft, first, draft.output(cube, Precision::Fp16));
  sim::addCopy(draft, draft.randomConstant(cube, Precision::Fp16), first);
  return draft.finish();
}

} // namespace dlac::nvdla::exporter
