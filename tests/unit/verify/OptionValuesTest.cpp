#include "compile/OptionValues.h"
#include "tests/support/Refusal.h"

namespace dlac {
namespace {

TEST(OptionValues, AShapeReadsTheSameHoweverItIsTyped) {
  for (const char *typed :
       {"1x3x224x224", "1X3X224X224", "1,3,224,224", "[1, 3, 224, 224]", "(1,3,224,224)",
        "1 3 224 224", "1\u00d73\u00d7224\u00d7224", "1x3x224x224\r"})
    EXPECT_EQ(parseShape(typed), (Ints{1, 3, 224, 224})) << typed;
}

TEST(OptionValues, AMissingOrOddSizeIsNamed) {
  EXPECT_TRUE(isRefused([] { parseShape("1x-3"); }, "'-3' is not a size"));
  EXPECT_TRUE(isRefused([] { parseShape("1x2.5"); }, "'2.5' is not a size"));
  EXPECT_TRUE(isRefused([] { parseDimRange("8..1"); }, "smaller size first"));
  EXPECT_TRUE(isRefused([] { parseNumbers("0.5,nan"); }, "'nan' is not a number"));
}

TEST(OptionValues, ANameMayHoldAnEqualsSign) {
  EXPECT_EQ(splitAssignment("a=b=1x2").first, "a=b");
}

} // namespace
} // namespace dlac
