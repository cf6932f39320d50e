#include "compat/onnc/common/OnncCommand.h"
#include "compat/onnc/onni/Statistics.h"
#include "kernels/Evaluator.h"
#include "passes/Passes.h"
#include "support/Progress.h"
#include "support/system/OutputFile.h"
#include "tools/dlac/Flags.h"

#include <llvm/Support/Format.h>

namespace dlac {
namespace {

struct OnniArguments {
  std::string model, output;
  std::vector<std::string> inputs;
  bool isDryRun = false;
  bool simplifies = false;
  ShapeFlags shapes;
};

/// ONNC reads only a file's elements, so its users' files may have any shape with enough of them.
Tensor shapedFor(const ModelPort &port, const Tensor &tensor) {
  if (fitsShape(port, tensor))
    return tensor;
  Shape declared;
  for (const DeclaredDim &dim : *port.shape)
    declared.push_back(std::max<int64_t>(dim.size, 0));
  return product(declared) == tensor.elementCount() ? tensor.reshaped(toInts(declared)) : tensor;
}

PortValues readInputFiles(const ModelRunner &runner, ArrayRef<std::string> paths) {
  const ArrayRef<ModelPort> ports = runner.ports().inputs;
  if (paths.size() != ports.size())
    refuse(runner.path(), ": the model has ", ports.size(), " input(s), but ", paths.size(),
           " file(s) follow it; give one for each, or --dry-run");
  PortValues values;
  for (size_t index = 0; index < ports.size(); ++index)
    for (Tensor &part : values.emplace_back(readPortFile(paths[index], ports[index]))) {
      part = shapedFor(ports[index], part);
      withContext(paths[index], [&] { checkInput(ports[index], part); });
    }
  return values;
}

Tensors timedEvaluation(const Graph &graph, ArrayRef<Tensor> inputs, int64_t level) {
  const auto nanosecondsSince = [](double start) { return int64_t((nowSeconds() - start) * 1e9); };
  const double start = nowSeconds();
  double nodeStart = start;
  const auto printTime = [&](const Value &value, Tensor &) {
    if (level >= 3 && value.producer() && value.producer()->output() == &value)
      llvm::outs() << text("[v3] ", value.producer()->describe(), " runs in ",
                           nanosecondsSince(nodeStart), " ns\n");
    nodeStart = nowSeconds();
  };
  Tensors outputs = evaluateGraph(graph, inputs, {.observe = printTime});
  if (level >= 1)
    llvm::outs() << "[v1] total inference time: " << nanosecondsSince(start) << " ns\n";
  return outputs;
}

void printOutput(const Tensor &tensor) {
  llvm::outs() << "[";
  for (int64_t index = 0; index < tensor.elementCount(); ++index)
    llvm::outs() << llvm::format("%f, ", tensor.numberAt(index));
  llvm::outs() << "]\n";
}

/// ONNC leaves only the last output in the file. The others go beside it, as FILE.0, FILE.1, ...
void writeOutputs(const Graph &graph, ArrayRef<Tensor> outputs, StringRef path) {
  OutputFiles files;
  for (size_t index = 0; index < outputs.size(); ++index)
    files.add(index + 1 == outputs.size() ? path.str() : text(path, ".", index),
              encodeTensorProto(outputs[index], graph.outputs()[index].name));
  files.commit();
}

int interpret(const OnncCommand &command, const OnniArguments &arguments) {
  // The reference runs the model whatever the quadruple, but an unknown one is a mistake.
  (void)command.target();
  const int64_t level = command.verbosity();
  checkSparesModel(arguments.output, arguments.model, "-o");
  const ModelRunner runner(arguments.model,
                           {.target = "reference", .import = arguments.shapes.importOptions()});
  const bool hasInputs = !arguments.isDryRun || !arguments.inputs.empty();
  const PortValues inputs = hasInputs ? readInputFiles(runner, arguments.inputs) : PortValues();
  const std::unique_ptr<Graph> graph =
      hasInputs ? runner.import(inputs) : importGraph(runner.path(), runner.options().import);
  if (PassManager passes; arguments.simplifies)
    simplifyGraph(*graph, passes);
  printStatistics(*graph, level, llvm::outs());
  if (arguments.isDryRun)
    return kSuccess;

  const Tensors outputs = withContext(
      arguments.model, [&] { return timedEvaluation(*graph, flattened(inputs), level); });
  if (arguments.output.empty())
    llvm::for_each(outputs, printOutput);
  else
    writeOutputs(*graph, outputs, arguments.output);
  return kSuccess;
}

void addOptions(Command &program, OnniArguments &arguments) {
  program.examples({"onni model.onnx input_0.pb", "onni model.onnx --dry-run --verbose=4"});
  program.option("MODEL", arguments.model, "An ONNX file").valueName("").required();
  program.list("INPUT", arguments.inputs, "A .pb or .npy file for each input").valueName("");
  program
      .option("-o", arguments.output, "Writes the output as a TensorProto instead of printing it")
      .valueName("FILE");
  program.flag("--dry-run", arguments.isDryRun, "Prints the statistics only");
  program.flag("--onnx-opt", arguments.simplifies, "Simplifies the graph first");
  arguments.shapes.addTo(program);
}

} // namespace
} // namespace dlac

int main(int argc, char **argv) {
  dlac::OnncCommand program("onni",
                            "Runs an ONNX model on dlac's reference, from ONNC's command line.");
  dlac::OnniArguments arguments;
  addOptions(program, arguments);
  program.action([&] { return interpret(program, arguments); });
  return program.run(argc, argv);
}
