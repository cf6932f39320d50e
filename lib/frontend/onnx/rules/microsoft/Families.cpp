#include "frontend/onnx/rules/microsoft/Families.h"

#include "frontend/onnx/sizes/DataSizes.h"

#include <cmath>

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

Value *scaledScores(NodeImport &n, Value *scores, Dim headSize) {
  const double scale = n.floatAttr("scale", 0);
  return n.scaled(scores, scale != 0 ? scale : 1 / std::sqrt(float(headSize.value())));
}

Dim cacheLength(NodeImport &n, Value *length, Dim most) {
  length = n.cast(n.reshape(length, {}), ElementType::I64);
  if (!n.scope().resolver().isKnown(length))
    length = n.checked(length, n.atMost(length, most), "the past is longer than its buffer allows");
  return readSize(n, length, most);
}

void expectShape(const NodeImport &n, size_t index, StringRef role, const Shape &shape) {
  if (n.has(index) && n.input(index)->shape() != shape)
    refuse(role, " is ", n.input(index)->type(), ", but needs the shape [", joined(shape, ","),
           "]");
}

void expectUnset(NodeImport &n, StringRef name) {
  if (n.flag(name))
    refuse(name, " is ", n.intAttr(name), ", but only 0 is supported; export the model without it");
}

} // namespace microsoft

ArrayRef<Rule> microsoftRules() {
  static const std::vector<Rule> all = [] {
    using namespace microsoft;
    std::vector<Rule> rows;
    for (const ArrayRef<Rule> family :
         {activationRules(), blockedRules(), expertRules(), fusedRules(), groupQueryRules(),
          multiHeadRules(), normRules(), packedWeightRules(), quantizedRules(), rotaryRules(),
          statefulRules(), tensorRules()})
      llvm::append_range(rows, family);
    return rows;
  }();
  return all;
}

} // namespace dlac::importer
