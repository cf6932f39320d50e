#include "support/system/OutputFile.h"

#include "support/Affixes.h"
#include "support/system/Files.h"
#include "support/system/FolderLock.h"
#include "support/system/Interrupts.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <csignal>
#include <list>
#include <map>
#include <optional>
#include <random>
#include <unistd.h>

namespace dlac {
namespace {

namespace fs = llvm::sys::fs;
using llvm::sys::path::filename;
using llvm::sys::path::parent_path;

/// A device, a pipe or the name of an open descriptor can be written, but not replaced.
bool isWrittenInPlace(StringRef path) {
  const bool namesDescriptor = startsWith(path, "/dev/std") || startsWith(path, "/dev/fd/") ||
                               startsWith(path, "/proc/self/fd/");
  return fs::exists(path) && (namesDescriptor || !fs::is_regular_file(path));
}

/// Whether they name one entry of one folder, whether or not that entry exists yet.
bool isSameEntry(StringRef a, StringRef b) {
  return filename(a) == filename(b) &&
         fs::equivalent(joinPath(parent_path(a), "."), joinPath(parent_path(b), "."));
}

/// Not from rand(), whose sequence forked processes share. The destination's name is no part of
/// it, since that may be as long as a name can be.
std::string temporaryBeside(StringRef path) {
  std::random_device random;
  return joinPath(parent_path(path), text(".dlac-", random(), "-", random(), ".tmp"));
}

} // namespace

struct OutputFiles::Pending {
  std::string path;
  /// Empty if it is written in place.
  std::string temporary;
  /// The folders that were made for it, the innermost first.
  std::vector<std::string> newFolders;
  std::unique_ptr<llvm::raw_fd_ostream> stream;

  std::error_code close() {
    if (!stream)
      return {};
    stream->close();
    const std::error_code error = stream->error();
    stream->clear_error();
    stream.reset();
    return error;
  }

  /// After a commit this finds no temporary file, and no folder empty.
  ~Pending() {
    (void)close();
    if (!temporary.empty()) {
      (void)fs::remove(temporary);
      keepOnInterrupt(temporary);
    }
    for (const std::string &folder : newFolders) {
      rmdir(folder.c_str());
      keepOnInterrupt(folder);
    }
  }
};

OutputFiles::OutputFiles() = default;

OutputFiles::~OutputFiles() {
  // The last first, so that a folder is empty when the file for which it was made goes.
  while (!pending_.empty())
    pending_.pop_back();
}

llvm::raw_ostream &OutputFiles::open(StringRef path) {
  if (path.empty())
    refuse("the name of the file to write is empty");
  if (isFolder(path) || endsWith(path, "/"))
    refuse(path, ": is a folder, where the name of a file to write is expected");
  auto file = std::make_unique<Pending>();
  file->path = path.str();
  for (StringRef folder = parent_path(path); !folder.empty() && !fileExists(folder);
       folder = parent_path(folder))
    file->newFolders.push_back(folder.str());
  // Opening a pipe can take for ever, so an interrupt does not wait for that.
  const bool inPlace = isWrittenInPlace(path);
  std::optional<DeferInterrupts> defer;
  if (!inPlace) {
    defer.emplace();
    for (const std::string &folder : llvm::reverse(file->newFolders))
      removeOnInterrupt(folder, Removal::IfEmpty);
    makeFolders(parent_path(path));
    if (has(path))
      refuse(path, ": two outputs name the same file");
    file->temporary = temporaryBeside(path);
    removeOnInterrupt(file->temporary);
  }
  // Looking it up fails for a name that is too long, which otherwise only the rename would show.
  std::error_code error = fs::access(path, fs::AccessMode::Exist);
  int descriptor = -1;
  if (error != std::errc::filename_too_long)
    error = fs::openFileForWrite(inPlace ? file->path : file->temporary, descriptor);
  if (error)
    refuse(path, ": cannot be written: ", error.message());
  file->stream = std::make_unique<llvm::raw_fd_ostream>(descriptor, /*shouldClose=*/true);
  return *pending_.emplace_back(std::move(file))->stream;
}

void OutputFiles::add(StringRef path, ArrayRef<uint8_t> contents) {
  add(path, llvm::toStringRef(contents));
}

bool OutputFiles::has(StringRef path) const {
  return llvm::any_of(pending_, [&](const auto &file) { return isSameEntry(file->path, path); });
}

void OutputFiles::forEachFile(
    const std::function<void(StringRef path, const MappedFile &)> &visit) const {
  for (const auto &file : pending_)
    if (!file->temporary.empty()) {
      file->stream->flush();
      visit(file->path, mapFile(file->temporary));
    }
}

/// Each once, and in an order that all processes share, so that none waits for ever.
std::vector<StringRef> OutputFiles::foldersToLock() const {
  if (pending_.size() == 1 && !findOlder_)
    return {};
  std::map<fs::UniqueID, StringRef> byIdentity;
  for (const auto &file : pending_)
    if (fs::UniqueID identity; !file->temporary.empty() &&
                               !fs::getUniqueID(joinPath(parent_path(file->path), "."), identity))
      byIdentity.emplace(identity, parent_path(file->path));
  std::vector<StringRef> folders;
  llvm::append_range(folders, llvm::make_second_range(byIdentity));
  return folders;
}

void OutputFiles::commit() {
  for (const auto &file : pending_)
    if (const std::error_code error = file->close())
      refuse(file->path, ": cannot be written: ", error.message());
  // An interrupt waits, so that it cannot leave some of the files new and others old. The mask
  // is for a host that has no handlers of ours.
  const DeferInterrupts defer;
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  const auto unblock =
      llvm::make_scope_exit([&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); });
  std::list<FolderLock> locks;
  for (const StringRef folder : foldersToLock())
    locks.emplace_back(folder);
  const std::vector<std::string> older = findOlder_ ? findOlder_() : std::vector<std::string>();
  for (const auto &file : pending_) {
    if (file->temporary.empty())
      continue;
    if (const std::error_code error = fs::rename(file->temporary, file->path))
      refuse(file->path, ": cannot be replaced: ", error.message());
  }
  for (const std::string &path : older)
    if (!has(path))
      (void)fs::remove(path);
  pending_.clear();
}

void writeFile(StringRef path, StringRef contents) {
  OutputFiles files;
  files.add(path, contents);
  files.commit();
}

void writeFile(StringRef path, ArrayRef<uint8_t> contents) {
  writeFile(path, llvm::toStringRef(contents));
}

void checkSparesModel(StringRef outputPath, StringRef modelPath, StringRef option) {
  if (fs::equivalent(modelPath, outputPath))
    refuse(outputPath, ": the output would replace the model; give ", option, " another path");
}

} // namespace dlac
