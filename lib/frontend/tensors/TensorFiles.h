// Tensors in files: ONNX's TensorProto (.pb), NumPy's .npy and .npz, and images.
#pragma once

#include "frontend/common/Ports.h"
#include "ir/Tensor.h"

#include <functional>

namespace dlac {

/// Reads an .npy file, an .npz file of one array, or, with any other extension, a TensorProto.
Tensor readTensorFile(StringRef path);

struct NamedTensor {
  std::string name;
  /// Refuses an array that is no tensor, such as one of strings. One that is never read does no
  /// harm.
  std::function<Tensor()> read;
};

/// By the file's extension.
bool isNpzFile(StringRef path);
/// Those of an .npz file, in its order. There is at least one.
std::vector<NamedTensor> readArrays(StringRef path);

/// The tensors in the file of a test's input or output: one, unless the port is a sequence or an
/// optional.
Tensors readPortFile(StringRef path, const ModelPort &port);

std::string encodeTensorProto(const Tensor &tensor, StringRef name = {});
/// Refuses an element type that NumPy does not have.
std::string encodeNpy(const Tensor &tensor);

/// A float pixel is (x - mean) / deviation, for x from 0 to 1. Each list has no entry, one for all
/// channels, or one for each.
struct ImageNormalization {
  std::vector<double> mean;
  std::vector<double> deviation;
};

/// By the file's extension.
bool isImageFile(StringRef path);

/// The image upright, resized and laid out for an input: NCHW, NHWC, CHW, HWC or HW with 1, 3 or 4
/// channels, or flat. An open height or width is the image's own and an open batch is 1; a larger
/// batch repeats the image. A u8 input takes bytes, and a wider integer the file's own numbers.
Tensor readImage(StringRef path, const ModelPort &port, const ImageNormalization &normalization);

} // namespace dlac
