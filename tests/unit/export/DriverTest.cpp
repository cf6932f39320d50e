// The C driver on loadables that the compiler does not write.
#include "support/system/Files.h"
#include "support/system/Process.h"
#include "targets/nvdla/export/BareMetal.h"
#include "tests/unit/export/Loadables.h"

namespace dlac::nvdla::exporter {
namespace {

/// Runs twice in one arena, and writes the output of the second run. Its status is that run's.
constexpr StringRef kRunTwice = R"(
#include "model.h"
#include <stdio.h>
static char arena[MODEL_ARENA_BYTES] __attribute__((aligned(DLAC_ALIGNMENT)));
int main(int argc, char **argv) {
  model_run_raw(model_weights, arena);
  const int status = model_run_raw(model_weights, arena);
  fwrite(arena + MODEL_OUTPUT_0_RAW_OFFSET, 1, MODEL_OUTPUT_0_RAW_BYTES, fopen(argv[1], "wb"));
  return status;
})";

class Driver : public testing::Test {
protected:
  /// `edit` is a shell command that first changes the folder. `filter` stands before the simulator.
  ProcessResult runTwice(const Loadable &loadable, StringRef edit = "true",
                         StringRef filter = "cat") {
    writeBareMetal(loadable, portsOf(loadable, {}), {.configName = "nv_full"}, folder.path());
    writeFile(folder.file("model_main.c"), kRunTwice);
    writeFile(folder.file("device.sh"), text(filter, " | '" SIMULATOR "' \"$@\""));
    return runProcess({"sh", "-c",
                       text("cd \"$0\" && ", edit,
                            " && make -s -f dlac.mk model_simulator CFLAGS= && "
                            "DLAC_SIMULATOR='sh device.sh' ./model_simulator output.bin"),
                       folder.path()});
  }

  void expectSimulatorsBytes(const Loadable &loadable) {
    const ProcessResult result = runTwice(loadable);
    ASSERT_EQ(result.status, 0) << result.output;
    EXPECT_EQ(mapFile(folder.file("output.bin")).bytes.vec(),
              sim::simulate(loadable, {}, {.runtime = Runtime::BareMetal}).outputs.front());
  }

  ScratchFolder folder;
};

TEST_F(Driver, UsesTheBoardsSram) {
  expectSimulatorsBytes(copyThroughSram(MemoryDomain::Sram));
}

TEST_F(Driver, RestoresAConstantForEachRun) {
  expectSimulatorsBytes(overwrittenConstant());
}

TEST_F(Driver, RefusesAMemoryAcrossAMultipleOf4GiB) {
  const ProcessResult result =
      runTwice(overwrittenConstant(), "sed -i s/0x160000000/0x1ffffff00/ model_simulator.c");
  EXPECT_TRUE(sim::mentions(result.output, "crosses a multiple of 4 GiB"));
}

TEST_F(Driver, FindsTheDeviceBusyAfterATimeout) {
  const std::string output =
      runTwice(sim::convDraft().finish(), "true", "sed -u '/^write 5010 1$/d'").output;
  EXPECT_TRUE(
      sim::mentions(output, "a layer timed out: task 0, conv 0\nerror: the device is busy"));
}

} // namespace
} // namespace dlac::nvdla::exporter
