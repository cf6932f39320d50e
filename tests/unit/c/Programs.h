// Compiling graphs to C in tests.
#pragma once

#include "support/system/Files.h"
#include "targets/c/CTarget.h"
#include "tests/unit/kernels/Tensors.h"

namespace dlac::testing {

using OptionValues = std::map<std::string, std::string>;

inline std::unique_ptr<Program> compileToC(const Graph &graph, OptionValues given = {}) {
  const std::unique_ptr<Target> target = createCTarget();
  for (const TargetOption &option : target->options())
    given.try_emplace(option.name, option.defaultValue);
  PassManager passes({.verifyEach = true});
  return target->compile(graph.clone(), {.targetOptions = given}, passes);
}

inline int64_t arenaBytes(const Graph &graph, OptionValues options = {}) {
  const ScratchFolder folder;
  compileToC(graph, std::move(options))->write(folder.path());
  return std::stoll(StringRef(readTextFile(folder.file("model.h")))
                        .split("#define MODEL_ARENA_BYTES")
                        .second.str());
}

inline void expectSameAsReference(const Graph &graph, Program &program, ArrayRef<Tensor> inputs,
                                  const RunOptions &options = {}) {
  const Tensors expected = evaluateGraph(graph, inputs), found = program.run(inputs, options);
  ASSERT_EQ(found.size(), expected.size());
  for (size_t port = 0; port < found.size(); ++port) {
    SCOPED_TRACE("output " + graph.outputs()[port].name);
    ASSERT_EQ(text(found[port].type()), text(expected[port].type()));
    if (found[port] == expected[port])
      continue;
    ASSERT_TRUE(isFloat(found[port].element()) && !isStorageOnly(found[port].element()));
    for (auto [got, wanted] : llvm::zip(numbers(found[port]), numbers(expected[port])))
      ASSERT_TRUE(got == wanted || std::abs(got - wanted) <= 1e-5 * (1 + std::abs(wanted)) ||
                  (std::isnan(got) && std::isnan(wanted)))
          << got << " is not " << wanted;
  }
}

inline void expectSameAsReference(const Graph &graph, OptionValues options = {}) {
  expectSameAsReference(graph, *compileToC(graph, std::move(options)), randomInputs(graph));
}

} // namespace dlac::testing
