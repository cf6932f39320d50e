// Output that appears whole or not at all.
#pragma once

#include "support/Error.h"

#include <functional>
#include <memory>
#include <vector>

namespace dlac {

struct MappedFile;

/// Files that belong together. Each is written beside its destination under a temporary name,
/// and none replaces an earlier file until all are complete. Missing folders are made. Sets that
/// go into one folder at the same time, from any processes, are committed one after the other.
class OutputFiles {
public:
  OutputFiles();
  /// Removes whatever was not committed.
  ~OutputFiles();

  /// The stream stays valid until commit().
  llvm::raw_ostream &open(StringRef path);
  void add(StringRef path, StringRef contents) { open(path) << contents; }
  void add(StringRef path, ArrayRef<uint8_t> contents);
  /// What has been written so far, except to devices and pipes.
  void forEachFile(const std::function<void(StringRef path, const MappedFile &)> &visit) const;
  /// `findOlder` gives the files of an earlier set, in this one's folders. It is asked during the
  /// commit, which removes those that it does not replace.
  void supersede(std::function<std::vector<std::string>()> findOlder) {
    findOlder_ = std::move(findOlder);
  }
  void commit();

private:
  struct Pending;

  bool has(StringRef path) const;
  std::vector<StringRef> foldersToLock() const;

  std::vector<std::unique_ptr<Pending>> pending_;
  std::function<std::vector<std::string>()> findOlder_;
};

void writeFile(StringRef path, StringRef contents);
void writeFile(StringRef path, ArrayRef<uint8_t> contents);

/// Refuses an output that is the model's own file. The message calls the output `option`.
void checkSparesModel(StringRef outputPath, StringRef modelPath, StringRef option = "it");

} // namespace dlac
