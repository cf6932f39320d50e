#include "nvdla-sim/program/Program.h"
#include "nvdla-sim/program/RuntimeFiles.h"
#include "support/Json.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "tests/unit/sim/Support.h"

#include <cstdio>
#include <jpeglib.h>

namespace dlac::nvdla::sim {
namespace {

using enum Precision;

Loadable identity(Extent extent, Precision precision) {
  Draft draft;
  const DataCube cube = draft.layOut(extent, precision), input = draft.input(cube, precision);
  addCopy(draft, input, draft.output(cube, precision), precision);
  return draft.finish();
}

std::string flatJpeg(int side, std::array<uint8_t, 3> colour) {
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  unsigned char *bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &bytes, &size);
  jpeg.image_width = jpeg.image_height = side;
  jpeg.input_components = 3;
  jpeg.in_color_space = JCS_RGB;
  jpeg_set_defaults(&jpeg);
  jpeg_set_colorspace(&jpeg, JCS_RGB);
  jpeg_set_quality(&jpeg, 100, TRUE);
  jpeg_start_compress(&jpeg, TRUE);
  std::vector<std::array<uint8_t, 3>> pixels(side, colour);
  for (JSAMPROW row = pixels.front().data(); jpeg.next_scanline < jpeg.image_height;)
    jpeg_write_scanlines(&jpeg, &row, 1);
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::string file(bytes, bytes + size);
  std::free(bytes);
  return file;
}

/// The output.dimg of a loadable that is given an image file with these contents.
std::string dimgOf(const Loadable &loadable, StringRef image, bool asText,
                   ImageScaling scaling = {}) {
  const ScratchFolder folder;
  writeFile(folder.file("image"), image);
  const std::vector<uint8_t> input = imageInput(loadable, folder.file("image"), scaling);
  std::string dimg;
  llvm::raw_string_ostream out(dimg);
  writeDimg(loadable, simulate(loadable, {input}).outputs[0], asText, out);
  return dimg;
}

const std::string pgm = "P5\n# a comment\n2 1\n255\n\x0a\xff";

TEST(RuntimeFiles, Fp16GetsTheMeanAndTheDivisor) {
  EXPECT_EQ(dimgOf(identity({2, 1, 1}, Fp16), pgm, true, {{15}, 4}), "-1.25 60 ");
}

TEST(RuntimeFiles, Int8IgnoresThemAndScalesTo127) {
  EXPECT_EQ(dimgOf(identity({2, 1, 1}, Int8), pgm, true, {{15}, 4}), "5 127 ");
}

TEST(RuntimeFiles, AJpegFillsChannelsInRgbOrder) {
  EXPECT_EQ(dimgOf(identity({1, 1, 3}, Fp16), flatJpeg(1, {200, 100, 50}), true, {{1, 2, 3}}),
            "199 98 47 ");
}

TEST(RuntimeFiles, BinaryDimgHasItsHeaderAndPlanarData) {
  const uint32_t header[] = {0, 40, 2, 1, 1, 64, 64, 64};
  EXPECT_EQ(dimgOf(identity({2, 1, 1}, Int8), pgm, false),
            "DIMG" + std::string(reinterpret_cast<const char *>(header), sizeof header) +
                "\x05\x7f");
}

TEST(RuntimeFiles, UnsuitableImagesAreRefused) {
  auto refusal = [](const std::string &image) {
    return refusalOf([&] { dimgOf(identity({8, 8, 1}, Fp16), image, true); });
  };
  const std::string jpeg = flatJpeg(8, {});
  EXPECT_TRUE(mentions(refusal(pgm), "the image is 2x1 but the input is 8x8"));
  EXPECT_TRUE(mentions(refusal("P5 8 8 255 short"), "truncated"));
  EXPECT_TRUE(mentions(refusal("P5 8 x"), "header is damaged"));
  EXPECT_TRUE(mentions(refusal("GIF89a"), "neither a binary PGM nor a JPEG"));
  EXPECT_TRUE(mentions(refusal(jpeg), "has 3 channels but the input has 1"));
  EXPECT_TRUE(mentions(refusal(jpeg.substr(0, jpeg.size() - 8)), "the JPEG is damaged"));
}

struct Program : testing::Test {
  void runOn(const Draft &draft) {
    writeFile(arguments.loadable, serializeLoadable(draft.finish()));
    runSimulatorProgram(arguments);
  }

  ScratchFolder folder;
  ProgramArguments arguments{.loadable = folder.file("model.nvdla"),
                             .outputPrefix = folder.file("new/out")};
};

TEST_F(Program, WritesOutputsLayersAndTiming) {
  arguments.dumpFolder = folder.file("layers");
  arguments.timingJson = folder.file("timing.json");
  arguments.timingTrace = folder.file("trace.json");
  const Draft draft = convDraft();
  runOn(draft);
  EXPECT_EQ(mapFile(folder.file("new/out0.bin")).bytes.vec(),
            simulate(draft.finish(), {}).outputs[0]);
  const MappedFile layer = mapFile(folder.file("layers/task0-0001-sdp.npy"));
  EXPECT_TRUE(layer.chars().contains("'shape': (1, 32, 8, 8)"));
  EXPECT_EQ(layer.bytes.size(), 128U + 32 * 64 * 4);
  EXPECT_EQ(*parseJson(readTextFile(arguments.timingJson)).getAsObject()->getInteger("cycles"),
            estimateTiming(draft.finish(), {}).cycles());
  EXPECT_EQ(
      parseJson(readTextFile(arguments.timingTrace)).getAsObject()->getArray("traceEvents")->size(),
      7U + 3);
}

TEST_F(Program, LeavesNoOutputWhenItRefuses) {
  arguments.strict = true;
  Draft draft = convDraft();
  draft.op<ConvOp>(0).release = 1;
  EXPECT_TRUE(
      mentions(refusalOf([&] { runOn(draft); }), "model.nvdla: the loadable breaks 1 rule"));
  EXPECT_FALSE(fileExists(folder.file("new/out0.bin")));
}

} // namespace
} // namespace dlac::nvdla::sim
