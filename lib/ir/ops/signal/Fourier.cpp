#include "ir/ops/signal/Fourier.h"

namespace dlac {

void FourierOp::fields(FieldVisitor &visit) {
  visit("length", length);
  visit("inverse", inverse);
  visit("onesided", onesided);
}

Types FourierOp::infer(const Operands &in) const {
  in.expectCount(1);
  in.expectFloat(0);
  in.expectAxis(0, 1);
  if (in[0].shape.back() != 1 && in[0].shape.back() != 2)
    refuse("the last axis of ", in[0], " must have size 1 for real numbers, or 2 for complex ones");
  if (length.most() < 1 || length.most() > kMaxElements)
    refuse("its length is ", length, ", outside the limit of 1..", kMaxElements);
  Shape shape(in[0].shape.begin(), in[0].shape.end() - 2);
  shape.append({outputs(), outputParts()});
  return {{in[0].element, shape}};
}

} // namespace dlac
