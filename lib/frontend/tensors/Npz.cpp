#include "frontend/common/FileKinds.h"
#include "frontend/tensors/Numpy.h"
#include "support/Affixes.h"

#include <minizip/unzip.h>

namespace dlac::importer {
namespace {

constexpr unsigned kChunkBytes = 1 << 16;

void require(bool isSound) {
  if (!isSound)
    refuse("the .npz file is truncated or damaged; copy or save it again, or name it .npy if it "
           "is one array from numpy.save");
}

std::string memberName(unzFile archive) {
  std::string name(kChunkBytes, '\0');
  unz_file_info64 info;
  require(unzGetCurrentFileInfo64(archive, &info, name.data(), kChunkBytes, nullptr, 0, nullptr,
                                  0) == UNZ_OK);
  return name.substr(0, info.size_filename);
}

std::string memberContents(unzFile archive) {
  require(unzOpenCurrentFile(archive) == UNZ_OK);
  std::string contents, chunk(kChunkBytes, '\0');
  int count = 0;
  while ((count = unzReadCurrentFile(archive, chunk.data(), kChunkBytes)) > 0)
    contents.append(chunk, 0, count);
  // Closing it compares the checksum.
  require(unzCloseCurrentFile(archive) == UNZ_OK && count == 0);
  return contents;
}

} // namespace

std::vector<NamedTensor> readNpz(const SourceFile &file) {
  refuseFailedDownload(file.bytes());
  if (startsWith(file.bytes(), "PK\5\6"))
    refuse("the .npz file holds no arrays");
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen64(file.path().c_str()), unzClose);
  require(archive != nullptr);
  std::vector<NamedTensor> arrays;
  for (int status = unzGoToFirstFile(archive.get());
       arrays.empty() || status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(archive.get())) {
    require(status == UNZ_OK);
    const std::string member = memberName(archive.get());
    std::string contents = memberContents(archive.get());
    StringRef name = member;
    if (!name.consume_back(".npy"))
      refuse("not an .npz file: the archive's ", quoted(member), " is not a NumPy array");
    if (llvm::any_of(arrays, [&](const NamedTensor &array) { return array.name == name; }))
      refuse("the array ", quoted(name), " stands twice");
    arrays.push_back({name.str(), [context = quoted(name), bytes = std::move(contents)] {
                        return withContext(context, [&] { return readNpy(bytes, copyElements); });
                      }});
  }
  return arrays;
}

} // namespace dlac::importer
