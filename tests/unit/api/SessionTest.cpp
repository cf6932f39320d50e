#include "dlac/Session.h"

#include "frontend/Import.h"
#include "frontend/tensors/TensorFiles.h"
#include "kernels/Evaluator.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "tests/support/Refusal.h"

#include <cmath>
#include <cstdio>

namespace dlac {
namespace {

constexpr const char *kDigits = "examples/digits/model.onnx";

/// The digit classifier with an open batch size.
class BatchedDigits : public ::testing::Test {
protected:
  BatchedDigits() {
    const DeclaredDim batch{-1, "batch"};
    const auto evaluate = evaluateForImport;
    setDims(kDigits, {.dims = {{"image:0", batch}, {"probabilities:0", batch}}}, path,
            {.evaluate = evaluate});
  }

  static HostTensor sevens(const Session &session, int64_t batch) {
    const Tensor seven = readTensorFile("examples/digits/test_data_set_0/input_0.pb");
    HostTensor images = session.inputs()[0].makeTensor({{"batch", batch}});
    for (int64_t image = 0; image < batch; ++image)
      llvm::copy(seven.data<float>(), images.data<float>().begin() + image * 64);
    return images;
  }

  static void expectSevens(const HostTensor &scores, int64_t batch) {
    const Tensor expected = readTensorFile("examples/digits/test_data_set_0/output_0.pb");
    ASSERT_EQ(scores.shape(), (std::vector<int64_t>{batch, 10}));
    for (int64_t index = 0; index < batch * 10; ++index)
      EXPECT_NEAR(scores.data<float>()[index], expected.numberAt(index % 10), 5e-3);
  }

  const ScratchFolder folder;
  const std::string path = folder.file("batched.onnx");
};

TEST_F(BatchedDigits, ASessionListsItsPorts) {
  const Session session(path);
  ASSERT_EQ(session.inputs().size(), 1U);
  const Port &image = session.inputs()[0];
  EXPECT_EQ(image.name, "image");
  EXPECT_EQ(image.element, ElementType::F32);
  EXPECT_EQ(image.shape->at(0).name, "batch");
  EXPECT_EQ(image.shape->at(3).size, 8);
  EXPECT_EQ(session.outputs().at(0).name, "probabilities");
  EXPECT_TRUE(isRefused([&] { image.makeTensor(); }, "the open size 'batch'"));
}

TEST_F(BatchedDigits, ASessionWithFixedSizesCompilesAtOnce) {
  const Session session(path, {.target = "reference", .dims = {{"batch", 3}}});
  EXPECT_EQ(session.compilationCount(), 1);
  EXPECT_EQ(session.outputs()[0].makeTensor().shape(), (std::vector<int64_t>{3, 10}));
}

TEST_F(BatchedDigits, EveryTargetCompilesOnceForEachShape) {
  for (const char *target : {"reference", "c", "nvdla"}) {
    SCOPED_TRACE(target);
    Session session(path, {.target = target});
    for (const int64_t batch : {1, 3, 1, 3})
      expectSevens(session.run({sevens(session, batch)}).at(0), batch);
    EXPECT_EQ(session.compilationCount(), 2);
  }
}

TEST_F(BatchedDigits, OutputBuffersAreReusedWhileTheirShapeIsUnchanged) {
  Session session(path, {.target = "reference"});
  std::vector<HostTensor> outputs = {session.outputs()[0].makeTensor({{"batch", 2}})};
  const HostTensor first = outputs[0];
  session.run({sevens(session, 2)}, outputs);
  EXPECT_EQ(outputs[0].bytes().data(), first.bytes().data());
  expectSevens(first, 2);

  session.run({sevens(session, 1)}, outputs);
  EXPECT_NE(outputs[0].bytes().data(), first.bytes().data());
  expectSevens(outputs[0], 1);
}

TEST_F(BatchedDigits, WrongInputsAreRefused) {
  Session session(path, {.target = "reference"});
  EXPECT_TRUE(isRefused([&] { session.run({}); }, "the model has 1 inputs"));
  EXPECT_TRUE(isRefused([&] { session.run({HostTensor()}); }, "the data is f32[0]"));
  EXPECT_TRUE(isRefused([&] { session.runLists({{}}); }, "takes one tensor, not 0"));
}

TEST_F(BatchedDigits, AReplacedModelIsRefusedRatherThanRunInTheOldOnesPlace) {
  Session session(path, {.target = "reference"});
  writeFile(path, mapFile(kDigits).bytes);
  EXPECT_TRUE(isRefused([&] { session.run({sevens(session, 1)}); }, "the file has changed"));
}

TEST_F(BatchedDigits, ACompiledSessionOutlivesItsFile) {
  Session session(path, {.target = "reference", .dims = {{"batch", 1}}});
  ASSERT_EQ(std::remove(path.c_str()), 0);
  expectSevens(session.run({sevens(session, 1)}).at(0), 1);
}

/// In protobuf's wire format: a model whose outputs are the negative of a scalar, and the scalar.
std::string modelWithTwoOutputs() {
  const auto number = [](int tag, char value) { return std::string{char(tag << 3), value}; };
  const auto field = [](int tag, const std::string &bytes) {
    return std::string{char(tag << 3 | 2), char(bytes.size())} + bytes;
  };
  const std::string scalar = field(2, field(1, number(1, 1) + field(2, "")));
  const std::string x = field(1, "x") + scalar, y = field(1, "y") + scalar;
  const std::string node = field(1, "x") + field(2, "y") + field(4, "Neg");
  return number(1, 7) + field(8, number(2, 13)) +
         field(7, field(1, node) + field(11, x) + field(12, y) + field(12, x));
}

TEST(Session, OutputsThatShareABufferWithEachOtherAndTheInputGetTheirOwnResults) {
  const ScratchFolder folder;
  writeFile(folder.file("two.onnx"), modelWithTwoOutputs());
  HostTensor x(ElementType::F32, {});
  x.data<float>()[0] = 3;
  std::vector<HostTensor> outputs(2, x);
  Session(folder.file("two.onnx"), {.target = "reference"}).run({x}, outputs);
  EXPECT_EQ(outputs[0].data<float>()[0], -3);
  EXPECT_EQ(outputs[1].data<float>()[0], 3);
}

TEST(Session, ThrowsWhereTheDataDoesNotFitTheProgram) {
  Session session(kDigits);
  HostTensor image = session.inputs()[0].makeTensor();
  std::ranges::fill(image.data<float>(), 0.5F);
  EXPECT_NO_THROW(session.run({image}));
  image.data<float>()[27] = INFINITY;
  EXPECT_THROW(session.run({image}), WrongResult);
  EXPECT_NO_THROW(Session(kDigits, {.tolerance = INFINITY}).run({image}));
}

} // namespace
} // namespace dlac
