#include "passes/Pass.h"

#include "ir/text/Text.h"
#include "support/Progress.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Format.h>

namespace dlac {

/// Real graphs settle in three or four rounds. The graph is right after any number.
constexpr int kMostRounds = 12;

std::vector<Pass> inStage(ArrayRef<Pass> passes, StringRef stage) {
  std::vector<Pass> chosen = passes.vec();
  std::erase_if(chosen, [&](const Pass &pass) { return pass.stage != stage; });
  return chosen;
}

bool PassManager::run(ArrayRef<Pass> passes, Graph &graph) {
  bool changed = false;
  for (const Pass &pass : passes)
    step(
        pass.name, [&] { changed |= pass.run(graph); },
        [&] { return printGraph(graph, PrintedConstants::Small); }, [&] { verifyGraph(graph); });
  return changed;
}

void PassManager::runToFixedPoint(ArrayRef<Pass> passes, Graph &graph) {
  for (int round = 0; round < kMostRounds && run(passes, graph);)
    ++round;
}

void PassManager::step(StringRef name, llvm::function_ref<void()> body,
                       llvm::function_ref<std::string()> print, llvm::function_ref<void()> verify) {
  const double start = nowSeconds();
  body();
  auto entry =
      llvm::find_if(secondsByStep_, [&](const auto &known) { return known.first == name; });
  if (entry == secondsByStep_.end())
    entry = secondsByStep_.emplace(entry, name, 0);
  entry->second += nowSeconds() - start;

  if (print && (llvm::is_contained(options_.printAfter, name) ||
                llvm::is_contained(options_.printAfter, "all")))
    llvm::errs() << "// after " << name << "\n" << print();
  if (verify && options_.verifyEach)
    withContext(text("after ", name), verify);
}

void PassManager::finish() const {
  const auto names = llvm::make_first_range(secondsByStep_);
  for (const std::string &name : options_.printAfter)
    if (name != "all" && !llvm::is_contained(names, name))
      refuse("--print-after: no pass is called ", quoted(name), "; these ran: ", joined(names));
  if (!options_.timePasses)
    return;
  double totalSeconds = 0;
  for (const auto &[name, seconds] : secondsByStep_) {
    llvm::errs() << llvm::format("%10.2f ms  ", seconds * 1e3) << name << "\n";
    totalSeconds += seconds;
  }
  llvm::errs() << llvm::format("%10.2f ms  total\n", totalSeconds * 1e3);
}

} // namespace dlac
