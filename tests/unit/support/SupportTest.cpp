#include "support/Half.h"
#include "support/Json.h"
#include "support/Math.h"
#include "support/system/Files.h"
#include "support/system/OutputFile.h"
#include "support/system/Process.h"
#include "tests/support/Refusal.h"

#include <cmath>

namespace dlac {
namespace {

TEST(Half, EveryValueSurvivesTheRoundTrip) {
  for (unsigned bits = 0; bits < 0x10000; ++bits)
    if (const float value = halfToFloat(uint16_t(bits)); !std::isnan(value)) {
      ASSERT_EQ(floatToHalf(value), bits);
    }
}

TEST(Half, TiesGoToEvenInBothConversions) {
  std::vector<float> ties;
  for (uint16_t bits = 0; bits < 0x7bff; ++bits)
    ties.push_back((halfToFloat(bits) + halfToFloat(bits + 1)) / 2);
  std::vector<uint16_t> halves(ties.size());
  floatsToHalves(ties.data(), halves.data(), ties.size());
  for (unsigned bits = 0; bits < ties.size(); ++bits) {
    ASSERT_EQ(floatToHalf(ties[bits]), bits + bits % 2);
    ASSERT_EQ(halves[bits], bits + bits % 2);
  }
  EXPECT_EQ(floatToHalf(65520), 0x7c00);
}

TEST(Math, OverflowIsRefused) {
  EXPECT_THROW(checkedMul(int64_t(1) << 32, int64_t(1) << 31), Error);
  EXPECT_THROW(checkedAdd(INT64_MAX, 1), Error);
}

TEST(OutputFiles, LeaveTheEarlierFileUntilCommitted) {
  const ScratchFolder folder;
  writeFile(folder.file("a"), "old");
  {
    OutputFiles files;
    files.add(folder.file("a"), "new");
  }
  EXPECT_EQ(readTextFile(folder.file("a")), "old");
  EXPECT_EQ(listFolder(folder.path()).size(), 1U);
}

TEST(OutputFiles, ReplaceNoneIfOneCannotBeWritten) {
  const ScratchFolder folder;
  writeFile(folder.file("a"), "old");
  makeFolders(folder.file("b"));
  const auto writeBoth = [&] {
    OutputFiles files;
    files.add(folder.file("a"), "new");
    files.add(folder.file("b"), "new");
    files.commit();
  };
  EXPECT_TRUE(isRefused(writeBoth, folder.file("b")));
  EXPECT_EQ(readTextFile(folder.file("a")), "old");
}

TEST(OutputFiles, TakeTheLongestNameAndRefuseALongerOneAtOnce) {
  const ScratchFolder folder;
  writeFile(folder.file(std::string(255, 'a')), "new");
  EXPECT_TRUE(isRefused([&] { OutputFiles().open(folder.file(std::string(256, 'a'))); },
                        "cannot be written"));
  EXPECT_EQ(listFolder(folder.path()).size(), 1U);
}

TEST(Messages, ShowTheBytesOfANameThatAreNotText) {
  EXPECT_EQ(quoted("\u00e9\n\xff\xc3"), "'\u00e9\\x0a\\xff\\xc3'");
}

TEST(Messages, KeepTheirLinesButNothingThatXmlCannotHold) {
  EXPECT_EQ(printable("a\n\tb\r\x1b\uffff"), "a\n\tb\\x0d\\x1b\\xef\\xbf\\xbf");
}

TEST(Json, AnyNameCanBeAKey) {
  const llvm::json::Value key = jsonString(StringRef("a\0\xff\"", 4));
  EXPECT_TRUE(parseJson(text("{", key, ": 1}")).getAsObject()->get(*key.getAsString()));
}

TEST(Json, AKeyThatStandsTwiceInAnObjectIsRefused) {
  EXPECT_NO_THROW(parseJson(R"({"a": {"a": "\"a\": ["}, "b": [{"a": 1}, {"a": "\\"}]})"));
  EXPECT_TRUE(isRefused([] { parseJson(R"({"a": {"b": 1}, "a": 2})"); }, "'a' stands twice"));
  EXPECT_TRUE(isRefused([] { parseJson(R"([{"a/b": 1, "a\/b": 2}])"); }, "stands twice"));
}

TEST(Json, DeepNestingIsRefused) {
  EXPECT_TRUE(isRefused([] { parseJson(std::string(100000, '[')); }, "nested"));
}

TEST(Files, NumbersInNamesSortByValue) {
  const ScratchFolder folder;
  for (const char *name : {"set_10", "set_2"})
    writeFile(folder.file(name), "");
  EXPECT_EQ(listFolder(folder.path()), (std::vector{folder.file("set_2"), folder.file("set_10")}));
}

TEST(Process, ArgumentsStayText) {
  EXPECT_EQ(runProcess(splitCommand("echo 'a  b' $HOME;")).output, "a  b $HOME;\n");
}

} // namespace
} // namespace dlac
