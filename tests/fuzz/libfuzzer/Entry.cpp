#include "tests/fuzz/Mutations.h"
#include "tests/fuzz/Parsers.h"

#include <cstdlib>

static llvm::StringRef parser() {
  static const char *const name = std::getenv("DLAC_FUZZ_PARSER");
  return name ? name : "onnx";
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  dlac::feedParser(parser(), {data, size});
  return 0;
}

extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t room);

static std::string mutated(const std::string &contents, std::mt19937 &random) {
  if (parser() == "cfg" || parser() == "txn")
    return dlac::withOtherLine(contents, random);
  if (parser() == "ort" || parser() == "tflite")
    return dlac::withOtherWord(contents, random);
  if (parser() == "onnx" || (parser() == "tensor" && random() % 2))
    return dlac::withOtherField(contents, random);
  if (const size_t end = contents.find('\f');
      parser() == "caffe" && end != std::string::npos && random() % 4 == 0)
    return contents.substr(0, end + 1) + dlac::withOtherField(contents.substr(end + 1), random);
  return dlac::withOtherNumber(contents, random);
}

extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t room, unsigned seed) {
  std::mt19937 random(seed);
  if (parser() == "loadable" || random() % 3 == 0)
    return LLVMFuzzerMutate(data, size, room);
  return mutated(std::string(data, size), random).copy(data, room);
}
