// Both kinds of trace, and the register protocol.
#include "nvdla-sim/program/Program.h"
#include "nvdla-sim/traces/Player.h"
#include "nvdla-sim/traces/Server.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "tests/unit/sim/Registers.h"

#include <llvm/ADT/StringExtras.h>

namespace dlac::nvdla::sim {
namespace {

std::string asCfg(const Writes &writes) {
  std::string lines;
  for (const auto &[name, value] : writes)
    lines += text("reg_write(NVDLA_", name, "_0, ", hex(value), ");\n");
  return lines;
}

std::string asTxn(const Writes &writes) {
  std::string lines;
  for (const auto &[name, value] : writes)
    lines += text("write_reg ", hex(0xffff0000 + offsetNamed(name, RegisterMap::Fixed) / 4), " ",
                  hex(value), " # ", name, "\n");
  return lines;
}

std::string asRequests(const Writes &writes) {
  std::string lines;
  for (const auto &[name, value] : writes)
    lines += text("write ", llvm::utohexstr(offsetNamed(name, RegisterMap::Scalable)), " ",
                  llvm::utohexstr(value), "\n");
  return lines;
}

std::string txnData(int first) {
  std::string lines = "Precision = INT8\n";
  for (int i = 0; i < 64; ++i)
    lines += text(" 0x", llvm::utohexstr(first + i, true), i % 32 == 31 ? "\n" : "");
  return lines;
}

class Traces : public testing::Test {
protected:
  void SetUp() override {
    writeFile(folder.file("in.dat"), txnData(16));
    writeFile(folder.file("other.dat"), txnData(17));
    writeFile(folder.file("four.dat"), "{\n{offset:0x2, size:2, payload:0x02 0x03} ,\n"
                                       "{offset:0x8, size:2, payload:0x08 0x09}\n}\n");
  }

  PlayResult run(StringRef name, StringRef contents, StringRef config = "", bool isStrict = true) {
    writeFile(folder.file(name), contents);
    const Trace trace = readTrace(folder.file(name));
    return play(trace, {.config = loadConfig(config.empty() ? trace.usualConfig : config),
                        .strict = isStrict,
                        .threads = 1});
  }

  void expectPasses(StringRef name, StringRef contents, size_t checks, StringRef config = "") {
    const PlayResult result = run(name, contents, config);
    EXPECT_EQ(joined(result.failures), "");
    EXPECT_EQ(result.checkCount, checks);
  }

  const ScratchFolder folder;
  const std::string memory = "mem_init(pri_mem, 0x80000000, 0x100, ADDR);\n"
                             "mem_init(pri_mem, 0x80000100, 768, ALL_ZERO); // the rest\n";
  const std::string cfgCopy =
      memory + asCfg(sdpCopy(bufferA, bufferB) + startSdp) + "intr_notify(SDP_0, copied);\n";
  /// zlib's CRC-32 of the bytes 0 to 15.
  const std::string goodCrc = "check_crc(copied, 1, 0x80000100, 0x10, 0xcecee288);\n";
  const std::string txnCopy =
      "load_mem 0x80000000 0x40 in.dat\n" + asTxn(sdpCopy(bufferA, bufferB) + startSdp);
};

TEST_F(Traces, ACfgPassesWithItsChecksumAndFailsWithAnother) {
  expectPasses("t.cfg", cfgCopy + goodCrc, 1);
  EXPECT_TRUE(mentions(
      joined(
          run("t.cfg", cfgCopy + "check_crc(copied, 1, 0x80000100, 0x10, 0xcecee289);").failures),
      "is 0xcecee288, not 0xcecee289"));
}

TEST_F(Traces, CheckFileCompares) {
  expectPasses("t.cfg", cfgCopy + "check_file(copied, pri_mem, 0x80000100, 16, \"four.dat\");", 1);
  EXPECT_TRUE(mentions(
      joined(run("t.cfg", cfgCopy + "check_file(copied, pri_mem, 0x80000101, 16, \"four.dat\");")
                 .failures),
      "4 of 4 bytes differ from the file; 0x80000103 holds 0x3, not 0x2"));
}

TEST_F(Traces, ACfgIsReadAsPeopleSaveIt) {
  std::string saved = "\xef\xbb\xbf// A copy\r\n\r\n";
  for (char c : StringRef(cfgCopy + goodCrc).upper())
    saved += c == '\n' ? " \r\n\t" : c == ',' ? " ,\t" : std::string(1, c);
  expectPasses("T.CFG", saved, 1);
}

TEST_F(Traces, OnlyEventsOrderTheThreadsOfACfg) {
  const std::string pool = asCfg(pdpCopy(bufferB, bufferC) + startPdp) +
                           "intr_notify(PDP_0, pooled);\n"
                           "check_crc(pooled, pri_mem, 0x80000200, 0x10, 0xcecee288);\n";
  expectPasses("t.cfg", "sync_wait(NVDLA_PDP_RDMA, copied);\n" + pool + cfgCopy, 1);
  EXPECT_REFUSED(run("t.cfg", cfgCopy + "sync_wait(NVDLA_SDP, copied);\n" + pool),
                 "does not order");
}

TEST_F(Traces, TheSequencerMustBeCertainOfTheBlocksThatItFeeds) {
  const std::string conv = memory + "poll_reg_equal(NVDLA_CDMA.S_CBUF_FLUSH_STATUS_0, 0x1);\n" +
                           asCfg(Writes{{"GLB.S_INTR_MASK", 0x3f0000}} +
                                 conv1x1(bufferA, bufferB, bufferC) + startConv) +
                           "intr_notify(SDP_0, done);\n";
  EXPECT_REFUSED(run("t.cfg", conv), "CSC is not enabled after CACC");
  std::string waits, notifies;
  for (StringRef block : {"CACC", "CMAC_A", "CMAC_B"}) {
    waits += text("sync_wait(NVDLA_CSC, ", block, ");\n");
    notifies += text("sync_notify(NVDLA_", block, ", ", block, ");\n");
  }
  expectPasses("t.cfg", waits + conv + notifies, 0);
}

TEST_F(Traces, AnEventCanLoadMemory) {
  expectPasses("t.cfg",
               cfgCopy + "mem_load(pri_mem, 0x80000200, \"four.dat\", copied);\n"
                         "sync_wait(NVDLA_GLB, copied);\nsync_notify(NVDLA_GLB, loaded);\n"
                         "check_file(loaded, pri_mem, 0x80000200, 16, \"four.dat\");\n"
                         "mem_release(pri_mem, 0x80000000, loaded);\n",
               1);
}

TEST_F(Traces, ATraceForAnotherConfigurationSaysWhich) {
  const std::string withY =
      asCfg(sdpCopy(bufferA, bufferB) + Writes{{"SDP.D_DP_EW_CFG", 0x52}} + startSdp);
  EXPECT_REFUSED(run("t.cfg", memory + withY + "intr_notify(SDP_0, copied);\n" + goodCrc),
                 "it passes with --config nv_large");
  EXPECT_REFUSED(run("t.cfg", "reg_read_check(NVDLA_CFGROM.CFGROM_CDMA_BASE_ATOMIC_M_0, 16);"),
                 "it passes with --config nv_medium_512");
}

TEST_F(Traces, ABadCfgIsRefusedWithItsPlace) {
  const std::pair<std::string, const char *> cases[] = {
      {"", "holds no command"},
      {"\nreg_write(NVDLA_SDP.D_CVT_SCALE_0, 1)", "t.cfg:2: expected one call"},
      {"poll_field(NVDLA_SDP.S_STATUS_0, 1);", "unknown command 'poll_field'"},
      {"reg_write(NVDLA_SDP.D_CVT_SCALE_0);", "expected reg_write(REGISTER, VALUE);"},
      {"reg_write(NVDLA_SDP.D_NONE_0, 1);", "unknown register"},
      {"sync_wait(NVDLA_NONE, a);", "unknown block"},
      {"reg_write(NVDLA_SDP.D_CVT_SCALE_0, 0x100000000);", "not a number of 32 bits"},
      {"intr_notify(SDP_2, a);", "unknown interrupt"},
      {"mem_init(pri_mem, 0x0, 4, TWOS);", "unknown pattern"},
      {"mem_init(dram, 0x0, 4, ONES);", "pri_mem or sec_mem"},
      {"mem_reserve(pri_mem, 0x0, 0xffffffff);\nmem_reserve(sec_mem, 0x0, 0xffffffff);", "4 GiB"},
      {"mem_load(pri_mem, 0x0, \"none.dat\");", "none.dat: cannot be read"},
      {"mem_load(pri_mem, 0x0, \"in.dat\");", "in.dat:1: expected {offset"},
      {cfgCopy + "check_crc(copied, 1, 0x80000100, 3, 0x0);", "multiples of 4"},
      {cfgCopy + "check_crc(copied, 1, 0x80000400, 4, 0x0);", "no memory holds"},
      {cfgCopy + "check_nothing(never);", "the event 'never' is never raised"},
      {cfgCopy + "intr_notify(SDP_1, again);", "the interrupt SDP_1 never comes"},
      {cfgCopy + asCfg({{"GLB.S_INTR_MASK", 1}}), "the interrupt SDP_0 is masked"},
      {cfgCopy + asCfg({{"GLB.S_INTR_SET", 4}}), "CDP_0 is neither masked nor taken"},
      {"sync_wait(NVDLA_SDP, a);\nsync_notify(NVDLA_SDP, a);", "deadlock"},
      {"poll_reg_equal(NVDLA_SDP.S_POINTER_0, 0x10000);", "line 1: the poll never ends"},
      {asCfg({{"SDP.S_POINTER", 1}}) + cfgCopy, "SDP has group 1 enabled, but runs group 0 next"}};
  for (const auto &test : cases)
    EXPECT_REFUSED(run("t.cfg", test.first), test.second);
}

TEST_F(Traces, ATxnComparesItsDumpAndWritesNothing) {
  writeFile(folder.file("0.chiplib_dump.dat"), txnData(16));
  expectPasses("input.txn", txnCopy + "wait high\ndump_mem 0x80000100 0x40 0.chiplib_replay.dat",
               1);
  const std::vector<std::string> before = listFolder(folder.path());
  EXPECT_TRUE(mentions(
      joined(run("input.txn", txnCopy + "wait\ndump_mem 0x80000100 0x40 other.dat").failures),
      "64 of 64 bytes differ"));
  EXPECT_EQ(listFolder(folder.path()), before);
  EXPECT_EQ(readTextFile(folder.file("other.dat")), txnData(17));
}

TEST_F(Traces, ATxnPolls) {
  expectPasses("input.txn",
               txnCopy +
                   "read_reg 0xffff0003 0x3 0x1\nread_reg 0xffff2c01 0xffffffff >= 0x10000 9\n"
                   "dump_mem 0x80000100 0x40 in.dat",
               3);
  EXPECT_TRUE(mentions(joined(run("input.txn", txnCopy + "read_reg 0xffff0003 0x4 0x4").failures),
                       "GLB.S_INTR_STATUS reads 0x0, not 0x4"));
}

TEST_F(Traces, ATxnThatDoesNotWaitFindsOldBytes) {
  const PlayResult result =
      run("input.txn", txnCopy + "dump_mem 0x80000100 0x40 in.dat", "", false);
  EXPECT_EQ(result.failures.size(), 1);
  EXPECT_TRUE(mentions(joined(result.warnings), "does not order"));
}

TEST_F(Traces, ABadTxnIsRefusedWithItsPlace) {
  writeFile(folder.file("short.dat"), "\n0x01 0x02\n");
  const std::pair<const char *, const char *> cases[] = {
      {"# nothing", "holds no command"},
      {"\nwrite_mem 0x80000000 0x1", "input.txn:2: unknown command 'write_mem'"},
      {"write_reg 0xffff0001", "expected write_reg ADDRESS VALUE"},
      {"write_reg 0xffff0001 12", "starts with 0x"},
      {"read_reg 0xffff0001 0x1 != 0x1", "must be ==, <= or >="},
      {"load_mem 0x80000000 0x60 in.dat", "must be 1 to the 64"},
      {"load_mem 0x80000000 0x20 short.dat", "short.dat:2: a line of data must have 32 bytes"},
      {"load_mem 0x70000000 0x20 in.dat", "no memory holds"},
      {"wait", "line 1: no interrupt comes"}};
  for (const auto &test : cases)
    EXPECT_REFUSED(run("input.txn", test.first), test.second);
  EXPECT_REFUSED(run("input.txt", "wait"), "must end in .cfg or .txn");
}

TEST_F(Traces, TheProgramSaysWhetherTheChecksPassed) {
  ProgramArguments arguments{.playedTrace = folder.file("t.cfg")};
  writeFile(arguments.playedTrace, cfgCopy + goodCrc);
  EXPECT_TRUE(runSimulatorProgram(arguments));
  writeFile(arguments.playedTrace, "reg_read_check(NVDLA_SDP.S_POINTER_0, 1);");
  EXPECT_FALSE(runSimulatorProgram(arguments));
  arguments.loadable = "model.nvdla";
  EXPECT_REFUSED(runSimulatorProgram(arguments), "each go alone");
}

std::string answersTo(std::string requests) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE *)> input(
      fmemopen(requests.data(), requests.size(), "r"), std::fclose);
  std::string answers;
  llvm::raw_string_ostream output(answers);
  serve(input.get(), output, {.config = loadConfig("nv_small"), .strict = true}, {});
  return answers;
}

const std::string copyRequests = "map dram 80000000 400\nload 80000000 10\nsixteen\nletters!" +
                                 asRequests(sdpCopy(bufferA, bufferB) + startSdp);

TEST(Server, AnswersAWaitAndADump) {
  EXPECT_EQ(answersTo(copyRequests + "wait\ndump 80000100 10\nwrite 100c 1\nwait\n"),
            "1\nsixteen\nletters!0\n");
}

TEST(Server, LetsTimePassWhenAStatusIsReadAgain) {
  EXPECT_EQ(answersTo(copyRequests + "read 100c\nread 100c\ndump 80000100 7\n"), "0\n1\nsixteen");
  EXPECT_EQ(answersTo(copyRequests + "read 9000\nread 9000\ndump 80000100 7\n"), "1\n0\nsixteen");
}

TEST(Server, RefusesAtOnce) {
  const std::pair<std::string, const char *> cases[] = {
      {"read 0\npeek 0\n", "request 2, 'peek 0': the requests are"},
      {"write 9004 xyz\n", "not a number"},
      {"dump 80000000 4\n", "no memory holds"},
      {"map dram 1000 100\nmap dram 10ff 100\n", "overlap"},
      {"map dram ffffffffffffffff 2\n", "no range of addresses"},
      {"map dram 0 100000001\n", "4 GiB"},
      {"map dram 0 100\nload 0 10\nshort", "ends after 5 of its 16 bytes"},
      {std::string(1000, 'x'), "not a line of text"},
      {copyRequests + "dump 80000100 4\n", "does not order"},
      {copyRequests, "may still run at the end"}};
  for (const auto &test : cases)
    EXPECT_REFUSED(answersTo(test.first), test.second);
}

} // namespace
} // namespace dlac::nvdla::sim
