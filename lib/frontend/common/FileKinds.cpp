#include "frontend/common/FileKinds.h"

#include <llvm/Support/Path.h>

namespace dlac::importer {
namespace {

constexpr size_t kHeadBytes = 4096;

struct Format {
  StringRef description;
  StringRef remedy;
  /// Bytes that stand at `offset`.
  StringRef signature;
  size_t offset = 0;
};

constexpr char kFromPyTorch[] = "export the model with torch.onnx.export";
constexpr char kFromTensorFlow[] = "convert it with tf2onnx";
constexpr char kConvert[] = "convert it to ONNX first";
constexpr char kUnpack[] = "unpack it first";

const Format kOtherFormats[] = {
    {"a zip archive, such as a PyTorch checkpoint",
     "unpack it, or export the model with torch.onnx.export", "PK\3\4"},
    {"a Python pickle, such as a PyTorch checkpoint", kFromPyTorch, "\x80\2"},
    {"a Python pickle, such as a PyTorch checkpoint", kFromPyTorch, "\x80\3"},
    {"a Python pickle, such as a PyTorch checkpoint", kFromPyTorch, "\x80\4"},
    {"a Python pickle, such as a PyTorch checkpoint", kFromPyTorch, "\x80\5"},
    {"a safetensors file, which holds only weights", kFromPyTorch, "{\"", 8},
    {"an HDF5 file, such as a Keras model", kFromTensorFlow, "\x89HDF"},
    {"a GGUF model", kConvert, "GGUF"},
    {"a gzip archive", kUnpack, "\x1f\x8b"},
    {"a tar archive", kUnpack, "ustar", 257},
    {"a NumPy array", "give it as an --input", "\x93NUMPY"},
    {"a PNG image", "give it as an --input", "\x89PNG"},
    {"a JPEG image", "give it as an --input", "\xff\xd8\xff"},
};

[[noreturn]] void refuseAs(StringRef description, StringRef remedy) {
  refuse("not an ONNX model: it looks like ", description, "; ", remedy);
}

StringRef textHead(StringRef bytes) {
  StringRef head = bytes.take_front(kHeadBytes);
  head.consume_front("\xef\xbb\xbf");
  return head.ltrim();
}

bool isText(StringRef head) {
  return llvm::none_of(head, [](unsigned char c) { return c < ' ' && !isspace(c); });
}

bool containsAny(StringRef head, ArrayRef<StringRef> words) {
  return llvm::any_of(words, [&](StringRef word) { return head.contains(word); });
}

} // namespace

void refuseFailedDownload(StringRef bytes) {
  StringRef head = textHead(bytes);
  if (bytes.empty())
    refuse("the file is empty (0 bytes); download or export it again");
  if (head.consume_front("version https://git-lfs"))
    refuse("this is a Git LFS pointer in place of the real file; run 'git lfs pull'");
  if (head.consume_front_insensitive("<!doctype html") || head.consume_front_insensitive("<html"))
    refuse("this is an HTML web page in place of the real file; download the raw file again");
}

void refuseOtherFormat(StringRef path, StringRef bytes) {
  refuseFailedDownload(bytes);
  for (const Format &format : kOtherFormats)
    if (bytes.substr(format.offset, format.signature.size()) == format.signature)
      refuseAs(format.description, format.remedy);
  const StringRef head = textHead(bytes);
  if (isText(head)) {
    if (containsAny(head, {"layer {", "layers {", "input_shape {", "input_dim:"}))
      refuseAs("a Caffe prototxt", "give it a name that ends in .prototxt");
    refuseAs("a text file", "dlac reads ONNX's binary form");
  }
  // An ONNX model starts with its IR version, so damage to one is not mistaken for these.
  const bool startsAsOnnx = bytes[0] == '\x08';
  if (!startsAsOnnx && containsAny(head, {"Convolution", "InnerProduct"}))
    refuseAs("a Caffe model", "give it a name that ends in .caffemodel");
  if (llvm::sys::path::filename(path) == "saved_model.pb" ||
      (!startsAsOnnx && head.contains("Placeholder")))
    refuseAs("a TensorFlow model", kFromTensorFlow);
  if (!startsAsOnnx)
    refuse("not an ONNX model, or a corrupt one");
}

} // namespace dlac::importer
