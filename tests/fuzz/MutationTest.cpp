// A short, seeded run of what dlac-fuzz does at length.
#include "compile/Compile.h"
#include "frontend/tensors/TensorFiles.h"
#include "support/system/Files.h"
#include "targets/Builtin.h"
#include "tests/fuzz/Mutations.h"
#include "tests/fuzz/Parsers.h"

#include <gtest/gtest.h>

#include <random>

namespace dlac {
namespace {

constexpr char kModel[] = "examples/digits/model.onnx";
constexpr char kGraph[] = R"(graph { %x = input f32[2,1,4] %w = constant f32[1,1,2] [1, 2]
  %y = conv(%x, %w) {kernel=[2], strides=[1], dilations=[1], pads_begin=[0], pads_end=[1]} output y %y })";
constexpr int kMutations = 300;

/// Damage falls near the ends, where files have their structure, and weights lie in between.
void expectDamageIsSurvived(StringRef parser, const std::string &good) {
  ASSERT_TRUE(feedParser(parser, good));
  std::mt19937 random(1);
  int refusals = 0;
  for (int mutation = 0; mutation < kMutations; ++mutation) {
    std::string damaged = good;
    const size_t offset = random() % std::min<size_t>(good.size(), size_t(64) << random() % 8);
    const size_t position = random() % 2 ? offset : good.size() - 1 - offset;
    if (random() % 8 == 0)
      damaged.resize(position);
    else
      damaged[position] = char(random());
    refusals += !feedParser(parser, damaged);
  }
  EXPECT_GT(refusals, kMutations / 10);
}

TEST(Damage, ToAModelIsSurvived) {
  expectDamageIsSurvived("onnx", mapFile(kModel).chars().str());
}

TEST(Damage, ToACaffeModelIsSurvived) {
  const std::string weights =
      "\xa2\x06\x14\x0a\x01y\x3a\x0f\x3a\x03\x0a\x01\x02\x2a\x08\x01\x01\x80\x3f\x01\x01\x20\x3f";
  expectDamageIsSurvived("caffe", R"(input: "x" input_dim: [1, 2, 4, 4]
    layer { name: "y" type: "Scale" bottom: "x" top: "y" }
    layer { type: "Pooling" bottom: "y" top: "z" pooling_param { kernel_size: 3 stride: 2 } })"
                                  "\f" +
                                      weights);
}

TEST(Damage, ToTheTextFormIsSurvived) {
  expectDamageIsSurvived("ir", kGraph);
  // Its length must not pick NVDLA, which takes no symbols.
  expectDamageIsSurvived(
      "ir", R"(symbol N 1..4 graph { %x = input f32[N,1,4] %w = constant f32[1,1,2] [1, 2]
    %y = conv(%x, %w) {kernel=[2], strides=[1], dilations=[1], pads_begin=[0], pads_end=[1]} output y %y } )");
}

TEST(Damage, ToOneFieldOrNumberIsSurvived) {
  const std::string model = mapFile(kModel).chars().str();
  std::mt19937 random(1);
  int refusedModels = 0, refusedGraphs = 0;
  for (int mutation = 0; mutation < kMutations; ++mutation) {
    refusedModels += !feedParser("onnx", withOtherField(model, random));
    refusedGraphs += !feedParser("ir", withOtherNumber(kGraph, random));
  }
  for (const int refusals : {refusedModels, refusedGraphs})
    EXPECT_TRUE(refusals > 0 && refusals < kMutations) << refusals;
}

TEST(Damage, ToALoadableIsSurvived) {
  registerBuiltinTargets();
  const ScratchFolder folder;
  compileModel(kModel, {}).program->write(folder.file("net.nvdla"));
  expectDamageIsSurvived("loadable", mapFile(folder.file("net.nvdla")).chars().str());
}

TEST(Damage, ToACalibrationTableIsSurvived) {
  expectDamageIsSurvived("table", R"({"format": "dlac calibration", "version": 1,
    "ranges": {"x": {"min": -1, "max": 2}, "y": {"min": -1, "max": 4}, "z": {"scale": 0.1}},
    "channels": {"y": {"magnitudes": [1, 4], "means": [0.5, 1]}}})");
  expectDamageIsSurvived("table", R"({"format": "dlac calibration", "version": 3,
    "ranges": {"x": {"min": -1, "max": 2}, "y": {"min": -1, "max": 4}, "z": {"scale": 0.1}},
    "channels": {"y": {"means": [0.5, 1], "min": [-1, 0], "max": [1, 4], "deviations": [0.5, 2],
      "neighbours": 0.9,
      "loadings": "7f000000000000000000000000000000400a0000000000000000000000000000"}}})");
  expectDamageIsSurvived("table", "TRT-8601-EntropyCalibration2\nx: 3c010a14\ny: 3d010a14\n");
  expectDamageIsSurvived(
      "table", "1\nx: 3c010a14\n(Unnamed Layer* 0) [Convolution]_output: 3d010a14\nz: 3d010a14\n");
  expectDamageIsSurvived(
      "table",
      R"({"x": {"scale": 0.1}, "first": {"scale": 0.2}, "second": {"min": -1, "max": 4}})");
}

TEST(Damage, ToASpecFileIsSurvived) {
  expectDamageIsSurvived("spec",
                         "#define A (2)\n#if A > 1 && !defined(B) /* c */\n#undef A\n#endif\n" +
                             readTextFile("tests/unit/loadable/board.spec"));
}

TEST(Damage, ToATraceIsSurvived) {
  std::string bytes;
  for (int byte = 0; byte < 32; ++byte)
    bytes += " 0x3f";
  const std::string cfg = R"(mem_init(pri_mem, 0x80000000, 0x100, ADDR);
mem_load(pri_mem, 0x80000000, "in.dat");
reg_write(NVDLA_SDP_RDMA.D_SRC_DMA_CFG_0, 0x1);
reg_write(NVDLA_SDP_RDMA.D_SRC_BASE_ADDR_LOW_0, 0x80000000);
reg_write(NVDLA_SDP_RDMA.D_FEATURE_MODE_CFG_0, 0x0);
reg_write(NVDLA_SDP.D_DST_DMA_CFG_0, 0x1);
reg_write(NVDLA_SDP.D_DST_BASE_ADDR_LOW_0, 0x80000080);
reg_write(NVDLA_SDP_RDMA.D_OP_ENABLE_0, 0x1);
reg_write(NVDLA_SDP.D_OP_ENABLE_0, 0x1);
intr_notify(SDP_0, done);
check_crc(done, 1, 0x80000080, 0x8, 0x6522df69);
)"
                          "\f{\n{offset:0x0, size:2, payload:0x01 0x02} ,\n}\n";
  const std::string txn = R"(load_mem 0x80000000 0x20 in.dat
write_reg 0xffff1000 0x80000000
write_reg 0xffff1002 0x50000000
write_reg 0xffff1005 0x1
write_reg 0xffff100c 0x1
write_reg 0xffff100d 0x1
wait
read_reg 0xffff0003 0x40 0x40
dump_mem 0x50000000 0x20 in.dat
)"
                          "\f" +
                          bytes;
  for (const auto &[format, good] : {std::pair("cfg", cfg), {"txn", txn}}) {
    expectDamageIsSurvived(format, good);
    std::mt19937 random(1);
    int refusals = 0;
    for (int mutation = 0; mutation < kMutations; ++mutation)
      refusals += !feedParser(format, withOtherLine(good, random));
    EXPECT_TRUE(refusals > 0 && refusals < kMutations) << refusals;
  }
}

TEST(Damage, ToATensorFileIsSurvived) {
  const Tensor tensor = Tensor::ofFloats({2, 2}, {1, 2, 3, 4});
  expectDamageIsSurvived("tensor", encodeTensorProto(tensor, "x"));
  expectDamageIsSurvived("tensor", encodeNpy(tensor));
}

} // namespace
} // namespace dlac
