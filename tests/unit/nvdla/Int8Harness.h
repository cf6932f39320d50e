// Compiles a test's model in int8, calibrated or quantised, and holds it to the reference.
#pragma once

#include "tests/unit/nvdla/Harness.h"

namespace dlac::nvdla_test {

/// The model's own inputs, so that nothing saturates, and a few more like them.
std::vector<Tensors> samplesOf(const Model &model);

CompiledModel compileInInt8(const Graph &graph, StringRef config, CompileOptions options = {});
CompiledModel calibrated(const Model &model, StringRef config, TargetOptions options = {});

/// The model as a quantiser exports it: a Quantize and a Dequantize behind every tensor, and
/// quantised weights.
std::unique_ptr<Graph> quantized(const Model &model, ElementType storage);

/// Whether two programs give equal outputs under the simulator's strict rules, and the first does
/// so on DLAC_TEST_RUNNER too.
testing::AssertionResult agree(const CompiledModel &first, const CompiledModel &second,
                               const Tensors &inputs);

double largestDifference(const Tensor &a, const Tensor &b);

/// Element by element under the simulator's strict rules, and then layer by layer. If
/// DLAC_TEST_RUNNER names a runner, its outputs must also equal the simulator's.
std::string faultOf(const CompiledModel &compiled, const Graph &reference, const Model &model);

/// No element is off by more than two steps, and nearly all are equal.
testing::AssertionResult roundsAsTheModel(const Model &model, ElementType storage,
                                          StringRef config);

} // namespace dlac::nvdla_test
