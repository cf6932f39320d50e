#include "compile/OptionValues.h"
#include "dlac/WrongResult.h"
#include "kernels/Evaluator.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "targets/Builtin.h"
#include "tools/dlac-opt/Optimizer.h"
#include "tools/dlac/Flags.h"
#include "verify/Compare.h"

#include <llvm/ADT/StringExtras.h>

namespace dlac {
namespace {

constexpr char kCaseSeparator[] = "\n// -----\n";

struct Arguments {
  std::string file, passes, output, tolerance;
  bool elideConstants = false, splitsInput = false;
  BuildFlags flags;
};

void checkResults(const Graph &before, const Optimizer &after, double tolerance) {
  if (!after.graph() && !after.program())
    refuse("--check-results: a machine IR cannot be run; go on to the step that emits it");
  Tensors inputs;
  for (const Value *input : before.inputs()) {
    TensorType type = input->type();
    for (Dim &dim : type.shape)
      dim = dim.most();
    inputs.push_back(randomTensor(type, -1 - int64_t(inputs.size())));
  }
  const Tensors expected = evaluateGraph(before, inputs);
  const Tensors got =
      after.graph() ? evaluateGraph(*after.graph(), inputs) : after.program()->run(inputs, {});
  for (size_t index = 0; index < expected.size(); ++index)
    if (const std::string failure =
            compare(got[index], expected[index], RelativeBound{tolerance}).failure;
        !failure.empty())
      throw WrongResult(
          text("the passes changed output ", quoted(before.outputs()[index].name), ": ", failure));
}

void optimizeOne(const Arguments &arguments, StringRef source) {
  BuildOptions options = arguments.flags.buildOptions();
  options.passes.verifyEach = true;
  Optimizer optimizer(arguments.file, source, options);
  const std::optional<double> tolerance = parseTolerance(arguments.tolerance);
  if (tolerance && !optimizer.graph())
    refuse("--check-results needs a graph to compare with, not a machine IR");
  const std::unique_ptr<Graph> before = tolerance ? optimizer.graph()->clone() : nullptr;

  SmallVector<StringRef> names;
  llvm::SplitString(arguments.passes, names, ", ");
  for (const StringRef name : names)
    optimizer.run(name);
  optimizer.finish();
  if (tolerance)
    checkResults(*before, optimizer, *tolerance);

  if (optimizer.program()) {
    if (!arguments.output.empty())
      optimizer.program()->write(arguments.output);
    else if (!tolerance)
      refuse("an emitted program is not text; name a file for it with -o");
    return;
  }
  const std::string printed =
      optimizer.print(arguments.elideConstants ? PrintedConstants::Small : PrintedConstants::All);
  if (arguments.output.empty())
    llvm::outs() << printed;
  else
    writeFile(arguments.output, printed);
}

/// Goes on after a case that fails, and gives the worst status.
int optimizeEach(const Arguments &arguments, StringRef source) {
  if (isModelName(arguments.file) || !arguments.output.empty())
    refuse("--split-input-file reads text and prints to standard output");
  SmallVector<StringRef> cases;
  source.split(cases, kCaseSeparator);
  int status = kSuccess;
  for (const StringRef one : cases) {
    // Messages count lines from the start of the file.
    const size_t linesBefore = source.take_front(one.begin() - source.begin()).count('\n');
    try {
      optimizeOne(arguments, std::string(linesBefore, '\n') + one.str());
    } catch (const Error &error) {
      status = std::max(status, reportError(error));
    }
  }
  return status;
}

int optimize(const Arguments &arguments) {
  if (isModelName(arguments.file))
    checkSparesModel(arguments.output, arguments.file, "-o");
  const std::string source = isModelName(arguments.file) ? "" : readTextFile(arguments.file);
  if (arguments.splitsInput)
    return optimizeEach(arguments, source);
  optimizeOne(arguments, source);
  return kSuccess;
}

void addOptions(Command &program, Arguments &arguments) {
  program.examples(
      {"dlac-opt net.onnx --passes common --elide-constants",
       "dlac-opt graph.dlac --passes fold-constants,fold-scales -o folded.dlac",
       "dlac-opt net.onnx --passes common,nvdla-graph,nvdla-lower..nvdla-fuse -o net.dlac"});
  program
      .option("FILE", arguments.file,
              "An ONNX model if its name ends in .onnx, else a graph or a machine IR as text")
      .valueName("")
      .required();
  program
      .option("--passes", arguments.passes,
              "The passes to run, in order; A..B is the machine IR steps from A to B")
      .valueName("A,B,C");
  program.option("-o,--output", arguments.output, "By default standard output").valueName("FILE");
  program.flag("--elide-constants", arguments.elideConstants,
               "Leaves out the elements of large constants");
  program
      .option(
          "--check-results", arguments.tolerance,
          "Fails if the passes change an output by more than this relative error, on random inputs")
      .valueName("BOUND");
  program.flag("--split-input-file", arguments.splitsInput,
               "Treats the text between lines of // ----- as separate files");
  arguments.flags.addPassOptionsTo(program);
}

} // namespace
} // namespace dlac

int main(int argc, char **argv) {
  dlac::registerBuiltinTargets();
  dlac::Command program("dlac-opt",
                        "Runs passes, verifies the result of each, and prints the last." +
                            dlac::passList());
  dlac::Arguments arguments;
  addOptions(program, arguments);
  program.action([&] { return optimize(arguments); });
  return program.runProgram(argc, argv);
}
