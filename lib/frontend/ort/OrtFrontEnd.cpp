#include "frontend/ort/OrtFrontEnd.h"

#include "frontend/onnx/OnnxContainer.h"
#include "frontend/ort/OrtFile.h"

namespace dlac {

const FrontEnd &ortFrontEnd() {
  using namespace importer;
  static const FrontEnd format = withOnnxGraph<readOrtModel, writeOrtWithNewShapes>(
      {.name = "ONNX Runtime's .ort", .extensions = {".ort"}, .identifier = "ORTM"});
  return format;
}

} // namespace dlac
