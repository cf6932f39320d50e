#include "support/system/FolderLock.h"

#include "support/system/Files.h"

#include <llvm/Support/Errno.h>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace dlac {

FolderLock::FolderLock(StringRef folder) : path_(joinPath(folder, ".dlac-lock.tmp")) {
  for (;; close(descriptor_)) {
    descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (descriptor_ < 0)
      refuse(path_, ": cannot be written: ", llvm::sys::StrError());
    // Whoever else may write to the folder must be able to wait.
    fchmod(descriptor_, 0666);
    // It fails only on a file system that has no locks, which must still take output.
    if (llvm::sys::RetryAfterSignal(-1, ::flock, descriptor_, LOCK_EX) != 0)
      return;
    // The last holder has removed the file that it locked.
    struct stat held = {}, named = {};
    if (fstat(descriptor_, &held) == 0 && stat(path_.c_str(), &named) == 0 &&
        held.st_ino == named.st_ino)
      return;
  }
}

FolderLock::~FolderLock() {
  unlink(path_.c_str());
  // A process that was forked meanwhile shares the lock, so closing would not release it.
  flock(descriptor_, LOCK_UN);
  close(descriptor_);
}

} // namespace dlac
