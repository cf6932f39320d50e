// Builds small graphs with seeded weights, and holds their loadables to the reference.
#pragma once

#include "compile/Compile.h"
#include "ir/Builder.h"
#include "ir/ops/Window.h"

#include <gtest/gtest.h>

#include <random>

namespace dlac::nvdla_test {

using TargetOptions = std::map<std::string, std::string>;

/// Every result is named v0, v1, ... and comes from a node of the same name. Values stay near 1.
class Model {
public:
  explicit Model(uint64_t seed = 1) : random(seed) {}

  Tensor noise(ArrayRef<int64_t> sizes, double deviation = 1);
  Value *input(ArrayRef<int64_t> sizes);
  Value *constant(ArrayRef<int64_t> sizes, double deviation = 1);
  Value *scalarFor(const Value *x, double value);
  Value *add(Op op, ArrayRef<Value *> inputs);
  Value *unary(UnaryFn fn, Value *x, double alpha = 0, double beta = 0);
  Value *binary(BinaryFn fn, Value *a, Value *b);
  Value *conv(Value *x, int64_t kernels, const Window &window, int64_t groups = 1);
  Value *dense(Value *x, int64_t outputs, bool transposed = true);
  Model &output(Value *value);
  /// Gives the values what calibration on the inputs finds.
  Model &measure();

  std::mt19937_64 random;
  Graph graph;
  Tensors inputs;

private:
  int named_ = 0;
};

/// A square window that keeps the size at stride 1.
Window same(int64_t kernel, int64_t stride = 1, int64_t dilation = 1);

/// The path of a configuration named "custom": `base` with these JSON members. The next call
/// replaces it.
std::string configWith(StringRef base, StringRef keys);

CompiledModel compile(const Graph &graph, TargetOptions options = {}, StringRef config = "nv_full");

/// Whether each element of each output is close to the reference's, under the simulator's strict
/// rules. If DLAC_TEST_RUNNER names a runner for the default hardware and descriptors, its outputs
/// must also equal the simulator's.
testing::AssertionResult matchesReference(const Model &model, TargetOptions options = {},
                                          StringRef config = "nv_full");

} // namespace dlac::nvdla_test
