#include "loadable/Annotations.h"
#include "loadable/Builder.h"
#include "loadable/Codec.h"
#include "loadable/Config.h"
#include "loadable/print/Printer.h"
#include "support/Json.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "tests/support/Refusal.h"

namespace dlac::nvdla {
namespace {

using enum DescriptorLayout;

/// A convolution with its SDP, then a softmax.
Loadable example(DescriptorLayout layout = Y2019) {
  LoadableBuilder builder(layout);
  const uint16_t addresses[] = {
      builder.addAddress(builder.addInput({.name = "in\"<put>", .size = 64})),
      builder.addAddress(builder.addConstant(std::vector<uint8_t>{1, 2, 3})),
      builder.addAddress(builder.addOutput({.name = "out", .size = 32}))};
  const DataCube cube{
      .address = taskAddress(0), .width = 2, .height = 1, .channel = 3, .lineStride = 64};
  Lut lut;
  lut.lo.end = -2;
  const EmuBuffer buffer{
      .address = taskAddress(2), .size = 32, .width = 1, .height = 1, .channel = 3};
  builder.addDlaTask(
      {{ConvOp{.convStrideX = 2, .padVal = -7, .src = cube, .dst = cube, .inLineUvStride = 9}},
       {SdpOp{.src = cube, .dst = cube}}},
      {lut}, addresses);
  builder.addEmuTask({{.src = buffer, .dst = buffer}}, addresses);
  return builder.finish();
}

#define EXPECT_REFUSED(statement, words) EXPECT_TRUE(isRefused([&] { statement; }, words))

std::string printed(auto print, const Loadable &loadable) {
  std::string result;
  llvm::raw_string_ostream out(result);
  print(loadable, out, std::nullopt);
  return result;
}

TEST(Loadable, SurvivesWritingAndReadingInBothLayouts) {
  for (DescriptorLayout layout : {Y2018, Y2019}) {
    const std::vector<uint8_t> bytes = serializeLoadable(example(layout));
    const Loadable read = parseLoadable(bytes, "example");
    EXPECT_EQ(serializeLoadable(read), bytes);
    EXPECT_EQ(evidentLayout(read), layout);
    const DlaProgram program = decodeDlaTask(read, 0, layout);
    EXPECT_EQ(std::get<ConvOp>(program.operations.at(0).op).inLineUvStride, 9U);
    EXPECT_EQ(program.luts.at(0).lo.end, -2);
    EXPECT_EQ(decodeEmuTask(read, 1, layout).at(0).dst.format, EmuFormat::Fp16);
  }
}

TEST(Loadable, FieldsLieWhereTheFirmwareReadsThem) {
  const DlaProgram program = decodeDlaTask(example(), 0, Y2019);
  const EncodedDlaProgram now = encode(program, Y2019), before = encode(program, Y2018);
  EXPECT_EQ(now.operations.at(74), 0xf9); // pad_val
  EXPECT_EQ(now.surfaces.at(168), 9);     // in_line_uv_stride, the last field
  EXPECT_EQ(before.surfaces.at(148), 9);
  EXPECT_EQ(now.dependencies.at(36 + 3), 2); // op_type
  EXPECT_EQ(now.luts.at(672), 0xfe);         // linear_only_end
  EXPECT_EQ(encode({}, {EmuOp()}, Y2019).buffers.at(10), 3);
  EXPECT_EQ(encode({}, {EmuOp()}, Y2018).buffers.at(6), 2);
}

TEST(Loadable, The2018LayoutRefusesWhatItCannotHold) {
  EXPECT_REFUSED(encode({}, {EmuOp{.src = {.format = EmuFormat::Int8X8}}}, Y2018), "8-byte atoms");
  EXPECT_REFUSED(encode({.operations = {{SdpOp{.src = {.offset = 32}}}}}, Y2018),
                 "cannot hold an offset");
}

TEST(Loadable, ACpuTaskCannotHaveMoreOperationsThanItsCountHolds) {
  EXPECT_REFUSED(LoadableBuilder().addEmuTask(std::vector<EmuOp>(65536), {}), "at most 65535");
}

TEST(Loadable, EveryTruncationIsRefused) {
  const std::vector<uint8_t> bytes = serializeLoadable(example());
  for (size_t size = 0; size < bytes.size(); size += 7)
    EXPECT_REFUSED(parseLoadable(std::vector<uint8_t>(bytes.begin(), bytes.begin() + size), "cut"),
                   "cut: not an NVDLA loadable");
}

int32_t &wordAt(std::vector<uint8_t> &file, size_t at) {
  return reinterpret_cast<int32_t &>(file.at(at));
}

/// Where the root's ninth field, the submit list, has its first entry.
size_t firstSubmitEntry(std::vector<uint8_t> &file) {
  const size_t root = wordAt(file, 0), slot = root - wordAt(file, root) + 4 + 2 * 8;
  const size_t field = root + file.at(slot);
  return field + wordAt(file, field) + 4;
}

TEST(Loadable, VectorsMustBeAligned) {
  Loadable loadable = example();
  loadable.submits[0] = {0, 0, 0, 0};
  std::vector<uint8_t> bytes = serializeLoadable(loadable);
  const size_t entry = firstSubmitEntry(bytes), table = entry + wordAt(bytes, entry);
  const size_t field = table + bytes.at(table - wordAt(bytes, table) + 4 + 2);
  // Two bytes on, the list of tasks would be a valid empty one.
  wordAt(bytes, field) += 2;
  EXPECT_REFUSED(parseLoadable(bytes, "askew"), "askew: not an NVDLA loadable");
}

TEST(Loadable, EntriesCannotShareMoreThanTheFileHolds) {
  Loadable loadable = example();
  loadable.submits.assign(100, {0});
  loadable.submits[0].resize(5000);
  std::vector<uint8_t> bytes = serializeLoadable(loadable);
  EXPECT_EQ(parseLoadable(bytes, "apart").submits.size(), 100U);
  const size_t first = firstSubmitEntry(bytes);
  for (int i = 1; i < 100; ++i)
    wordAt(bytes, first + 4 * i) = wordAt(bytes, first) - 4 * i;
  EXPECT_REFUSED(parseLoadable(bytes, "shared"), "shared: not an NVDLA loadable");
}

TEST(Loadable, TasksCannotCountFarMoreDescriptorsThanTheFileHolds) {
  Loadable loadable = example();
  loadable.submits.assign(10000, {0});
  EXPECT_REFUSED(evidentLayout(loadable), "task 0: num_operations and num_luts bring");
  EXPECT_REFUSED(printed(printLoadableJson, loadable), "but the file holds only");
}

TEST(Loadable, IdsMustNameSomething) {
  auto verifyAfter = [](auto change) {
    Loadable loadable = example();
    change(loadable);
    verifyContainer(loadable);
  };
  EXPECT_REFUSED(verifyAfter([](Loadable &l) { l.addresses[0].memory = 99; }),
                 "address 0 names memory 99");
  EXPECT_REFUSED(verifyAfter([](Loadable &l) { l.tasks[0].addresses[1] = 99; }),
                 "task 0 names address 99");
  EXPECT_REFUSED(verifyAfter([](Loadable &l) { l.submits[0][0] = 2; }), "names task 2");
  EXPECT_REFUSED(verifyAfter([](Loadable &l) { l.memories[0].bindId = 1; }), "without gaps");
  EXPECT_REFUSED(verifyAfter([](Loadable &l) { l.memories[1].contents[0].offset = ~0ULL; }),
                 "overflows memory 1");
}

TEST(Annotations, TellTensorsOfOneNameApart) {
  const TensorDescriptor halves{.name = "a\xff", .type = TensorType::Fp16};
  const TensorDescriptor bytes{.name = halves.name, .type = TensorType::Int8};
  Loadable loadable;
  annotate(loadable, {"nv_full", {{bytes.name, 1, 1}, {bytes.name, 1, 2}}});
  const Annotations read = readAnnotations(loadable);
  const std::vector tensors{bytes, halves, bytes};
  EXPECT_EQ(read.quantizationOf(tensors, 0)->zeroPoint, 1);
  EXPECT_EQ(read.quantizationOf(tensors, 1), nullptr);
  EXPECT_EQ(read.quantizationOf(tensors, 2)->zeroPoint, 2);
}

TEST(Annotations, TravelWithTheFile) {
  Loadable loadable = example();
  annotate(loadable, {"nv_small", {{"out", 0.25, -3}}, {{"stem"}}});
  const Annotations read = readAnnotations(parseLoadable(serializeLoadable(loadable), "example"));
  EXPECT_EQ(read.config, "nv_small");
  EXPECT_EQ(
      read.quantizationOf(TensorDescriptor{.name = "out", .type = TensorType::Int8}, 0)->zeroPoint,
      -3);
  EXPECT_EQ(read.operationName(0, 0), "stem");
  EXPECT_EQ(read.operationName(0, 1), "");
  loadable.blobs.back().data = std::vector<uint8_t>(100000, '[');
  EXPECT_REFUSED(readAnnotations(loadable), "nested");
}

TEST(Annotations, HoldThePortsScales) {
  const PortScale eachElement{1, {2, 2, 3, 3, 2, 2, 3, 3}, {0, 0, 1, 1, 0, 0, 1, 1}};
  Loadable loadable = example();
  annotate(loadable, {.scaledPorts = {{0, eachElement.shortened()}}});
  const Annotations read = readAnnotations(parseLoadable(serializeLoadable(loadable), "example"));
  EXPECT_EQ(read.scaleOf(0).stride, 2);
  EXPECT_EQ(read.scaleOf(0).scales, std::vector<double>({2, 3}));
  EXPECT_EQ(read.scaleOf(0).real(7, 10), 31);
  EXPECT_FALSE(read.scaleOf(1));
  annotate(loadable, {.scaledPorts = {{0, {0, {1}, {0}}}}});
  EXPECT_REFUSED(readAnnotations(loadable), "positive stride");
}

TEST(Annotations, LongNamesAreCutInMessages) {
  const Annotations annotations{.operationNames = {{std::string(1 << 20, 'a')}}};
  EXPECT_EQ(annotations.operationSuffix(0, 0), " (" + std::string(1024, 'a') + "...)");
}

TEST(Printer, TextShowsWhatIsNotNeutral) {
  Loadable loadable = example(Y2018);
  annotate(loadable, {.quantization = {{"out", 0.25}}, .operationNames = {{"stem"}}});
  const std::string listing = printed(printLoadable, loadable);
  for (const char *words : {"2018 descriptors", "0: conv 3x1x2 -> 3x1x2 (stem)", "conv_stride_x=2",
                            "scale 0.25", "0: softmax 3x1x1"})
    EXPECT_TRUE(StringRef(listing).contains(words)) << words << " in\n" << listing;
  EXPECT_FALSE(StringRef(listing).contains("conv_stride_y"));
}

TEST(Printer, JsonHasEveryFieldAndKeepsNamesAsText) {
  const llvm::json::Value json = parseJson(printed(printLoadableJson, example()));
  auto first = [](const llvm::json::Object *in, StringRef list) {
    return in->getArray(list)->front().getAsObject();
  };
  EXPECT_EQ(*first(json.getAsObject(), "tensors")->getString("name"), "in\"<put>");
  const llvm::json::Object *conv = first(first(json.getAsObject(), "tasks"), "operations");
  EXPECT_EQ(*conv->getString("op_type"), "conv");
  EXPECT_EQ(*conv->getInteger("conv_stride_y"), 1);
  EXPECT_EQ(*conv->getObject("src_data")->getInteger("line_stride"), 64);
}

HardwareConfig configFrom(StringRef contents) {
  const ScratchFolder folder;
  writeFile(folder.file("my board.json"), contents);
  return loadConfig(folder.file("my board.json"));
}

TEST(Config, AFileChangesItsBase) {
  const HardwareConfig config = configFrom("\xef\xbb\xbf{\"version\": 1, \"base\": "
                                           "\"NV_SMALL\",\r\n\"bank_count\": 16, \"cdp\": false}");
  EXPECT_EQ(config.name, "my board");
  EXPECT_EQ(config.atomBytes, 8);
  EXPECT_EQ(config.bankCount, 16);
  EXPECT_FALSE(config.hasCdp);
}

TEST(Config, MistakesAreNamed) {
  auto with = [](StringRef keys) {
    configFrom(text(R"({"version": 1, "base": "nv_small", )", keys, "}"));
  };
  EXPECT_REFUSED(loadConfig("nv_tiny"), "give nv_full, nv_large, nv_small");
  EXPECT_REFUSED(configFrom("{}"), "\"version\": 1");
  EXPECT_REFUSED(with(R"("banks": 8)"), "unknown key 'banks'");
  EXPECT_REFUSED(with(R"("bank_count": 3)"), "bank_count must be a power of two");
  EXPECT_REFUSED(with(R"("pdp": 0)"), "pdp must be true or false");
  EXPECT_REFUSED(with(R"("atomic_c": 32)"), "entry_bytes must equal atomic_c");
}

} // namespace
} // namespace dlac::nvdla
