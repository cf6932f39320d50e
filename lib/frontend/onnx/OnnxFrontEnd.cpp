#include "frontend/onnx/OnnxFrontEnd.h"

#include "frontend/onnx/Fingerprint.h"
#include "frontend/onnx/Import.h"
#include "frontend/onnx/SetDims.h"
#include "frontend/onnx/format/ModelWriter.h"
#include "frontend/onnx/rules/Rules.h"

namespace dlac {

const FrontEnd &onnxFrontEnd() {
  using namespace importer;
  static const FrontEnd format{
      .name = "ONNX",
      .extensions = {".onnx"},
      .import = [](const SourceFile &file, const ImportOptions &options,
                   Graph &graph) { importOnnx(readModel(file), options, graph); },
      .readPorts = [](const SourceFile &file,
                      const ImportOptions &) { return readModel(file).ports(); },
      .fingerprint = [](const SourceFile &file,
                        const ImportOptions &) { return hashModel(readModel(file)); },
      .setDims =
          [](const SourceFile &file, const DimChanges &changes, const ImportOptions &options,
             StringRef outputPath, llvm::raw_ostream &os) {
            OnnxModel model = readModel(file);
            const ModelPorts original = model.ports();
            std::vector<std::string> warnings = changeDims(model, changes, options, outputPath);
            writeWithNewShapes(model, original, os);
            return warnings;
          },
      .operators = listRules};
  return format;
}

} // namespace dlac
