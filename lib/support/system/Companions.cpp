#include "support/system/Companions.h"

#include "support/system/Files.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Format.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/xxhash.h>

#include <map>
#include <unistd.h>

namespace dlac {
namespace {

namespace path = llvm::sys::path;

constexpr StringRef kHeading = "\n// Written together with these files, by their fingerprints:\n";

std::string fingerprint(const MappedFile &file) {
  return text(llvm::format_hex_no_prefix(llvm::xxHash64(file.chars()), 16));
}

bool isReadableFile(StringRef file) {
  return llvm::sys::fs::is_regular_file(file) && access(file.str().c_str(), R_OK) == 0;
}

/// Fingerprints by file name.
std::map<std::string, std::string> readList(StringRef headerPath) {
  std::map<std::string, std::string> list;
  if (!isReadableFile(headerPath))
    return list;
  const MappedFile header = mapFile(headerPath);
  for (StringRef rest = header.chars().split(kHeading).second; rest.consume_front("// ");
       rest = rest.split('\n').second) {
    const auto [hash, name] = rest.split('\n').first.split(' ');
    list.emplace(path::filename(name), hash);
  }
  return list;
}

} // namespace

std::string listCompanions(const OutputFiles &files) {
  std::string lines;
  files.forEachFile([&](StringRef file, const MappedFile &contents) {
    lines += text("// ", fingerprint(contents), " ", path::filename(file), "\n");
  });
  return lines.empty() ? "" : text(kHeading, lines);
}

std::vector<std::string> findCompanions(StringRef headerPath) {
  std::map<std::string, std::string> list = readList(headerPath);
  if (list.empty())
    return {};
  const StringRef folder = path::parent_path(headerPath);
  for (const std::string &other : listFolder(joinPath(folder, ".")))
    if (path::extension(other) == ".h" && path::filename(other) != path::filename(headerPath))
      for (const auto &shared : readList(other))
        list.erase(shared.first);
  std::vector<std::string> companions;
  for (const auto &[name, hash] : list)
    if (const std::string file = joinPath(folder, name);
        isReadableFile(file) && fingerprint(mapFile(file)) == hash)
      companions.push_back(file);
  return companions;
}

} // namespace dlac
