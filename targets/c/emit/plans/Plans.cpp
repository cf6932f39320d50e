#include "targets/c/emit/plans/Plans.h"

#include "kernels/Sources.h"
#include "support/Affixes.h"

#include <llvm/ADT/StringExtras.h>

namespace dlac {

ArrayRef<EmbeddedFile> cTargetFiles();

namespace tuned {
namespace {

/// Appends what the file includes from kernels/, and then the file without those directives.
void gatherSources(StringRef file, llvm::StringSet<> &seen, std::vector<std::string> &sources) {
  if (!seen.insert(file).second)
    return;
  std::string body;
  for (StringRef line : llvm::split(embeddedText(cTargetFiles(), file).rtrim(), '\n')) {
    if (line.consume_front("#include \""))
      gatherSources(line.drop_back(), seen, sources);
    else if (line != "#pragma once" && !(line.empty() && endsWith(body, "\n\n")))
      body.append(line.begin(), line.end()).push_back('\n');
  }
  sources.push_back(std::move(body));
}

} // namespace

int64_t usefulWorkers(double flops) {
  constexpr double kFlopsPerWorker = 200e3, kMoreThanAnyCpuHas = 1024;
  return int64_t(std::min(1 + flops / kFlopsPerWorker, kMoreThanAnyCpuHas));
}

void requireSource(Plan &plan, StringRef file) {
  llvm::StringSet<> seen;
  gatherSources(file, seen, plan.sources);
}

Plan planCall(StringRef file, StringRef function, std::vector<Argument> arguments) {
  Plan plan;
  plan.calls.push_back({.kernel = {function.str()}, .arguments = std::move(arguments)});
  requireSource(plan, file);
  return plan;
}

} // namespace tuned
} // namespace dlac
