// Generated code under other compilers, CPUs and checkers. A test skips if its tools are missing.

#include "tests/unit/c/Programs.h"
#include "tests/unit/c/Toolchains.h"

#include <cstdlib>

namespace dlac::testing {
namespace {

/// A little of everything that has a fast kernel, with channel counts that fill no vector.
std::unique_ptr<Graph> smallNetwork() {
  std::string source = "graph { %x = input f32[1,3,13,11]\n";
  std::mt19937 random(1);
  const auto weights = [&](StringRef name, Shape shape) {
    const Tensor tensor = randomTensor({ElementType::F32, std::move(shape)}, random);
    Numbers values = numbers(tensor);
    for (double &value : values)
      value /= 16;
    source += text("%", name, " = constant ", tensor.type(), " [", joined(values), "]\n");
  };
  weights("stem", {18, 3, 3, 3});
  weights("bias", {18});
  weights("dense", {18, 18, 3, 3});
  weights("depthwise", {18, 1, 3, 3});
  weights("pointwise", {7, 36, 1, 1});
  weights("fc", {7, 5});
  const StringRef same =
      "kernel=[3,3], strides=[1,1], dilations=[1,1], pads_begin=[1,1], pads_end=[1,1]";
  return parseGraph(text(source, "%a = conv(%x, %stem, %bias) {", same,
                         "} %b = unary(%a) {fn=relu}", "%c = conv(%b, %dense) {", same,
                         "} %d = binary(%c, %b) {fn=add}", "%e = conv(%d, %depthwise) {groups=18, ",
                         same, "} %f = pool(%d) {", same, "}", R"(
      %g = concat(%e, %f) {axis=1}
      %h = conv(%g, %pointwise) {kernel=[1,1], strides=[2,2], dilations=[1,1], pads_begin=[0,0], pads_end=[0,0]}
      %i = unary(%h) {fn=silu}
      %j = reduce(%i) {fn=mean, axes=[2,3]}
      %k = reshape(%j) {shape=[1,7]}
      %l = matmul(%k, %fc)
      %y = softmax(%l) {axis=1}
      output y %y  output features %i })"));
}

struct Platform {
  std::string name;
  std::string compiler;
  std::string flags;
  std::vector<std::string> runner;
  OptionValues options;
};

std::ostream &operator<<(std::ostream &os, const Platform &platform) {
  return os << platform.name;
}

class Portability : public ::testing::TestWithParam<Platform> {
  void TearDown() override {
    unsetenv("CC");
    unsetenv("DLAC_CFLAGS");
  }
};

TEST_P(Portability, ASmallNetworkBuildsCleanlyAndIsRight) {
  const Platform &platform = GetParam();
  if (!isInstalled(platform.compiler) ||
      (!platform.runner.empty() && !isInstalled(platform.runner[0])))
    GTEST_SKIP() << "its tools are not installed";
  setenv("CC", platform.compiler.c_str(), 1);
  setenv("DLAC_CFLAGS", ("-Wall -Wextra -Werror " + platform.flags).c_str(), 1);
  const auto graph = smallNetwork();
  expectSameAsReference(*graph, *compileToC(*graph, platform.options), randomInputs(*graph),
                        {.runner = platform.runner});
}

const Platform kPlatforms[] = {
    {"aarch64", "aarch64-linux-gnu-gcc", "-O2 -static", {"qemu-aarch64"}, {{"--cpu", "neon"}}},
    {"riscv64", "riscv64-linux-gnu-gcc", "-O2 -static", {"qemu-riscv64"}, {{"--cpu", "generic"}}},
    {"clang", "clang", "-O2"},
    {"sanitizers", "gcc", "-O0 -fsanitize=address,undefined -fno-sanitize-recover=all -w"},
    {"valgrind",
     "gcc",
     "-O1",
     {"valgrind", "--quiet", "--error-exitcode=1"},
     {{"--optimize", "size"}}},
};
INSTANTIATE_TEST_SUITE_P(, Portability, ::testing::ValuesIn(kPlatforms),
                         ::testing::PrintToStringParamName());

} // namespace
} // namespace dlac::testing
