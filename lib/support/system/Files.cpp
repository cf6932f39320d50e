#include "support/system/Files.h"

#include "support/system/Interrupts.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/Support/ConvertUTF.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>

namespace dlac {

namespace fs = llvm::sys::fs;

MappedFile mapFile(StringRef path) {
  if (isFolder(path))
    refuse(path, ": is a folder, where a file is expected");
  auto opened = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  if (!opened)
    refuse(path, ": cannot be read: ", opened.getError().message());
  const std::shared_ptr<llvm::MemoryBuffer> buffer = std::move(*opened);
  return {buffer,
          {reinterpret_cast<const uint8_t *>(buffer->getBufferStart()), buffer->getBufferSize()}};
}

std::string readTextFile(StringRef path) {
  const MappedFile file = mapFile(path);
  StringRef chars = file.chars();
  // Windows PowerShell redirects output to UTF-16.
  if (const ArrayRef<char> bytes(chars.data(), chars.size()); llvm::hasUTF16ByteOrderMark(bytes)) {
    std::string converted;
    if (!llvm::convertUTF16ToUTF8String(bytes, converted))
      refuse(path, ": it starts as UTF-16 text, but does not go on so; save it as UTF-8");
    return converted;
  }
  chars.consume_front("\xef\xbb\xbf");
  return chars.str();
}

std::string joinPath(StringRef folder, StringRef name) {
  llvm::SmallString<128> path(folder);
  llvm::sys::path::append(path, name);
  return std::string(path);
}

bool fileExists(StringRef path) {
  return fs::exists(path);
}

bool isFolder(StringRef path) {
  return fs::is_directory(path);
}

void makeFolders(StringRef path) {
  if (path.empty() || isFolder(path))
    return;
  // Another process may have made the folder just now.
  if (fileExists(path) && !isFolder(path))
    refuse(path, ": is a file, where a folder is expected");
  if (const std::error_code error = fs::create_directories(path, true, fs::all_all))
    refuse(path, ": cannot make this folder: ", error.message());
}

std::vector<std::string> listFolder(StringRef path) {
  std::vector<std::string> entries;
  std::error_code error;
  for (fs::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error))
    entries.push_back(entry->path());
  if (error)
    refuse(path, ": cannot list this folder: ", error.message());
  std::sort(entries.begin(), entries.end(),
            [](StringRef a, StringRef b) { return a.compare_numeric(b) < 0; });
  return entries;
}

ScratchFolder::ScratchFolder() {
  llvm::SmallString<128> parent;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, parent);
  // LLVM's own function would take a percent sign in the parent's path for a part to randomise.
  path_ = joinPath(parent, "dlac-XXXXXX");
  const DeferInterrupts defer;
  if (!mkdtemp(path_.data()))
    refuse("cannot make a temporary folder: ", std::strerror(errno),
           "; set TMPDIR to a writable one");
  removeOnInterrupt(path_);
}

ScratchFolder::~ScratchFolder() {
  // LLVM's function leaves a FIFO, and the folder with it.
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
  keepOnInterrupt(path_);
}

} // namespace dlac
