// A transcendental activation that no layer absorbed would call libm for each element. It becomes a
// layer of its own.
#include "targets/c/passes/TunedPasses.h"
#include "targets/c/select/Nhwc.h"

namespace dlac::tuned {
namespace {

constexpr int64_t kLeastElements = 128;
/// A shorter row fills no vector, and a longer one gains nothing more.
constexpr int64_t kLeastRowLength = 4;
constexpr int64_t kAmpleRowLength = 64;

Value *vectorize(Node &node, Builder &builder) {
  Value *x = node.input();
  const FusedActivation activation =
      node.as<UnaryOp>() ? asActivation(*node.as<UnaryOp>()) : FusedActivation{};
  if (activation.fn < ActivationFn::Sigmoid || x->element() != ElementType::F32 ||
      x->type().elementCount().most() < kLeastElements)
    return nullptr;
  // The trailing axes make the rows, as far as they are static and not yet long.
  ArrayRef<Dim> leading = x->shape();
  int64_t rowLength = 1;
  for (; !leading.empty() && leading.back().isStatic() && rowLength < kAmpleRowLength;
       leading = leading.drop_back())
    rowLength *= leading.back().value();
  if (rowLength < kLeastRowLength)
    return nullptr;
  const View rows = View::whole(builder.reshape(x, {1, 1, product(leading), rowLength}));
  return builder.reshape(addChannelMap(builder, rows, nullptr, {.activation = activation}).nhwc,
                         x->shape());
}

} // namespace

bool vectorizeActivations(Graph &graph) {
  return rewriteNodes(graph, vectorize);
}

} // namespace dlac::tuned
