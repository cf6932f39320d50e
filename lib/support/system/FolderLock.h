#pragma once

#include "support/Error.h"

namespace dlac {

/// Lets one process or thread at a time replace files in a folder. It locks a hidden file that
/// exists only meanwhile, since a script around dlac may hold a lock on the folder itself.
class FolderLock {
public:
  explicit FolderLock(StringRef folder);
  ~FolderLock();
  FolderLock(const FolderLock &) = delete;
  FolderLock &operator=(const FolderLock &) = delete;

private:
  std::string path_;
  int descriptor_ = -1;
};

} // namespace dlac
