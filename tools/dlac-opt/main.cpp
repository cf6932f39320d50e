#include "compile/Compile.h"
#include "ir/text/Text.h"
#include "passes/Passes.h"
#include "support/CommandLine.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Format.h>
#include <llvm/Support/Path.h>

namespace dlac {
namespace {

struct Arguments {
  std::string file, passes, output;
  bool elideConstants = false;
  PassOptions options{.verifyEach = true};
};

bool isModel(StringRef path) {
  return llvm::sys::path::extension(path).equals_insensitive(".onnx");
}

std::unique_ptr<Graph> readGraph(const std::string &path) {
  if (isModel(path))
    return importGraph(path, {});
  const std::string source = readTextFile(path);
  return withContext(path, [&] { return parseGraph(source); });
}

std::string passList() {
  std::string list =
      "\n  common                    All of the following, until none has more to do";
  for (const Pass &pass : commonPasses())
    list += text("\n  ", llvm::left_justify(pass.name, 26), pass.summary);
  return list;
}

void runPass(StringRef name, Graph &graph, PassManager &manager) {
  if (name.equals_insensitive("common"))
    return simplifyGraph(graph, manager);
  for (const Pass &pass : commonPasses())
    if (name.equals_insensitive(pass.name))
      return void(manager.run(pass, graph));
  refuse("there is no pass ", quoted(name), "; there are:", passList());
}

int optimize(const Arguments &arguments) {
  if (isModel(arguments.file))
    checkSparesModel(arguments.output, arguments.file, "-o");
  const std::unique_ptr<Graph> graph = readGraph(arguments.file);
  PassManager manager(arguments.options);
  SmallVector<StringRef> names;
  llvm::SplitString(arguments.passes, names, ", ");
  for (const StringRef name : names)
    runPass(name, *graph, manager);
  manager.finish();
  const std::string printed = printGraph(*graph, arguments.elideConstants ? PrintedConstants::Small
                                                                          : PrintedConstants::All);
  if (arguments.output.empty())
    llvm::outs() << printed;
  else
    writeFile(arguments.output, printed);
  return kSuccess;
}

void addOptions(Command &program, Arguments &arguments) {
  program.examples({"dlac-opt net.onnx --passes common --elide-constants",
                    "dlac-opt graph.dlac --passes fold-constants,fold-scales -o folded.dlac"});
  program
      .option("FILE", arguments.file, "An ONNX model if its name ends in .onnx, else the text form")
      .valueName("")
      .required();
  program.option("--passes", arguments.passes, "The passes to run, in order").valueName("A,B,C");
  program.option("-o,--output", arguments.output, "By default standard output").valueName("FILE");
  program.flag("--elide-constants", arguments.elideConstants,
               "Leaves out the elements of large constants");
  program
      .repeated("--print-after", arguments.options.printAfter,
                "Prints the graph after a pass, or after all")
      .valueName("PASS");
  program.flag("--time-passes", arguments.options.timePasses,
               "Prints the time that each pass took");
}

} // namespace
} // namespace dlac

int main(int argc, char **argv) {
  dlac::Command program("dlac-opt",
                        "Runs passes on a graph and prints it. The passes:" + dlac::passList());
  dlac::Arguments arguments;
  addOptions(program, arguments);
  program.action([&] { return optimize(arguments); });
  return program.runProgram(argc, argv);
}
