// The learned blobs of a network, as a .caffemodel or a prototxt stores them.
#pragma once

#include "frontend/caffe/format/Fields.h"
#include "frontend/common/SourceFile.h"

#include <functional>

namespace dlac::importer::caffe {

struct StoredBlob {
  /// Old files give every blob four axes.
  Ints sizes;
  /// Gives it as f32. The file must still be open.
  std::function<Tensor()> read;
};

struct StoredLayer {
  std::string name;
  std::vector<std::string> bottoms, tops;
  std::vector<StoredBlob> blobs;
};

/// All layers, in the file's order. Refuses a file that is cut short or malformed.
std::vector<StoredLayer> readCaffemodel(const SourceFile &file);

/// Of a Blob that holds its numbers itself.
StoredBlob readBlob(Fields blob);

} // namespace dlac::importer::caffe
