#include "compat/onnc/onnc/ServiceLibrary.h"

#include "compat/onnc/common/TensorTable.h"
#include "kernels/Sources.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/Support/Path.h>

namespace dlac {

ArrayRef<EmbeddedFile> onncFiles();

namespace {

/// The prefix that model_main.inc expects of the generated names.
constexpr StringRef kName = "onnc_model";

std::string portRow(StringRef kind, size_t index, const TensorType &type) {
  return text("  {", kName.upper(), "_", kind, "_", index, "_BYTES, ", elementBytes(type.element),
              ", ", type.rank(), "},\n");
}

std::string portTable(const Graph &graph) {
  std::string rows;
  for (size_t index = 0; index < graph.inputs().size(); ++index) {
    const Value &input = *graph.inputs()[index];
    if (!input.type().isStatic())
      refuse("input ", quoted(input.name), " is ", input.type(),
             ", but model_main is passed no shapes; give --dim one size, not a range");
    rows += portRow("INPUT", index, input.type());
  }
  for (size_t index = 0; index < graph.outputs().size(); ++index)
    rows += portRow("OUTPUT", index, graph.outputs()[index].value->type());
  return text("#define ONNC_MOST_RANK ", kMaxRank, "\n\n// The inputs, then the outputs.\n",
              "static const struct onnc_port {\n  size_t most_bytes, element_bytes;\n  int rank;\n",
              "} onnc_ports[] = {\n", rows, "};\n\n");
}

} // namespace

std::string weightPathFor(StringRef sourcePath) {
  llvm::SmallString<128> path = sourcePath;
  llvm::sys::path::replace_extension(path, "weight");
  if (path == sourcePath)
    refuse(sourcePath, ": that is the weight file's name; give -o a name that ends in .c");
  return std::string(path);
}

void writeServiceLibrary(StringRef modelPath, BuildOptions options, StringRef sourcePath) {
  options.compile.targetOptions["--name"] = kName.str();
  std::unique_ptr<Graph> graph = importGraph(modelPath, options.import);
  const ScratchFolder folder;
  std::string ports;
  withContext(modelPath, [&] {
    ports = portTable(*graph);
    PassManager passes(options.passes);
    compileGraph(std::move(graph), options, passes).program->write(folder.path());
    passes.finish();
  });
  const auto generated = [&](StringRef suffix) {
    return mapFile(folder.file(text(kName, suffix)));
  };

  OutputFiles files;
  const MappedFile source = generated(".c");
  files.open(sourcePath)
      << generated(".h").chars()
      << source.chars().split(text("#include \"", kName, ".h\"\n")).second
      << "\n#include <onnc-runtime.h>\n#include <stdio.h>\n#include <stdlib.h>\n\n"
      << ports << embeddedText(onncFiles(), "model_main.inc");
  // Two empty tensors make the table 64 bytes long, so that mapped weights need no aligned copy.
  writeTensorTable({generated(".weights").bytes, {}, {}}, files.open(weightPathFor(sourcePath)));
  files.commit();
}

} // namespace dlac
