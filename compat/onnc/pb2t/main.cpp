#include "compat/onnc/common/TensorTable.h"
#include "frontend/tensors/TensorFiles.h"
#include "support/CommandLine.h"
#include "support/system/OutputFile.h"

#include <llvm/Support/FileSystem.h>

static bool holdsTensor(const std::string &path) {
  try {
    return llvm::sys::fs::is_regular_file(path) && dlac::readTensorFile(path);
  } catch (const dlac::Error &) {
    return false;
  }
}

int main(int argc, char **argv) {
  using namespace dlac;
  std::vector<std::string> paths;
  Command program("pb2t", "Packs tensors into the input file of a model that onnc compiled to C.");
  program.examples({"pb2t input_0.pb model.input", "pb2t ids.npy mask.npy model.input"});
  program.list("FILE", paths, "A .pb or .npy file for each input, then the file to write")
      .valueName("")
      .required();
  program.action([&] {
    if (paths.size() < 2)
      refuse("give a tensor file and then the file to write; see --help");
    if (holdsTensor(paths.back()))
      refuse(paths.back(), ": the output would replace this tensor file; name the output last");
    Tensors tensors;
    std::vector<ArrayRef<uint8_t>> contents;
    for (const std::string &path : ArrayRef<std::string>(paths).drop_back())
      contents.push_back(tensors.emplace_back(readTensorFile(path).unpacked()).bytes());
    OutputFiles files;
    writeTensorTable(contents, files.open(paths.back()));
    files.commit();
    return kSuccess;
  });
  return program.runProgram(argc, argv);
}
