#include "nvdla-sim/program/Program.h"
#include "support/CommandLine.h"

#ifdef __GLIBC__
#include <malloc.h>
#include <sys/mman.h>
#endif

using namespace dlac;
using namespace dlac::nvdla::sim;

static void addRunOptions(Command &command, ProgramArguments &arguments) {
  command.option("LOADABLE", arguments.loadable, "The loadable, from any compiler");
  command.repeated("--input", arguments.inputs, "A raw buffer, once for each input in order")
      .valueName("RAW");
  command
      .option("--output-prefix", arguments.outputPrefix,
              "Writes the raw outputs to P0.bin, P1.bin, ...")
      .valueName("P");
  command
      .option("--config", arguments.config,
              nvdla::builtInConfigNames() + ", or a .spec or JSON file")
      .valueName("C");
  command
      .option("--descriptors", arguments.descriptors, "2018 for ONNC and NVIDIA's regression files")
      .choices({"2018", "2019"});
  command
      .option("--runtime", arguments.runtime,
              "On bare metal, the limits of NVIDIA's software do not apply")
      .choices({"linux", "baremetal"});
  command.flag("--strict", arguments.strict, "Makes every broken rule of the hardware an error");
  command.flag("--check", arguments.checkOnly, "Checks the rules and computes nothing");
  command.option("--dump-layers", arguments.dumpFolder, "Writes every layer's output as .npy")
      .valueName("DIR");
  command.option("--threads", arguments.threads, "0 for one per CPU").range(0, 256);
  command
      .option("--instructions", arguments.instructions,
              "Which code computes; all give the same bytes")
      .choices(instructionSetNames());
}

static void addRegisterOptions(Command &command, ProgramArguments &arguments) {
  const StringRef group = "By registers, in place of a loadable";
  command
      .option("--play", arguments.playedTrace,
              "Runs a NAME.cfg, by default on nv_small, or an input.txn; 1 if a check fails")
      .valueName("TRACE")
      .group(group);
  command.flag("--serve", arguments.serves, "Answers a driver's requests on standard input")
      .group(group);
}

static void addTimingOptions(Command &command, ProgramArguments &arguments) {
  const StringRef group = "Timing estimate (needs no input)";
  command.flag("--timing", arguments.timingTable, "Prints it by layer").group(group);
  command.option("--timing-json", arguments.timingJson, "Writes it as JSON")
      .valueName("FILE")
      .group(group);
  command.option("--trace", arguments.timingTrace, "Writes it as a Chrome trace")
      .valueName("FILE")
      .group(group);
  command.option("--clock", arguments.system.clockMegahertz, "The accelerator's clock")
      .valueName("MHZ")
      .group(group);
  command.option("--bandwidth", arguments.system.dramGigabytesPerSecond, "What DRAM delivers")
      .valueName("GB/S")
      .group(group);
  command
      .option("--memory-latency", arguments.system.memoryLatencyCycles,
              "From a read's address to its data")
      .valueName("CYCLES")
      .group(group);
}

static void addRuntimeOptions(Command &command, ProgramArguments &arguments) {
  const StringRef group = "As in nvdla_runtime (writes output.dimg without --output-prefix)";
  command.option("--loadable", arguments.loadable, "The loadable").valueName("FILE").group(group);
  command.option("--image", arguments.image, "A PGM or JPEG for input 0")
      .valueName("FILE")
      .group(group);
  command.option("--mean", arguments.mean, "Subtracted from an fp16 input")
      .valueName("A,B,C")
      .group(group);
  command.option("--normalize", arguments.normalize, "Divides an fp16 input")
      .valueName("N")
      .group(group);
  command.flag("--rawdump", arguments.rawDump, "Writes output.dimg as text").group(group);
}

/// Faulting in the work buffers page by page takes a quarter of a small network's time, so this
/// asks for huge pages for the start of the heap, and has all threads allocate there.
static void useHugePages() {
#ifdef __GLIBC__
  constexpr size_t hugePage = 2 << 20, reserve = 8 * hugePage;
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 2 * reserve);
  mallopt(M_TRIM_THRESHOLD, 2 * reserve);
  // What lies before the first huge page stays taken.
  static void *volatile gap = std::malloc(reserve);
  if (!gap)
    return;
  const size_t gapBytes = hugePage - uintptr_t(gap) % hugePage;
  madvise(static_cast<char *>(gap) + gapBytes, reserve - hugePage, MADV_HUGEPAGE);
  gap = std::realloc(gap, gapBytes);
#endif
}

int main(int argc, char **argv) {
  ProgramArguments arguments;
  Command command("nvdla-sim", "Runs an NVDLA loadable, bit for bit as the hardware would");
  addRunOptions(command, arguments);
  addRegisterOptions(command, arguments);
  addTimingOptions(command, arguments);
  addRuntimeOptions(command, arguments);
  command.examples(
      {"nvdla-sim model.nvdla --input input_0.bin --output-prefix out --strict",
       "nvdla-sim --loadable lenet.nvdla --image seven.pgm --normalize 255 --rawdump",
       "nvdla-sim --play model.cfg --config nv_small --strict",
       "nvdla-sim model.nvdla --config nv_small --timing --clock 100 --bandwidth 0.8"});
  command.action([&] {
    useHugePages();
    return runSimulatorProgram(arguments) ? kSuccess : kWrongResult;
  });
  return command.runProgram(argc, argv);
}
