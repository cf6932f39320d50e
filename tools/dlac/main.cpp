#include "targets/Builtin.h"
#include "tools/dlac/Commands.h"

int main(int argc, char **argv) {
  using namespace dlac;
  registerBuiltinTargets();
  Command program(
      "dlac",
      "Compiles trained networks to NVDLA loadables or self-contained C, and checks the result.");
  program.examples({"dlac compile model.onnx -o model.nvdla",
                    "dlac compile model.onnx -o model_c --target c",
                    "dlac run model.onnx --input cat.png --output-dir out",
                    "dlac verify model.onnx", "dlac compile --help"});
  addCompileCommand(program);
  addExportCommand(program);
  addRunCommand(program);
  addVerifyCommand(program);
  addTestCommand(program);
  addCalibrateCommand(program);
  addBenchCommand(program);
  addReportCommand(program);
  addInspectCommand(program);
  addOpsCommand(program);
  addSetDimsCommand(program);
  return program.runProgram(argc, argv);
}
