#include "compat/onnc/common/OnncCommand.h"
#include "compat/onnc/onnc/ServiceLibrary.h"
#include "support/system/OutputFile.h"
#include "targets/Builtin.h"
#include "tools/dlac/Flags.h"

namespace dlac {
namespace {

struct OnncArguments {
  std::string model, output;
  std::string descriptors = "2019";
  ShapeFlags shapes;
};

int compile(const OnncCommand &command, const OnncArguments &arguments) {
  BuildOptions options{.target = command.target(), .import = arguments.shapes.importOptions()};
  options.passes.timePasses = command.verbosity() >= 3;
  const bool isC = options.target == "c";
  const std::string output = !arguments.output.empty() ? arguments.output
                             : isC                     ? "a.out"
                                                       : "out.nvdla";
  checkSparesModel(output, arguments.model, "-o");
  if (isC) {
    checkSparesModel(weightPathFor(output), arguments.model, "-o");
    writeServiceLibrary(arguments.model, options, output);
  } else {
    options.compile.targetOptions["--descriptors"] = arguments.descriptors;
    compileModel(arguments.model, options).program->write(output);
  }
  if (command.verbosity() >= 2)
    llvm::outs() << "wrote " << output << (isC ? " and " + weightPathFor(output) : "") << "\n";
  return kSuccess;
}

} // namespace
} // namespace dlac

int main(int argc, char **argv) {
  using namespace dlac;
  registerBuiltinTargets();
  OnncArguments arguments;
  OnncCommand program("onnc", "Compiles an ONNX model with dlac, from ONNC's command line.");
  program.examples({"onnc -mquadruple nvdla model.onnx",
                    "onnc -mquadruple clang model.onnx -o onnc-runtime-service.c"});
  program.option("MODEL", arguments.model, "An ONNX file").valueName("").required();
  program.option("-o", arguments.output, "By default out.nvdla, or a.out and a.weight for C")
      .valueName("FILE");
  program.option("--descriptors", arguments.descriptors, "2018 for the firmware of ONNC's time")
      .choices({"2018", "2019"});
  arguments.shapes.addTo(program);
  program.action([&] { return compile(program, arguments); });
  return program.run(argc, argv);
}
