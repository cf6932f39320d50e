#include "frontend/onnx/OnnxFrontEnd.h"

#include "frontend/onnx/OnnxContainer.h"
#include "frontend/onnx/format/ModelWriter.h"
#include "frontend/onnx/rules/Rules.h"

namespace dlac {

const FrontEnd &onnxFrontEnd() {
  using namespace importer;
  static const FrontEnd format = withOnnxGraph<readModel, writeWithNewShapes>(
      {.name = "ONNX", .extensions = {".onnx"}, .operators = listRules});
  return format;
}

} // namespace dlac
