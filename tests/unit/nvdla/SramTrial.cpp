#include "tests/unit/nvdla/SramTrial.h"

#include "ir/ops/Movement.h"
#include "ir/text/Text.h"
#include "targets/nvdla/output/Packing.h"
#include "targets/nvdla/runtime/Trace.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla_test {
namespace {

namespace backend = nvdla::backend;

/// The output buffers, and then each tensor that `dlac verify` sees.
Buffers bytesOf(const backend::Compiled &compiled, const Tensors &tensors) {
  const backend::Network &network = *compiled.network;
  Buffers inputs;
  for (auto [port, tensor] : llvm::zip(network.inputs, tensors))
    inputs.push_back(packPort(network, port, tensor.data<float>()));
  backend::Trace trace(compiled);
  Buffers bytes =
      nvdla::sim::simulate(compiled.emitted.loadable,
                           std::vector<ArrayRef<uint8_t>>(inputs.begin(), inputs.end()),
                           {.config = network.hardware.config,
                            .descriptors = compiled.settings.descriptors,
                            .strict = true,
                            .threads = 1,
                            .runtime = nvdla::Runtime::BareMetal,
                            .afterOperation = [&](const auto &done) { trace.record(done); }})
          .outputs;
  trace.report(inputs, Buffers(bytes),
               [&](const LayerResult &layer) { bytes.push_back(layer.tensor.bytes().vec()); });
  return bytes;
}

} // namespace

const backend::Compiled &compiledOf(const CompiledModel &model) {
  return static_cast<backend::LoadableProgram &>(*model.program).compiled();
}

void growRandomChain(Model &m) {
  auto anyOf = [&](Ints choices) { return choices[m.random() % choices.size()]; };
  Value *x = m.input(
      {anyOf({1, 1, 1, 2}), anyOf({3, 8, 17}), anyOf({24, 37, 50}), anyOf({1, 11, 16, 20})});
  for (int64_t left = anyOf({3, 4, 6}); left > 0; --left) {
    const int64_t channels = anyOf({4, 6, 16, 34}), kernel = anyOf({1, 3, 3, 3, 5});
    const int64_t stride = anyOf({1, 1, 1, 2}), dilation = anyOf({1, 1, 1, 2});
    const Window window = same(kernel, stride, dilation);
    switch (m.random() % 8) {
    case 0:
      x = m.conv(x, x->size(1), window, x->size(1));
      break;
    case 1:
      x = m.add(PoolOp{PoolKind::Max, same(3, stride)}, {x});
      break;
    case 2:
      x = m.binary(BinaryFn::Add, m.conv(m.conv(x, channels, same(1)), x->size(1), same(kernel)),
                   x);
      break;
    case 3:
      x = m.add(ConcatOp{1}, {m.conv(x, channels, same(kernel)), x});
      break;
    case 4:
      x = m.unary(m.random() % 8 == 0 ? UnaryFn::Tanh : UnaryFn::Abs, x);
      break;
    default:
      x = m.unary(UnaryFn::Relu, m.conv(x, channels, window));
    }
  }
  m.output(x);
}

void SramTrial::expectEachUsed(int least) const {
  EXPECT_GE(withRollingBuffers, least);
  EXPECT_GE(withSlides, least);
  EXPECT_GE(withPrefetches, least);
}

testing::AssertionResult SramTrial::keepsBytes(Model &model, TargetOptions options,
                                               Compile compile) {
  using Kind = backend::Tile::Kind;
  options["--runtime"] = "baremetal";
  // Cascades pay where DRAM is slow, and prefetches where it has time to spare.
  const bool isRoomy = model.random() % 3 == 0;
  options["--bandwidth"] = isRoomy ? "8" : model.random() % 2 == 0 ? "0.1" : "1";
  std::string fault;
  try {
    const CompiledModel plain = compile(options);
    const ProgramCosts costs = plain.program->costs();
    const int64_t most =
        model.random() % 3 == 0 ? 2 * costs.workingBytes + costs.weightBytes : costs.workingBytes;
    options["--sram"] = text(model.random() % uint64_t(most + 1));
    const CompiledModel owner = compile(options);
    const backend::Compiled &compiled = compiledOf(owner);
    auto count = [&](int &counter, auto holds) {
      counter += llvm::any_of(compiled.schedule.tiles, holds);
    };
    count(withRollingBuffers, [](auto &tile) { return tile.output.firstHeldRow > 0; });
    count(withSlides, [](auto &tile) { return tile.kind == Kind::Slide; });
    count(withPrefetches, [](auto &tile) { return tile.kind == Kind::Prefetch; });
    if (bytesOf(compiled, model.inputs) == bytesOf(compiledOf(plain), model.inputs))
      return testing::AssertionSuccess();
    fault = "SRAM changes the bytes";
  } catch (const Error &error) {
    fault = error.what();
  }
  return testing::AssertionFailure() << fault << "\n"
                                     << testing::PrintToString(options) << "\n"
                                     << printGraph(model.graph, PrintedConstants::Small);
}

} // namespace dlac::nvdla_test
