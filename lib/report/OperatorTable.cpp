#include "report/OperatorTable.h"

#include "frontend/Import.h"
#include "target/Support.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac {
namespace {

using SupportList = std::vector<OperatorSupport>;

constexpr StringRef kIntroduction = R"(# Operators

`dlac ops` writes this page from the front ends' rules and the targets' constraints. A model's
operator becomes core operators, besides reshapes and casts. "With limits" means that a rule
below applies to one of them, and "partly" that the target lacks one. Any operator whose
operands are constant is computed when compiling. An `.ort` file holds ONNX's operators.
)";

StringRef verdict(ArrayRef<StringRef> coreOps, const SupportList &supported) {
  size_t listed = 0;
  bool hasLimits = false;
  for (const OperatorSupport &entry : supported) {
    if (llvm::is_contained(coreOps, entry.op)) {
      ++listed;
      hasLimits |= !entry.constraints.empty();
    }
  }
  if (listed < coreOps.size())
    return listed == 0 ? "no" : "partly";
  return hasLimits ? "with limits" : "yes";
}

void printLimits(llvm::raw_ostream &os, StringRef target, const SupportList &supported) {
  std::string rows;
  for (const OperatorSupport &entry : supported)
    for (const Constraint &constraint : entry.constraints)
      rows += text("| ", entry.op, " | ", constraint.rule, " |\n");
  if (!rows.empty())
    os << "\n## Limits of `" << target << "`\n\n| Core operator | Rule |\n|---|---|\n" << rows;
}

void printFormat(llvm::raw_ostream &os, const FrontEnd &format, ArrayRef<const Target *> targets,
                 ArrayRef<SupportList> supported) {
  const std::vector<SourceOperator> operators = format.operators();
  const bool hasVersions = !operators.front().versions.empty();
  std::vector<std::string> cells{"Operator", "Opsets", "Core operators"};
  const auto printRow = [&] {
    if (!hasVersions)
      cells.erase(cells.begin() + 1);
    os << "| " << joined(cells, " | ") << " |\n";
  };
  for (const Target *target : targets)
    cells.push_back(target->name().str());
  os << "\n## " << format.name << "\n\n";
  printRow();
  os << "|" << joined(std::vector<StringRef>(cells.size(), "---"), "|") << "|\n";
  for (const SourceOperator &source : operators) {
    SmallVector<StringRef> coreOps;
    source.coreOps.split(coreOps, ' ', -1, /*KeepEmpty=*/false);
    cells = {source.name, source.versions, joined(coreOps)};
    for (const SupportList &list : supported)
      cells.push_back(verdict(coreOps, list).str());
    printRow();
  }
}

} // namespace

std::string operatorTable(ArrayRef<const Target *> targets, const CompileOptions &options) {
  std::string page = kIntroduction.str();
  llvm::raw_string_ostream os(page);
  std::vector<SupportList> supported;
  for (const Target *target : targets)
    supported.push_back(target->operators(withDefaults(options, *target)));
  for (const FrontEnd *format : frontEnds())
    if (format->operators)
      printFormat(os, *format, targets, supported);
  for (const auto &[target, list] : llvm::zip(targets, supported))
    printLimits(os, target->name(), list);
  return page;
}

} // namespace dlac
