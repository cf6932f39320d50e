#include "loadable/Config.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "tests/support/Refusal.h"

#include <gtest/gtest.h>
#include <llvm/ADT/StringExtras.h>

#include <cstdlib>

namespace dlac::nvdla {
namespace {

using Edits = std::vector<std::pair<std::string, std::string>>;

/// With the choices of nv_small.
std::string smallSpec(const Edits &edits = {}) {
  std::string contents = readTextFile("tests/unit/loadable/board.spec");
  for (const auto &[from, to] : edits) {
    EXPECT_NE(contents.find(from), std::string::npos) << from;
    for (size_t at = 0; (at = contents.find(from, at)) != std::string::npos; at += to.size())
      contents.replace(at, from.size(), to);
  }
  return contents;
}

HardwareConfig specFrom(StringRef contents, StringRef file = "nv_small.spec") {
  const ScratchFolder folder;
  writeFile(folder.file(file), contents);
  return loadConfig(folder.file(file));
}

/// Of nv_small, with these lines in place of the one that enables the PDP.
HardwareConfig withPdpAs(const std::string &lines) {
  return specFrom(smallSpec({{"#define PDP_ENABLE", lines}}));
}

/// With the choices of nv_full on the branch nvdlav1, and then more lines.
std::string fixedSpec(StringRef more) {
  std::string contents;
  for (StringRef macro : llvm::split(
           "WEIGHT_COMPRESSION_ENABLE WINOGRAD_ENABLE BATCH_ENABLE MAX_BATCH_SIZE_32 BDMA_ENABLE "
           "RUBIK_ENABLE RUBIK_CONTRACT_ENABLE RUBIK_RESHAPE_ENABLE PDP_ENABLE PDP_THROUGHPUT_8 "
           "CDP_ENABLE CDP_THROUGHPUT_8 SDP_BS_ENABLE SDP_BS_THROUGHPUT_16 SDP_BN_ENABLE "
           "SDP_BN_THROUGHPUT_16 SDP_EW_ENABLE SDP_EW_THROUGHPUT_4 SDP_LUT_ENABLE "
           "MAC_ATOMIC_C_SIZE_64 MAC_ATOMIC_K_SIZE_32 MEMORY_ATOMIC_SIZE_32 CBUF_BANK_NUMBER_16 "
           "CBUF_BANK_DEPTH_512 CBUF_BANK_WIDTH_64 PRIMARY_MEMIF_WIDTH_512 "
           "PRIMARY_MEMIF_LATENCY_1200 PRIMARY_MEMIF_MAX_BURST_LENGTH_1 SECONDARY_MEMIF_ENABLE "
           "SECONDARY_MEMIF_WIDTH_512 SECONDARY_MEMIF_LATENCY_128 "
           "SECONDARY_MEMIF_MAX_BURST_LENGTH_4",
           ' '))
    contents += text("#define ", macro, "\n");
  return contents + more.str();
}

TEST(Spec, NvidiasFilesAreTheBuiltInConfigurations) {
  const char *folders = std::getenv("NVDLA_HW");
  if (!folders)
    GTEST_SKIP() << "NVDLA_HW does not name checkouts of nvdla/hw";
  int count = 0;
  for (StringRef folder : llvm::split(folders, ':'))
    for (const HardwareConfig &config : builtInConfigs())
      if (const std::string path = text(folder, "/spec/defs/", config.name, ".spec");
          fileExists(path)) {
        EXPECT_TRUE(loadConfig(path) == config) << path;
        ++count;
      }
  EXPECT_GT(count, 0);
}

TEST(Spec, IsTheSameHoweverItIsSaved) {
  const HardwareConfig small = loadConfig("nv_small");
  const Edits variants[] = {{},
                            {{"\n", "\r\n"}},
                            {{"\n", "\r"}},
                            {{"#define ", "\t#  define\t"}},
                            {{"#define ", "/* a\n b */ #define /* c */ \\\n"}},
                            {{"_ENABLE", "_ENABLE 1 // it's /* \"on"}},
                            {{"#include \"projects.spec\"\n", ""}},
                            {{"\"projects.spec\"\n", "<../defs/projects.spec>"}},
                            {{"#define PDP_ENABLE", "#define PDP_ENABLE\n#define PDP_ENABLE"}},
                            {{"#define CDP_ENABLE", "#define CDP_ENABLE\n#define CDP_DEBUG"}}};
  for (const Edits &edits : variants)
    EXPECT_TRUE(specFrom(smallSpec(edits)) == small) << smallSpec(edits);
  EXPECT_TRUE(specFrom("\xef\xbb\xbf" + smallSpec(), "nv_small.SPEC") == small);
  EXPECT_TRUE(specFrom(smallSpec(), "nv_small") == small);
}

TEST(Spec, AnEditedFileDoesNotPassForTheBuiltInOne) {
  const HardwareConfig config = specFrom(smallSpec({{"NUMBER_32", "NUMBER_16"},
                                                    {"BN_ENABLE", "BN_DISABLE"},
                                                    {"BS_THROUGHPUT_1", "BS_THROUGHPUT_4"},
                                                    {"LUT_DISABLE", "LUT_ENABLE"},
                                                    {"ADDRESS_WIDTH_32", "ADDRESS_WIDTH_64"}}));
  EXPECT_EQ(config.name, "nv_small-edited");
  EXPECT_EQ(config.bankCount, 16);
  EXPECT_EQ(config.sdpXThroughput, 4);
  EXPECT_EQ(config.addressBits, 64);
  EXPECT_TRUE(config.hasSdpX1 && !config.hasSdpX2 && !config.hasSdpLut);
  EXPECT_EQ(specFrom(smallSpec(), "board.spec").name, "board");
}

TEST(Spec, DirectivesChoose) {
  for (const char *lines :
       {"// #define PDP_ENABLE\n#define PDP_DISABLE",
        "/*\n#define PDP_ENABLE\n*/\n#define PDP_DISABLE",
        "#define PDP_ENABLE\n#undef PDP_ENABLE\n#define PDP_DISABLE",
        "#if 0\nany text\n#if 1 +\n#else\n#define PDP_ENABLE\n#endif\n#endif\n#define PDP_DISABLE",
        "#ifndef TINY\n#define PDP_DISABLE\n#else\n#define PDP_ENABLE\n#endif"})
    EXPECT_FALSE(withPdpAs(lines).hasPdp) << lines;
  const std::pair<const char *, bool> conditions[] = {
      {"SIZE == 2", true},      {"SIZE > 0x2", false},    {"defined SIZE && !defined(X)", true},
      {"1 || 0 && 0", true},    {"(1 || 0) && 0", false}, {"UNKNOWN", false},
      {"SAME >= 2 != 0", true}, {"3 < 2 == 0", true},     {"SIZE <= 1L", false}};
  for (const auto &[condition, holds] : conditions)
    EXPECT_EQ(withPdpAs(text("#define SIZE 2\n#define SAME (SIZE)\n#ifdef X\n#elif ", condition,
                             "\n#define PDP_ENABLE\n#else\n#define PDP_DISABLE\n#endif"))
                  .hasPdp,
              holds)
        << condition;
}

TEST(Spec, WhatThePreprocessorRejectsIsNamed) {
  const std::pair<const char *, const char *> cases[] = {
      {"\n/* open", "nv_small.spec: line 2: this comment has no */"},
      {"/*\n*/\n#if 1", "line 3: this condition has no #endif"},
      {"#endif", "line 1: #endif has no #if"},
      {"#if 1\n#else\n#elif 1\n#endif", "line 3: #elif follows the #else"},
      {"#if 1 + 1\n#endif", "line 1: cannot read the condition at '+ 1'"},
      {"#define A\n#if A\n#endif", "write defined(A)"},
      {"#define A A\n#if A\n#endif", "a macro that names itself"},
      {"#define A 0 || 1\n#if A\n#endif", "put the value of A in parentheses"},
      {"#define", "a macro's name is missing"},
      {"# my board", "start a comment with //"},
      {"define PDP_ENABLE", "line 1: 'define PDP_ENABLE' is no directive"},
      {"#include \"common.spec\"", "copy the lines of \"common.spec\" here"},
      {"#error not this one", "line 1: #error not this one"}};
  for (const auto &refused : cases)
    EXPECT_REFUSED(specFrom(refused.first), refused.second);
  EXPECT_REFUSED(specFrom(StringRef("#\0d\0", 4)), "UTF-8");
}

TEST(Spec, WhatCannotBeBuiltIsRefusedWithItsRemedy) {
  const std::pair<Edits, const char *> cases[] = {
      {{{"#define PDP_ENABLE", ""}}, "PDP is not chosen; define one of PDP_ENABLE, PDP_DISABLE"},
      {{{"#define MAX_BATCH_SIZE_x",
         "#define MAX_BATCH_SIZE_x\n#undef PRIMARY_MEMIF_LATENCY_64\n#define "
         "PRIMARY_MEMIF_LATENCY_1200"}},
       "not in this branch of NVIDIA's RTL; define one of PRIMARY_MEMIF_LATENCY_64, "},
      {{{"#define RETIMING_DISABLE", ""}}, "RETIMING is not chosen"},
      {{{"#define MAX_BATCH_SIZE_x", ""}}, "MAX_BATCH_SIZE is not chosen"},
      {{{"PDP_ENABLE", "pdp_enable"}}, "line 24: pdp_enable chooses nothing"},
      {{{"PDP_ENABLE", "PDP_ENABLED"}}, "PDP_ENABLED chooses nothing"},
      {{{"_C_SIZE_8", "_C_SIZE 8"}}, "line 4: MAC_ATOMIC_C_SIZE chooses nothing"},
      {{{"_C_SIZE_8", "_C_SIZE_16"}},
       "line 4: NVIDIA's RTL has no MAC_ATOMIC_C_SIZE_16; define one"},
      {{{"PDP_ENABLE", "PDP_ENABLE\n#define PDP_DISABLE"}},
       "line 25: PDP_DISABLE contradicts PDP_ENABLE of line 24"},
      {{{".spec\"", ".spec\"\n#define PDP_DISABLE"}}, "where it has no effect"},
      {{{"_C_SIZE_8", "_C_SIZE_32"}}, "line 9: CBUF_BANK_WIDTH_8 cannot be built"},
      {{{"_C_SIZE_8", "_C_SIZE_64"}}, "1, 2 or 4 times"},
      {{{"K_SIZE_8", "K_SIZE_16"}}, "; define MAC_ATOMIC_K_SIZE_8"},
      {{{"K_SIZE_8", "K_SIZE_16"}, {"ATOMIC_SIZE_8", "ATOMIC_SIZE_16"}}, "1, 2 or 4 times"},
      {{{"WINOGRAD_DISABLE", "WINOGRAD_ENABLE"}}, "; define WINOGRAD_DISABLE"},
      {{{"BDMA_DISABLE", "BDMA_ENABLE"}}, "only nv_full's RTL"},
      {{{"BS_THROUGHPUT_1", "BS_THROUGHPUT_16"}}, "; define SDP_BS_THROUGHPUT_8"},
      {{{"BN_THROUGHPUT_1", "BN_THROUGHPUT_x"}}, "; define SDP_BN_THROUGHPUT_1"},
      {{{"BS_ENABLE", "BS_DISABLE"}, {"BN_ENABLE", "BN_DISABLE"}}, "at least one stage"},
      {{{"EW_DISABLE", "EW_ENABLE"}}, "; define NUM_DMA_READ_CLIENTS_8"},
      {{{"MEMIF_WIDTH_64", "MEMIF_WIDTH_128"}}, "; define PRIMARY_MEMIF_WIDTH_64"},
      {{{"MEMIF_DISABLE", "MEMIF_ENABLE"}}, "; define SECONDARY_MEMIF_WIDTH_64"}};
  for (const auto &refused : cases)
    EXPECT_REFUSED(specFrom(smallSpec(refused.first)), refused.second);
}

TEST(Spec, TheFixedDesignCanOnlyLoseEngines) {
  EXPECT_TRUE(specFrom(fixedSpec(""), "nv_full.spec") == loadConfig("nv_full"));
  const HardwareConfig config = specFrom(fixedSpec("#undef CDP_ENABLE\n#define CDP_DISABLE"));
  EXPECT_TRUE(config.hasFp16 && config.hasPdp && !config.hasCdp);
  EXPECT_REFUSED(specFrom(fixedSpec("#undef CBUF_BANK_NUMBER_16\n#define CBUF_BANK_NUMBER_32")),
                 "whose RTL is always nv_full's; define CBUF_BANK_NUMBER_16");
}

} // namespace
} // namespace dlac::nvdla
