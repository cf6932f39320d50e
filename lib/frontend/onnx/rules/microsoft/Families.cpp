#include "frontend/onnx/rules/microsoft/Families.h"

namespace dlac::importer {
namespace microsoft {

Value *withChannelsFirst(Emitter &e, Value *x, bool isChannelsLast,
                         llvm::function_ref<Value *(Value *)> body) {
  expectRank(x, "its input", 3, kMaxRank);
  const int64_t channelAxis = isChannelsLast ? x->rank() - 1 : 1;
  return e.moveAxis(body(e.moveAxis(x, channelAxis, 1)), 1, channelAxis);
}

Value *plusInput(NodeImport &n, Value *x, size_t index) {
  return n.has(index) ? n.plus(x, n.input(index)) : x;
}

} // namespace microsoft

ArrayRef<Rule> microsoftRules() {
  static const std::vector<Rule> all = [] {
    using namespace microsoft;
    std::vector<Rule> rows;
    for (const ArrayRef<Rule> family :
         {activationRules(), fusedRules(), normRules(), quantizedRules()})
      llvm::append_range(rows, family);
    return rows;
  }();
  return all;
}

} // namespace dlac::importer
