#include "report/OperatorTable.h"

#include "frontend/onnx/Operators.h"
#include "target/Support.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac {
namespace {

using SupportList = std::vector<OperatorSupport>;

constexpr StringRef kIntroduction = R"(# Operators

`dlac ops` writes this page from the importer's rules and the targets' constraints. An ONNX
operator becomes core operators, besides reshapes and casts. "With limits" means that a rule
below applies to one of them, and "partly" that the target lacks one. Any operator whose
operands are constant is computed when compiling.

)";

StringRef verdict(const OnnxOperator &onnx, const SupportList &supported) {
  size_t listed = 0;
  bool hasLimits = false;
  for (const OperatorSupport &entry : supported) {
    if (llvm::is_contained(onnx.coreOps, entry.op)) {
      ++listed;
      hasLimits |= !entry.constraints.empty();
    }
  }
  if (listed < onnx.coreOps.size())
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

} // namespace

std::string operatorTable(ArrayRef<const Target *> targets, const CompileOptions &options) {
  std::string page;
  llvm::raw_string_ostream os(page);
  os << kIntroduction << "| Operator | Opsets | Core operators |";
  std::vector<SupportList> supported;
  std::string rule = "|---|---|---|";
  for (const Target *target : targets) {
    supported.push_back(target->operators(withDefaults(options, *target)));
    os << " " << target->name() << " |";
    rule += "---|";
  }
  os << "\n" << rule << "\n";
  for (const OnnxOperator &onnx : supportedOnnxOperators()) {
    os << "| " << onnx.domain << (onnx.domain.empty() ? "" : ".") << onnx.name << " | "
       << onnx.firstOpset << "-" << onnx.lastOpset << " | " << joined(onnx.coreOps) << " |";
    for (const SupportList &list : supported)
      os << " " << verdict(onnx, list) << " |";
    os << "\n";
  }
  for (const auto &[target, list] : llvm::zip(targets, supported))
    printLimits(os, target->name(), list);
  return page;
}

} // namespace dlac
