// Convolutions with constant weights move to the pixel layout, each with the bias, residual and
// activation that follow it. Other nodes move if they can, and an operand is already there.
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "targets/c/tuned/Chains.h"
#include "targets/c/tuned/ConcatBuffers.h"
#include "targets/c/tuned/Convolutions.h"
#include "targets/c/tuned/Packing.h"
#include "targets/c/tuned/Passes.h"
#include "targets/c/tuned/PermutedOps.h"
#include "targets/c/tuned/Quantized.h"
#include "targets/c/tuned/TransposedConvolutions.h"

#include <llvm/ADT/StringSet.h>

namespace dlac::tuned {
namespace {

bool hasOperandInPixels(const Node &node) {
  return llvm::any_of(node.inputs(), [](const Value *input) { return input && findPixels(input); });
}

std::optional<PixelPoolOp> describePool(const Node &node) {
  PixelPoolOp op;
  if (const auto *pool = node.as<PoolOp>()) {
    op.kind = pool->kind;
    op.window = pixelWindow(pool->window);
    op.countIncludePad = pool->countIncludePad;
  } else if (const auto *reduce = node.as<ReduceOp>();
             reduce && reduce->kind == ReduceKind::Mean &&
             reduce->axes == (node.input()->rank() == 4 ? Ints{2, 3} : Ints{2})) {
    op.kind = PoolKind::Average;
  } else {
    return std::nullopt;
  }
  const Shape shape = pixelShape(node.output()->shape());
  op.outSize = {shape[1], shape[2]};
  op.outChannels = shape[3].value();
  return op;
}

View sliceChannels(const Node &node, const SliceOp &slice) {
  Shape whole = slice.sizes;
  whole[1] = node.input()->dim(1);
  if (whole != node.input()->shape() || slice.steps != Ints(whole.size(), 1) ||
      !slice.starts[1].isStatic())
    return {};
  const View input = findPixels(node.input());
  return {input.pixels, input.offset + slice.starts[1].value(), slice.sizes[1].value()};
}

class ImageLowering {
public:
  ImageLowering(Graph &graph, const Demands &demands, const Machine &machine, HeldImages &held)
      : graph_(graph), demands_(demands), machine_(machine), held_(held), buffers_(graph),
        builder_(graph) {
    for (const Node &node : graph.nodes())
      for (const Value *result : node.outputs())
        takenNames_.insert(result->name);
  }

  bool run() {
    return walk_.run(graph_, [&](Node &node) { return lower(node); });
  }

private:
  Value *lower(Node &node) {
    builder_ = Builder(node);
    const auto *transpose = node.as<TransposeOp>();
    if (transpose && transpose->permutation == Ints{0, 2, 3, 1} && hasOperandInPixels(node))
      return wholePixels(builder_, findPixels(node.input()));
    View view;
    if (isTunedConvolution(node))
      view = lowerConvolution(node);
    else if (node.as<QuantizeOp>() && findPixels(node.input()))
      view = lowerRounding(node.input());
    else if (hasOperandInPixels(node) && isImage(node.output()))
      view = lowerFollower(node);
    if (!view)
      return nullptr;
    Shape shape = walk_.last()->shape();
    view = shuffleIfNext(view);
    if (const Value &image = *walk_.last(); view.pixels->name.empty() && !image.name.empty()) {
      view.pixels->name = newName(image.name + ".as_pixels");
      held_[view.pixels->name] = {image.name, view.offset, view.channels, image.rank()};
    }
    return toPlanes(builder_, view, std::move(shape));
  }

  std::string newName(std::string name) {
    while (!takenNames_.insert(name).second)
      name += '_';
    return name;
  }

  View lowerConvolution(const Node &node) {
    Tensor bias = node.input(2) ? knownFloats(node.input(2)) : walk_.takeBias(1);
    const Accuracy accuracy = accuracyOf(node, demands_);
    if (node.as<ConvTransposeOp>())
      return addConvTranspose(builder_, node, {.bias = bias, .activation = walk_.takeActivation()},
                              accuracy, machine_);
    const Epilogue epilogue = takeEpilogue({.bias = std::move(bias)});
    return recorded(addConv(builder_, node, epilogue, accuracy, machine_), epilogue);
  }

  View lowerRounding(Value *image) {
    const Activation rounding = walk_.takeDequantize();
    return rounding ? lowerChannelMap(image, nullptr, {.activation = rounding}) : View{};
  }

  View lowerFollower(const Node &node) {
    if (const std::optional<PixelPoolOp> pool = describePool(node)) {
      const Epilogue epilogue{.target = buffers_.targetFor(builder_, node.output())};
      return recorded(addLayer(builder_, *pool, findPixels(node.input()), nullptr, epilogue),
                      epilogue);
    }
    if (const auto *concat = node.as<ConcatOp>(); concat && concat->axis == 1)
      return lowerConcat(node);
    if (const auto *lrn = node.as<LrnOp>())
      return lowerLrn(node, *lrn);
    View view;
    if (const auto *slice = node.as<SliceOp>())
      view = sliceChannels(node, *slice);
    else if (const auto *unary = node.as<UnaryOp>(); unary && asActivation(*unary))
      view = lowerChannelMap(node.input(), nullptr, {.activation = asActivation(*unary)});
    for (size_t image = 0; image < 2 && !view && node.as<BinaryOp>(); ++image)
      view = lowerBinary(node.input(image), node.input(1 - image), node);
    return view ? view : addPermutedOp(builder_, node);
  }

  View lowerConcat(const Node &node) {
    if (!llvm::all_of(node.inputs(), isImage))
      return {};
    if (!isShuffledConcat(node))
      return buffers_.join(builder_, node);
    return takeShuffle(toPixels(builder_, node.input(0)), toPixels(builder_, node.input(1)));
  }

  View lowerLrn(const Node &node, const LrnOp &lrn) {
    if (lrn.beta != 0.75 || node.input()->size(1) + lrn.size > kMostLrnFloats)
      return {};
    Value *pixels = wholePixels(builder_, findPixels(node.input()));
    return View::whole(builder_.add(PixelLrnOp{lrn.size, lrn.alpha, lrn.bias}, {pixels}));
  }

  /// A sum or a product in which `image` has the result's shape.
  View lowerBinary(Value *image, Value *other, const Node &node) {
    const BinaryFn fn = node.as<BinaryOp>()->fn;
    if (image->type() != node.output()->type() || !findPixels(image))
      return {};
    const Tensor perChannel = valuesAlong(other, 1, image->size(1));
    if (fn == BinaryFn::Add && perChannel)
      return lowerChannelMap(image, nullptr, {.bias = perChannel});
    if (fn == BinaryFn::Add && other->type() == image->type())
      return lowerChannelMap(image, nullptr, {.residual = toPixels(builder_, other)});
    if (fn != BinaryFn::Mul)
      return {};
    Value *scale = nullptr;
    if (perChannel)
      scale = builder_.constant(packChannelVector(perChannel));
    else if (pixelShape(other->shape()) == Shape{image->dim(0), 1, 1, image->dim(1)})
      scale = wholePixels(builder_, toPixels(builder_, other));
    return scale ? lowerChannelMap(image, scale, {.bias = walk_.takeBias(1)}) : View{};
  }

  View lowerChannelMap(Value *image, Value *scale, Epilogue start) {
    const Epilogue epilogue = takeEpilogue(std::move(start));
    return recorded(addChannelMap(builder_, findPixels(image), scale, epilogue), epilogue);
  }

  /// Completes an epilogue from the nodes that follow.
  Epilogue takeEpilogue(Epilogue epilogue) {
    if (!epilogue.activation) {
      if (Value *residual = epilogue.residual ? nullptr : walk_.takeResidual())
        epilogue.residual = toPixels(builder_, residual);
      epilogue.activation = walk_.takeActivation();
    }
    epilogue.target = buffers_.targetFor(builder_, walk_.last());
    return epilogue;
  }

  View recorded(View result, const Epilogue &epilogue) {
    if (epilogue.target)
      buffers_.recordWrite(walk_.last(), result);
    return result;
  }

  View shuffleIfNext(View view) {
    const int64_t groups = groupsOfShuffleAfter(walk_.last());
    if (groups == 0)
      return view;
    const int64_t each = view.channels / groups;
    return takeShuffle({view.pixels, view.offset, each},
                       {view.pixels, view.offset + each, view.channels - each});
  }

  View takeShuffle(View first, View rest) {
    for (int node = 0; node < 3; ++node)
      walk_.takeUser();
    const ShuffleOp op{1 + rest.channels / first.channels, first.channels, first.offset,
                       rest.offset};
    return View::whole(builder_.add(op, {first.pixels, rest.pixels}));
  }

  Graph &graph_;
  const Demands &demands_;
  const Machine &machine_;
  HeldImages &held_;
  llvm::StringSet<> takenNames_;
  ConcatBuffers buffers_;
  Walk walk_;
  Builder builder_;
};

} // namespace

bool lowerImages(Graph &graph, const Demands &demands, const Machine &machine, HeldImages &held) {
  bool changed = false;
  // Verification does not look inside regions.
  HeldImages unseen;
  for (Node &node : graph.nodes())
    for (const auto &region : node.regions())
      changed |= lowerImages(*region, demands, machine, unseen);
  markGrids(graph);
  changed |= ImageLowering(graph, demands, machine, held).run();
  rewriteNodes(graph, reshapeInsteadOfConverting);
  return changed;
}

} // namespace dlac::tuned
