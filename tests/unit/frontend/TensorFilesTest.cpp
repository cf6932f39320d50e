#include "frontend/tensors/TensorFiles.h"

#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "tests/support/Refusal.h"

namespace dlac {
namespace {

using enum ElementType;
using namespace std::string_literals;

class TensorFiles : public ::testing::Test {
protected:
  std::string write(StringRef contents, StringRef name = "tensor") {
    writeFile(folder_.file(name), contents);
    return folder_.file(name);
  }

  Tensor readNpy(const std::string &header, const std::string &elements) {
    return readTensorFile(
        write("\x93NUMPY\1\0"s + char(header.size()) + '\0' + header + elements, "tensor.npy"));
  }

  /// Two pixels side by side.
  Tensor readPixels(ElementType element, std::vector<DeclaredDim> shape,
                    const ImageNormalization &normalization = {}) {
    return readImage(write("P6 2 1 255\n\0\x33\x66\x99\xcc\xff"s, "image.ppm"),
                     {.name = "x", .element = element, .shape = shape}, normalization);
  }

private:
  ScratchFolder folder_;
};

TEST_F(TensorFiles, ProtosOfEveryTypeReadBack) {
  for (int element = 0; element <= int(Bool); ++element) {
    Tensor tensor(ElementType(element), {1, 5});
    tensor.mutableBytes().back() = 1;
    EXPECT_TRUE(readTensorFile(write(encodeTensorProto(tensor, "t"))) == tensor) << element;
  }
}

TEST_F(TensorFiles, NarrowIntegersArePackedLowBitsFirst) {
  const Tensor tensor = readTensorFile(write("\x08\3\x10\x16\x4a\2\xf7\x08"));
  EXPECT_EQ(tensor.element(), I4);
  EXPECT_EQ(tensor.integers(), (Ints{7, -1, -8}));
}

TEST_F(TensorFiles, NpyIsWrittenAsNumPyWritesIt) {
  const std::string header = "{'descr': '<i8', 'fortran_order': False, 'shape': (1,), }";
  EXPECT_EQ(encodeNpy(Tensor::ofInts({1}, {5})), "\x93NUMPY\1\0\x76\0"s + header +
                                                     std::string(117 - header.size(), ' ') +
                                                     "\n\5\0\0\0\0\0\0\0"s);
  EXPECT_TRUE(isRefused([] { encodeNpy(Tensor(BF16, {1})); }, "no type for bf16"));
}

TEST_F(TensorFiles, NpyMayBeBigEndianAndColumnMajor) {
  const Tensor tensor = readNpy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }",
                                "\0\1\0\4\0\2\0\5\0\3\1\0"s);
  EXPECT_EQ(tensor.sizes(), (Ints{2, 3}));
  EXPECT_EQ(tensor.integers(), (Ints{1, 2, 3, 4, 5, 256}));
}

TEST_F(TensorFiles, FaultyFilesAreExplained) {
  const auto refuses = [&](StringRef type, StringRef shape, StringRef words) {
    return isRefused(
        [&] {
          readNpy(text("{'descr': '", type, "', 'fortran_order': False, 'shape': ", shape, "}"),
                  "abcd");
        },
        words);
  };
  EXPECT_TRUE(refuses("<f4", "(2,)", "truncated"));
  EXPECT_TRUE(refuses("|O", "(1,)", "'|O' is not supported"));
  EXPECT_TRUE(refuses("<f4", "(-1,)", "negative"));
  EXPECT_TRUE(refuses("<f4", "(4294967296, 4294967296)", "too large"));
  EXPECT_TRUE(isRefused([&] { readTensorFile(write("1, 2, 3\n")); }, "not a valid .pb or .npy"));
}

TEST_F(TensorFiles, TheExtensionTellsTheFormat) {
  const Tensor tensor = Tensor::ofFloats({2}, {1, 2});
  EXPECT_TRUE(readTensorFile(write(encodeNpy(tensor), "x.NPY")) == tensor);
  EXPECT_TRUE(isRefused([&] { readTensorFile(write(encodeNpy(tensor), "x.bin")); }, "end in .npy"));
  EXPECT_TRUE(
      isRefused([&] { readTensorFile(write(encodeTensorProto(tensor), "x.npy")); }, "end in .pb"));
}

TEST_F(TensorFiles, AnImageTakesTheInputsLayout) {
  EXPECT_EQ(readPixels(U8, {{1}, {3}, {1}, {2}}).integers(), (Ints{0, 153, 51, 204, 102, 255}));
  const Tensor open = readPixels(U8, {{}, {}, {}, {3}});
  EXPECT_EQ(open.sizes(), (Ints{1, 1, 2, 3}));
  EXPECT_EQ(open.integers(), (Ints{0, 51, 102, 153, 204, 255}));
  EXPECT_TRUE(isRefused([&] { readPixels(F32, {{1}, {7}, {7}, {7}}); }, "not an image"));
}

TEST_F(TensorFiles, AnImageIsResizedAndNormalised) {
  const Tensor tensor = readPixels(F32, {{2}, {3}, {1}, {1}}, {{0.3, 0.1, 0.2}, {0.5}});
  const double expected[] = {0, 0.8, 1};
  for (int i = 0; i < 6; ++i)
    EXPECT_NEAR(tensor.numberAt(i), expected[i % 3], 0.01);
  EXPECT_TRUE(isRefused([&] { readPixels(F32, {{3}, {1}, {1}}, {{0, 0}}); }, "2 values for 3"));
}

} // namespace
} // namespace dlac
