#pragma once

#include "tests/unit/nvdla/Harness.h"

namespace dlac::nvdla_test {

/// Grows a graph of operators that the target accepts, with odd shapes, branches and shared
/// tensors.
/// With `hasVolumes` its inputs have three spatial axes.
void growRandomGraph(Model &model, bool hasVolumes = false);
/// Blocks as classifiers have them, on maps that are large enough for tiles to pay.
void growRandomClassifier(Model &model);

/// The first so many, unless DLAC_TEST_SEEDS=FIRST:COUNT asks for others.
std::vector<uint64_t> testSeeds(uint64_t usualCount);

} // namespace dlac::nvdla_test
