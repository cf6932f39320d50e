#include "frontend/caffe/format/FilePair.h"

#include "support/Affixes.h"
#include "support/system/Files.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Path.h>

namespace dlac::importer::caffe {
namespace {

namespace path = llvm::sys::path;
using Paths = std::vector<std::string>;

std::string lowerName(StringRef file) {
  return path::filename(file).lower();
}

/// Leaves the files that pass, if any does.
void prefer(Paths &files, llvm::function_ref<bool(StringRef name)> passes) {
  const auto fails = [&](const std::string &file) { return !passes(lowerName(file)); };
  if (!llvm::all_of(files, fails))
    std::erase_if(files, fails);
}

StringRef stemOf(StringRef name) {
  name.consume_back(".txt");
  return path::stem(name);
}

Paths filesBeside(StringRef file, ArrayRef<StringRef> extensions) {
  const StringRef folder = path::parent_path(file);
  Paths files = listFolder(folder.empty() ? "." : folder);
  std::erase_if(files, [&](const std::string &other) {
    const std::string name = lowerName(other);
    // macOS leaves a "._NAME" beside each file that it copies.
    return startsWith(name, "._") || isFolder(other) ||
           llvm::none_of(extensions,
                         [&](StringRef extension) { return endsWith(name, extension); });
  });
  const std::string own = lowerName(file);
  prefer(files, [&](StringRef name) { return stemOf(name) == stemOf(own); });
  return files;
}

std::string listNames(const Paths &files) {
  return joined(
      llvm::map_range(files, [](StringRef file) { return quoted(path::filename(file)); }));
}

} // namespace

bool isCaffemodelName(StringRef path) {
  return endsWith(lowerName(path), kCaffemodelExtension);
}

std::string caffemodelBeside(StringRef prototxt) {
  const Paths files = filesBeside(prototxt, kCaffemodelExtension);
  if (files.size() > 1)
    refuse("several caffemodels lie beside it: ", listNames(files),
           "; choose one with --caffemodel");
  return files.empty() ? "" : files.front();
}

std::string prototxtBeside(StringRef caffemodel) {
  Paths files = filesBeside(caffemodel, kPrototxtExtensions);
  prefer(files, [](StringRef name) { return !name.contains("solver"); });
  prefer(files, [](StringRef name) { return name.contains("deploy"); });
  if (files.size() != 1)
    refuse(files.empty() ? "no .prototxt lies beside it"
                         : "several prototxts lie beside it: " + listNames(files),
           "; give the network's prototxt as the model, and this file with --caffemodel");
  return files.front();
}

} // namespace dlac::importer::caffe
