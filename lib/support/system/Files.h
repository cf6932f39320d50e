// Reading files and walking folders. Every failure is refused with the path in the message.
#pragma once

#include "support/Error.h"

#include <memory>
#include <vector>

namespace dlac {

/// A whole file, mapped read-only. Copies share the mapping.
struct MappedFile {
  std::shared_ptr<const void> owner;
  ArrayRef<uint8_t> bytes;

  StringRef chars() const { return {reinterpret_cast<const char *>(bytes.data()), bytes.size()}; }
};

MappedFile mapFile(StringRef path);

/// The file's text without a leading byte order mark.
std::string readTextFile(StringRef path);

std::string joinPath(StringRef folder, StringRef name);
bool fileExists(StringRef path);
bool isFolder(StringRef path);
void makeFolders(StringRef path);

/// The paths of a folder's entries, sorted with runs of digits compared as numbers.
std::vector<std::string> listFolder(StringRef path);

/// A new folder for temporary files, removed with its contents on destruction.
class ScratchFolder {
public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder &) = delete;
  ScratchFolder &operator=(const ScratchFolder &) = delete;

  const std::string &path() const { return path_; }
  std::string file(StringRef name) const { return joinPath(path_, name); }

private:
  std::string path_;
};

} // namespace dlac
