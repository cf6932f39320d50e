// The bare-metal code's own arithmetic, against the simulator's, which uses libm.
#include "targets/nvdla/export/c/dlac_cpu_tasks.c"
#include "tests/unit/sim/Support.h"

namespace dlac::nvdla::sim {
namespace {

/// NaN has many patterns.
std::vector<uint8_t> withOneNan(std::vector<uint8_t> bytes) {
  for (size_t i = 0; i < bytes.size(); i += 2)
    if (((bytes[i + 1] << 8 | bytes[i]) & 0x7fff) > 0x7c00)
      bytes[i] = bytes[i + 1] = 0xff;
  return bytes;
}

void expectSimulatorsBytes(Draft &draft, EmuOp op, Precision precision, Extent extent) {
  const DataCube cube = draft.layOut(extent, precision);
  const std::vector<uint8_t> input = draft.elements(precision, cube.size / bytesOf(precision));
  const bool isInt8 = precision == Precision::Int8;
  for (auto [buffer, placed] : {std::pair(&op.src, draft.constant(input, cube)),
                                std::pair(&op.dst, draft.output(cube, precision))})
    *buffer = {
        placed.address, 0,           cube.size,    isInt8 ? EmuFormat::Int8 : EmuFormat::Fp16,
        cube.width,     cube.height, cube.channel, cube.lineStride,
        cube.surfStride};
  draft.emuOperations = {op};
  const std::vector<uint8_t> expected = simulate(draft.finish(), {}).outputs.front();

  const dlac_cube strides{0, 0, 0, cube.lineStride, cube.surfStride};
  const dlac_cpu_task task{op.kind == EmuKind::Softmax ? dlac_softmax : dlac_power,
                           isInt8,
                           32,
                           cube.width,
                           cube.height,
                           cube.channel,
                           strides,
                           strides,
                           op.inputScale,
                           op.outputScale,
                           op.power,
                           op.scale,
                           op.shift};
  std::vector<uint8_t> got(expected.size());
  task.compute(&task, input.data(), got.data());
  EXPECT_TRUE(isInt8 ? got == expected : withOneNan(got) == withOneNan(expected));
}

TEST(CpuTasks, GiveTheSimulatorsBytes) {
  for (uint64_t seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    Draft draft(seed);
    draft.values = draft.oneOf(
        {Values::Ordinary, Values::Rectified, Values::Tiny, Values::AllExponents, Values::Special});
    draft.deviation = draft.oneOf({1.0F, 8.0F});
    const Precision precision = seed % 3 == 0 ? Precision::Int8 : Precision::Fp16;
    EmuOp op{.kind = seed % 2 == 0 ? EmuKind::Softmax : EmuKind::Power};
    op.inputScale = draft.oneOf({0.03F, 0.25F});
    op.outputScale = draft.oneOf({1.0F / 127, 0.4F});
    op.power = draft.oneOf({1.0F, 2.0F, 3.0F, 0.5F, -0.75F, -1.0F, 0.0F});
    op.scale = draft.oneOf({1.0F, -1.0F, 0.3F});
    op.shift = draft.oneOf({0.0F, 1.5F});
    const int channels = draft.between(1, 300);
    expectSimulatorsBytes(draft, op, precision,
                          seed % 2 == 0 ? Extent{1, 1, channels} : Extent{5, 3, channels});
  }
}

} // namespace
} // namespace dlac::nvdla::sim
