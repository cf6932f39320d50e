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

extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t room, unsigned seed) {
  std::mt19937 random(seed);
  if (parser() == "loadable" || random() % 3 == 0)
    return LLVMFuzzerMutate(data, size, room);
  const bool isProtobuf = parser() == "onnx" || (parser() == "tensor" && random() % 2);
  const std::string contents(data, size);
  if (parser() == "cfg" || parser() == "txn")
    return dlac::withOtherLine(contents, random).copy(data, room);
  return (isProtobuf ? dlac::withOtherField(contents, random)
                     : dlac::withOtherNumber(contents, random))
      .copy(data, room);
}
