#include "support/system/Process.h"

#include "support/Affixes.h"
#include "support/system/Files.h"

#include <llvm/Support/Allocator.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Program.h>
#include <llvm/Support/StringSaver.h>
#include <llvm/Support/Threading.h>

#include <unistd.h>

namespace dlac {

ProcessResult runProcess(ArrayRef<std::string> arguments, unsigned timeLimitSeconds) {
  if (arguments.empty())
    refuse("the command to run is empty");
  const auto program = llvm::sys::findProgramByName(arguments.front());
  if (!program)
    refuse("cannot find the program ", quoted(arguments.front()), " on PATH");

  const ScratchFolder scratch;
  const std::string log = scratch.file("output");
  const std::vector<StringRef> words(arguments.begin(), arguments.end());
  const std::string temporaryFolder = "TMPDIR=" + scratch.path();
  std::vector<StringRef> environment = {temporaryFolder};
  for (char **variable = environ; variable && *variable; ++variable)
    if (!startsWith(*variable, "TMPDIR="))
      environment.emplace_back(*variable);
  std::string failure;
  bool neverStarted = false;
  const int status =
      llvm::sys::ExecuteAndWait(*program, words, ArrayRef<StringRef>(environment),
                                {StringRef(), StringRef(log), StringRef(log)}, timeLimitSeconds,
                                /*MemoryLimit=*/0, &failure, &neverStarted);
  if (neverStarted)
    refuse("cannot run ", quoted(arguments.front()), ": ", failure);
  return {status, mapFile(log).chars().str() + failure};
}

std::vector<std::string> splitCommand(StringRef command) {
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver saver(allocator);
  SmallVector<const char *> words;
  llvm::cl::TokenizeGNUCommandLine(command, saver, words);
  return {words.begin(), words.end()};
}

std::string environment(const char *variable, StringRef fallback) {
  const char *value = std::getenv(variable);
  return value && *value ? value : fallback.str();
}

int availableCpus() {
  return int(llvm::hardware_concurrency().compute_thread_count());
}

} // namespace dlac
