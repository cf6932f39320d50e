// Each function adds one subcommand of dlac.
#pragma once

#include "support/CommandLine.h"

namespace dlac {

constexpr char kModelHelp[] = "An .onnx, .ort, .tflite, .prototxt or .caffemodel file";

void addCompileCommand(Command &program);
void addExportCommand(Command &program);
void addRunCommand(Command &program);
void addVerifyCommand(Command &program);
void addTestCommand(Command &program);
void addCalibrateCommand(Command &program);
void addBenchCommand(Command &program);
void addReportCommand(Command &program);
void addInspectCommand(Command &program);
void addOpsCommand(Command &program);
void addSetDimsCommand(Command &program);

} // namespace dlac
