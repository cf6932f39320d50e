// What all file formats share that hold a graph of ONNX's operators.
#pragma once

#include "frontend/common/FrontEnd.h"
#include "frontend/onnx/Fingerprint.h"
#include "frontend/onnx/Import.h"
#include "frontend/onnx/SetDims.h"

namespace dlac::importer {

/// Completes a format from its reader and its writer of new shapes.
template <OnnxModel Read(const SourceFile &),
          void Write(const OnnxModel &, const ModelPorts &original, llvm::raw_ostream &)>
FrontEnd withOnnxGraph(FrontEnd format) {
  format.import = [](const SourceFile &file, const ImportOptions &options, Graph &graph) {
    importOnnx(Read(file), options, graph);
  };
  format.readPorts = [](const SourceFile &file, const ImportOptions &) {
    return Read(file).ports();
  };
  format.fingerprint = [](const SourceFile &file, const ImportOptions &) {
    return hashModel(Read(file));
  };
  format.setDims = [](const SourceFile &file, const DimChanges &changes,
                      const ImportOptions &options, StringRef outputPath, llvm::raw_ostream &os) {
    OnnxModel model = Read(file);
    const ModelPorts original = model.ports();
    std::vector<std::string> warnings = changeDims(model, changes, options, outputPath);
    Write(model, original, os);
    return warnings;
  };
  return format;
}

} // namespace dlac::importer
