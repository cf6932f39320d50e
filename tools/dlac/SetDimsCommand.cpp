#include "compile/OptionValues.h"
#include "frontend/Import.h"
#include "kernels/Evaluator.h"
#include "tools/dlac/Commands.h"

#include <llvm/ADT/StringExtras.h>

namespace dlac {
namespace {

struct SetDimsArguments {
  std::string model, output;
  std::vector<std::string> inputShapes, outputShapes, dims;
};

DeclaredDim parseDim(StringRef word) {
  if (word.empty() || llvm::isDigit(word[0]) || word[0] == '-')
    return {.size = parseSize(word)};
  return {.name = word.str()};
}

std::vector<DeclaredDim> parseDims(StringRef list) {
  std::vector<DeclaredDim> dims;
  llvm::transform(splitList(list), std::back_inserter(dims), parseDim);
  return dims;
}

int writeCopy(const SetDimsArguments &arguments) {
  if (arguments.inputShapes.empty() && arguments.outputShapes.empty() && arguments.dims.empty())
    refuse("nothing would change; give --input-shape, --output-shape or --dim");
  const DimChanges changes{parseAssignments("--input-shape", arguments.inputShapes, parseDims),
                           parseAssignments("--output-shape", arguments.outputShapes, parseDims),
                           parseAssignments("--dim", arguments.dims, parseDim)};
  const ImportOptions options{.evaluate = evaluateForImport};
  for (const std::string &warning : setDims(arguments.model, changes, arguments.output, options))
    warn(warning);
  return kSuccess;
}

} // namespace

void addSetDimsCommand(Command &program) {
  const auto arguments = std::make_shared<SetDimsArguments>();
  Command command = program.subcommand(
      "set-dims", "Copies a model, with input and output dimensions made fixed or symbolic");
  command.examples({"dlac set-dims model.onnx -o fixed.onnx --dim batch=1",
                    "dlac set-dims model.onnx -o open.onnx --input-shape image=N,3,224,224 "
                    "--output-shape logits=N,1000",
                    "dlac set-dims model.onnx -o open.onnx --dim image:0=N --dim logits:0=N"});
  command.option("MODEL", arguments->model, kModelHelp).valueName("").required();
  command.option("-o,--output", arguments->output, "The copy").valueName("FILE").required();
  command.repeated("--input-shape", arguments->inputShapes, "An input's sizes or dimension names")
      .valueName("NAME=N,3,224,224");
  command.repeated("--output-shape", arguments->outputShapes, "The same for an output")
      .valueName("NAME=N,1000");
  command
      .repeated("--dim", arguments->dims,
                "A size or a new name for a dimension, or for one PORT:AXIS")
      .valueName("NAME=4");
  command.action([arguments] { return writeCopy(*arguments); });
}

} // namespace dlac
