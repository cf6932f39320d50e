#include "frontend/tflite/TfliteFrontEnd.h"

#include "frontend/tflite/Import.h"
#include "frontend/tflite/SetDims.h"
#include "frontend/tflite/format/Fingerprint.h"
#include "frontend/tflite/rules/Rules.h"

namespace dlac::importer::tflite {
namespace {

void importFile(const SourceFile &file, const ImportOptions &options, Graph &graph) {
  const Model model(file);
  importMain(model, portsOf(model).inputs, withSavedSizes(options, model.main()), graph);
}

ModelPorts readPorts(const SourceFile &file, const ImportOptions &) {
  return portsOf(Model(file));
}

uint64_t fingerprint(const SourceFile &file, const ImportOptions &) {
  return fingerprintOf(file);
}

} // namespace
} // namespace dlac::importer::tflite

std::vector<std::string> dlac::tfliteStateInputs(const importer::SourceFile &file) {
  const importer::tflite::Model model(file);
  const ModelPorts ports = portsOf(model);
  std::vector<std::string> names;
  for (const ModelPort &port : llvm::drop_begin(ports.inputs, model.main().inputs.size()))
    names.push_back(port.name);
  return names;
}

const dlac::FrontEnd &dlac::tfliteFrontEnd() {
  namespace tflite = importer::tflite;
  static const FrontEnd format{.name = "TFLite",
                               .extensions = {".tflite", ".lite"},
                               .identifier = tflite::schema::RootIdentifier(),
                               .import = tflite::importFile,
                               .readPorts = tflite::readPorts,
                               .fingerprint = tflite::fingerprint,
                               .setDims = tflite::setDims,
                               .operators = tflite::listRules};
  return format;
}
