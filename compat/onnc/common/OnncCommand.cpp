#include "compat/onnc/common/OnncCommand.h"

#include "compile/OptionValues.h"

#include <llvm/Config/llvm-config.h>
#if LLVM_VERSION_MAJOR < 16
#include <llvm/ADT/Triple.h>
#else
#include <llvm/TargetParser/Triple.h>
#endif

namespace dlac {
namespace {

constexpr StringRef kIgnored = "Accepted for ONNC's sake, without effect";

/// The arguments with one dash before a one-letter option, and two before any other.
std::vector<std::string> withUsualDashes(ArrayRef<const char *> arguments) {
  std::vector<std::string> words;
  for (const StringRef argument : arguments) {
    const StringRef bare = argument.ltrim('-');
    const auto [name, value] = bare.split('=');
    if (bare == argument || bare.empty())
      words.push_back(argument.str());
    else if (name == "?")
      words.emplace_back("--help");
    else if (name.size() > 1)
      words.push_back(text("--", bare));
    else if (value.empty())
      words.push_back(text("-", name));
    else
      words.insert(words.end(), {text("-", name), value.str()});
  }
  return words;
}

} // namespace

OnncCommand::OnncCommand(StringRef name, StringRef description) : Command(name, description) {
  option("--mquadruple", quadruple_, "nvdla, or clang or a CPU's name for C; by default C")
      .valueName("QUADRUPLE");
  repeated("--verbose", levels_, "How much to print; by default 1").valueName("LEVEL");
  flag("-v", ignoredFlag_, "Sets the level to the number of times that it is given");
  flag("--quiet", isQuiet_, "Sets the level to 0");
  option("--march", ignoredValue_, "The architecture").valueName("NAME").group(kIgnored);
  option("--fLinearScanAlgo", ignoredValue_, "The memory allocator")
      .choices({"first-fit", "best-fit"})
      .group(kIgnored);
  flag("--enable-x86-fuse-conv-relu", ignoredFlag_, "Fuses Conv and Relu").group(kIgnored);
}

int OnncCommand::run(int argc, const char *const *argv) {
  const std::vector<std::string> words = withUsualDashes({argv, size_t(argc)});
  verboseFlagCount_ = llvm::count(words, "-v");
  std::vector<const char *> pointers;
  for (const std::string &word : words)
    pointers.push_back(word.c_str());
  return runProgram(int(pointers.size()), pointers.data());
}

int64_t OnncCommand::verbosity() const {
  const int64_t level =
      levels_.empty() ? 1 : withContext("--verbose", [&] { return parseSize(levels_.back()); });
  return isQuiet_ ? 0 : verboseFlagCount_ > 0 ? verboseFlagCount_ : level;
}

std::string OnncCommand::target() const {
  const StringRef architecture = StringRef(quadruple_).split('-').first;
  if (architecture == "nvdla")
    return "nvdla";
  if (quadruple_.empty() || architecture == "clang" || architecture == "x86" ||
      llvm::Triple(architecture).getArch() != llvm::Triple::UnknownArch)
    return "c";
  refuse("there is no target for the quadruple ", quoted(quadruple_),
         "; give -mquadruple nvdla or -mquadruple clang");
}

} // namespace dlac
