#include "targets/c/select/Nhwc.h"

#include "ir/ops/Movement.h"
#include "targets/c/pack/Packing.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::tuned {
namespace {

/// Whether NCHW and NHWC are the same floats in the same order.
bool layoutsCoincide(ArrayRef<Dim> nchw) {
  return nchw[1] == 1 || product(nchw.drop_front(2)) == 1;
}

} // namespace

bool suitsNhwc(const Value *value) {
  return value->element() == ElementType::F32 && (value->rank() == 3 || value->rank() == 4) &&
         value->dim(1).isStatic() &&
         llvm::all_of(value->shape(), [](Dim size) { return size.least() > 0; });
}

Shape nhwcShape(ArrayRef<Dim> nchw) {
  return {nchw[0], nchw.size() == 4 ? nchw[2] : 1, nchw.back(), nchw[1]};
}

Window window2dOf(Window window) {
  if (window.rank() == 1) {
    for (Ints *list : {&window.kernel, &window.strides, &window.dilations})
      list->insert(list->begin(), 1);
    for (Ints *list : {&window.padsBegin, &window.padsEnd})
      list->insert(list->begin(), 0);
  }
  return window;
}

View findNhwc(const Value *nchw) {
  if (const auto *conversion = nchw->producedBy<ToNchwOp>())
    return {nchw->producer()->input(), conversion->offset, nchw->size(1)};
  const auto *transpose = nchw->producedBy<TransposeOp>();
  if (transpose && transpose->permutation == Ints{0, 3, 1, 2} && suitsNhwc(nchw))
    return View::whole(nchw->producer()->input());
  return {};
}

View toNhwc(Builder &builder, Value *nchw) {
  if (const View view = findNhwc(nchw))
    return view;
  const Shape shape = nhwcShape(nchw->shape());
  if (layoutsCoincide(nchw->shape()))
    return View::whole(builder.reshape(nchw, shape));
  nchw = builder.reshape(nchw, {shape[0], shape[3], shape[1], shape[2]});
  if (nchw->constant())
    return View::whole(builder.constant(nchw->constant()->transposed({0, 2, 3, 1})));
  for (const Node *user : nchw->users())
    if (const auto *earlier = user->as<ToNhwcOp>();
        earlier && earlier->block == 1 && user->output()->shape() == shape)
      return View::whole(user->output());
  return View::whole(builder.add(ToNhwcOp{{shape[1], shape[2]}, shape[3].value()}, {nchw}));
}

Value *toNchw(Builder &builder, View view, Shape shape) {
  return builder.add(ToNchwOp{view.offset, std::move(shape)}, {view.nhwc});
}

Value *reshapeInsteadOfConverting(Node &node, Builder &builder) {
  const auto *conversion = node.as<ToNchwOp>();
  if (!conversion || !findNhwc(node.output()).isWhole() || !layoutsCoincide(conversion->shape))
    return nullptr;
  return builder.add(ReshapeOp{conversion->shape}, {node.input()});
}

Value *wholeNhwc(Builder &builder, View view) {
  return view.isWhole() ? view.nhwc : addChannelMap(builder, view, nullptr, {}).nhwc;
}

SmallVector<Value *> connectLayer(Builder &builder, FusedOp &layer, View input, Value *weights,
                                  const Epilogue &epilogue) {
  layer.inOffset = input.offset;
  layer.inChannels = input.channels;
  layer.residualOffset = epilogue.residual.offset;
  layer.targetOffset = epilogue.target.offset;
  layer.activation = epilogue.activation;
  Value *bias = epilogue.bias ? builder.constant(packChannelVector(epilogue.bias)) : nullptr;
  return {input.nhwc, weights, bias, epilogue.residual.nhwc, epilogue.target.nhwc};
}

View addChannelMap(Builder &builder, View input, Value *scale, const Epilogue &epilogue) {
  ChannelMapOp op;
  op.outChannels = input.channels;
  op.outSize = input.size();
  return addLayer(builder, op, input, scale, epilogue);
}

} // namespace dlac::tuned
