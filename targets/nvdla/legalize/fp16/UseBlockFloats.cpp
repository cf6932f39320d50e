// Follows each square, product, power and exponential through the sums and moves after it, as a
// block float. That takes the place of the model's own nodes once a root, a ratio, a logarithm or a
// small factor brings it back into range. So a norm, a magnitude or a softmax holds in any
// spelling.
#include "analysis/ValueRanges.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Window.h"
#include "passes/Match.h"
#include "passes/Passes.h"
#include "targets/nvdla/legalize/Ports.h"
#include "targets/nvdla/legalize/Tabulation.h"
#include "targets/nvdla/legalize/fp16/Arithmetic.h"
#include "targets/nvdla/legalize/fp16/BlockFloat.h"
#include "targets/nvdla/legalize/fp16/Fp16.h"

#include <cfloat>

namespace dlac::nvdla::backend {
namespace {

constexpr double kHighestDegree = 8;

/// What a node gives: a block float that later nodes can go on with, or else a plain tensor.
struct Outcome {
  std::optional<BlockFloat> block;
  /// The result may be in range where the nodes before it are not.
  bool shrinks = false;
  Value *plain = nullptr;
  /// Only a logarithm gains by going on with it.
  bool isRatio = false;
  /// Some step so far may leave fp16's range.
  bool isAtRisk = false;
};

/// Whether calibration saw the value far enough within fp16's range to be computed as it is
/// written.
bool hasHeadroom(const Value &value) {
  // A square this large takes operands 16 times those of the samples.
  constexpr double kLargest = 0x1p8;
  const Measurement *measured = value.measured.get();
  return measured && measured->rms && !measured->needsFp32 && !measured->heldInfinity &&
         measured->extremes.magnitude() <= kLargest;
}

/// The axes along which the node adds elements up.
Ints mixedAxes(const Node &node) {
  if (const auto *reduce = node.as<ReduceOp>())
    return reduce->axes;
  if (node.as<MatMulOp>())
    return {node.input()->rank() - 1};
  const auto *conv = node.as<dlac::ConvOp>();
  const Window &window = conv ? conv->window : node.as<PoolOp>()->window;
  Ints axes;
  if (conv && (conv->groups != node.input()->size(1) || conv->groups != node.output()->size(1)))
    axes.push_back(1);
  for (int64_t axis = 0; axis < window.rank(); ++axis)
    if (window.kernel[axis] * window.strides[axis] > 1 ||
        window.padsBegin[axis] + window.padsEnd[axis] > 0)
      axes.push_back(2 + axis);
  return axes;
}

/// The largest sum of one kernel's weights.
double gainOfWeights(const Node &node) {
  const Tensor &weights = *node.input(1)->constant();
  const auto *matMul = node.as<MatMulOp>();
  const int64_t kernels = weights.size(matMul && !matMul->transposeB ? 1 : 0);
  const int64_t run = matMul && !matMul->transposeB ? 1 : weights.elementCount() / kernels;
  std::vector<double> sums(kernels);
  for (int64_t i = 0; i < weights.elementCount(); ++i)
    sums[i / run % kernels] += weights.numberAt(i);
  return std::ranges::max(sums);
}

class Rewriter {
public:
  explicit Rewriter(Graph &graph) : graph_(graph), ranges_(graph), tables_(graph) {}

  bool run() {
    bool changed = false;
    for (Node &node : graph_.nodes()) {
      if (!isCandidate(node))
        continue;
      Builder builder(node);
      Outcome outcome = follow(node, builder);
      Value *result = node.output();
      const bool followsRisk = follows(node, &Outcome::isAtRisk);
      outcome.isAtRisk = followsRisk || !hasHeadroom(*result);
      // A table computes its whole chain without storing a step of it.
      if (tables_.joins(node) || !followsRisk)
        outcome = {outcome.shrinks ? std::nullopt : outcome.block, false, nullptr, outcome.isRatio,
                   outcome.isAtRisk};
      else if (outcome.block && (outcome.shrinks |= follows(node, &Outcome::shrinks)))
        outcome.plain = BlockArithmetic(builder).valueOf(*outcome.block);
      if (outcome.plain) {
        result = builder.expand(outcome.plain, result->shape());
        graph_.replaceUses(node.output(), result);
        changed = true;
      }
      if (outcome.block)
        outcomes_[result] = outcome;
    }
    graph_.eraseDeadCode();
    return changed;
  }

private:
  bool isCandidate(const Node &node) const {
    const auto isPlain = [](const Value *value) {
      return !value || (value->type().isStatic() && product(value->sizes()) > 0);
    };
    const ElementType element = node.output()->element();
    return isFloat(element) && !isStorageOnly(element) && !node.inputs().empty() &&
           llvm::all_of(node.inputs(), isPlain) && isPlain(node.output()) && !isPortScale(node);
  }

  bool follows(const Node &node, bool Outcome::*flag) const {
    return llvm::any_of(node.inputs(), [&](const Value *operand) {
      return blockOf(operand, &node) && outcomes_.lookup(operand).*flag;
    });
  }

  std::optional<BlockFloat> blockOf(const Value *value, const Node *user = nullptr) const {
    const Outcome outcome = outcomes_.lookup(value);
    return !outcome.isRatio || (user && applies(*user, UnaryFn::Log)) ? outcome.block
                                                                      : std::nullopt;
  }

  /// Only these can be added up. A root or an inverse is an ordinary tensor again.
  std::optional<BlockFloat> termOf(const Value *value) const {
    const std::optional<BlockFloat> block = blockOf(value);
    return block && (block->isExponential ? block->degree == 1 : block->degree > 1) ? block
                                                                                    : std::nullopt;
  }

  Outcome follow(const Node &node, Builder &builder) const {
    BlockArithmetic arithmetic(builder);
    if (node.as<UnaryOp>())
      return followUnary(node, arithmetic);
    if (applies(node, BinaryFn::Mul) || applies(node, BinaryFn::Div))
      return followProduct(node, builder);
    if (applies(node, BinaryFn::Add) || applies(node, BinaryFn::Max))
      return followSum(node, arithmetic);
    if (node.as<SelectOp>())
      return followSelect(node, arithmetic);
    if (node.as<ConcatOp>())
      return followConcat(node, builder);
    if (const double base =
            applies(node, BinaryFn::Pow) ? uniformValue(node.input()).value_or(0) : 0;
        base > 0)
      return {BlockFloat{true, 1, times(builder, node.input(1), std::log(base))}};
    if (applies(node, BinaryFn::Pow))
      return followPower(node, uniformValue(node.input(1)).value_or(0), arithmetic);
    const std::optional<BlockFloat> x = blockOf(node.input());
    if (!x)
      return {};
    // A pad's zeros are zeros of the factors too.
    const bool pads =
        node.as<PadOp>() && !x->unit && (!node.input(1) || uniformValue(node.input(1)) == 0);
    if (pads || (onlyMoves(node) && !node.as<PadOp>()))
      return {arithmetic.moved(*x, node)};
    return termOf(node.input()) ? followWeightedSum(node, *x, builder) : Outcome{};
  }

  /// Whether the model itself takes the largest score off, along the axes that it then adds up.
  bool isShiftedAlready(const Node &exp) const {
    const Node *shift = producerOf(exp.input(), BinaryFn::Sub);
    const auto *largest = shift ? shift->input(1)->producedBy<ReduceOp>() : nullptr;
    return largest && ranges_[exp.input()].proven.most <= 0 &&
           llvm::any_of(exp.output()->users(), [&](const Node *user) {
             return user->as<ReduceOp>() && user->as<ReduceOp>()->axes == largest->axes;
           });
  }

  Outcome followSelect(const Node &node, BlockArithmetic &arithmetic) const {
    for (const bool numberIf : {true, false}) {
      const std::optional<BlockFloat> x = termOf(node.input(numberIf ? 2 : 1));
      if (const double number = uniformValue(node.input(numberIf ? 1 : 2)).value_or(-1);
          x && number >= 0)
        return {arithmetic.selected(node.input(), *x, number, numberIf)};
    }
    return {};
  }

  /// Squares side by side are the squares of their bases side by side.
  Outcome followConcat(const Node &node, Builder &builder) const {
    std::optional<BlockFloat> result = termOf(node.input());
    SmallVector<Value *> bases;
    for (const Value *part : node.inputs()) {
      const std::optional<BlockFloat> x = termOf(part);
      if (!x || x->unit || x->factors.front() != x->factors.back() || x->gain != result->gain ||
          x->degree != result->degree)
        return {};
      bases.push_back(builder.expand(x->factors.front(), part->shape()));
    }
    result->factors = {builder.add(node.op(), bases)};
    return {result};
  }

  Outcome followUnary(const Node &node, BlockArithmetic &arithmetic) const {
    const UnaryOp &op = *node.as<UnaryOp>();
    if (op.fn == UnaryFn::Exp)
      return isShiftedAlready(node) ? Outcome{} : Outcome{BlockFloat{true, 1, node.input()}};
    if (op.fn == UnaryFn::Sqrt || op.fn == UnaryFn::Reciprocal)
      return followPower(node, op.fn == UnaryFn::Sqrt ? 0.5 : -1, arithmetic);
    const std::optional<BlockFloat> x = blockOf(node.input(), &node);
    if (x && op.fn == UnaryFn::Abs && ranges_[node.input()].proven.least >= 0)
      return {x};
    if (x && op.fn == UnaryFn::Log && (x->isExponential || x->degree > 1))
      return {.plain = arithmetic.logarithmOf(*x)};
    const bool onlyLifts = op.fn == UnaryFn::Relu || (op.fn == UnaryFn::Clip && op.beta >= FLT_MAX);
    if (!x || !onlyLifts)
      return {};
    const double least = op.fn == UnaryFn::Relu ? 0 : op.alpha;
    return least <= ranges_[node.input()].proven.least
               ? Outcome{x}
               : withConstant(BinaryFn::Max, *x, least, arithmetic);
  }

  Outcome followPower(const Node &node, double exponent, BlockArithmetic &arithmetic) const {
    const std::optional<BlockFloat> x = blockOf(node.input());
    if (x && exponent != 0 && exponent >= -1 && exponent < 1)
      return {arithmetic.raised(*x, exponent), true};
    if (exponent > 1 && exponent <= kHighestDegree && !node.input()->constant())
      return {BlockFloat{.degree = exponent, .factors = {node.input()}}};
    return {};
  }

  static Outcome withConstant(BinaryFn fn, const BlockFloat &x, double number,
                              BlockArithmetic &arithmetic) {
    const bool isLinear = x.isExponential ? x.degree == 1 : x.degree >= 1;
    return {number > 0 && isLinear ? arithmetic.combined(fn, x, number) : std::nullopt};
  }

  Outcome followSum(const Node &node, BlockArithmetic &arithmetic) const {
    const BinaryFn fn = node.as<BinaryOp>()->fn;
    const std::optional<double> number = uniformValue(node.input(1));
    if (const std::optional<BlockFloat> x = blockOf(node.input()); x && number)
      return withConstant(fn, *x, *number, arithmetic);
    std::optional<BlockFloat> a = termOf(node.input(0)), b = termOf(node.input(1));
    // An epsilon that is a tensor.
    const Value *term = node.input(a ? 0 : 1);
    if (Value *other = node.input(a ? 1 : 0); bool(a) != bool(b) && !termOf(term)->isExponential &&
                                              ranges_[term].proven.least >= 0 &&
                                              ranges_[other].degree <= 1) {
      a = termOf(term);
      b = arithmetic.ofTensor(other, a->degree);
    }
    if (!a || !b || a->isExponential != b->isExponential || a->degree != b->degree)
      return {};
    return {arithmetic.combined(fn, *a, *b)};
  }

  Outcome followProduct(const Node &node, Builder &builder) const {
    BlockArithmetic arithmetic(builder);
    Value *first = node.input(0), *second = node.input(1);
    std::optional<BlockFloat> a = blockOf(first), b = blockOf(second);
    const bool divides = applies(node, BinaryFn::Div);
    if (const double number = uniformValue(second).value_or(0);
        a && std::isnormal(number) && number > 0) {
      constexpr double kSmallFactor = 0x1p-10;
      const double factor = divides ? 1 / number : number;
      a->gain *= factor;
      return {a, factor < kSmallFactor && termOf(first)};
    }
    if (divides && !b)
      return termOf(first) ? followQuotient(*a, second, builder) : Outcome{};
    if (divides)
      b = arithmetic.raised(*b, -1);
    else if (a && (a->degree < 0 || !b)) {
      std::swap(a, b);
      std::swap(first, second);
    }
    if (b && b->degree < 0)
      return followRatio(first, a, *b, arithmetic);

    if (!a && termOf(second) && ranges_[first].degree <= 1)
      return {arithmetic.timesTensor(*b, first, ranges_[first].proven.magnitude())};
    const bool isWide =
        first == second || (ranges_[first].degree > 0 && ranges_[second].degree > 0);
    return isWide && !first->constant() ? Outcome{BlockFloat{.factors = {first, second}}}
                                        : Outcome{};
  }

  /// Over a constant or an ordinary tensor.
  Outcome followQuotient(const BlockFloat &x, Value *divisor, Builder &builder) const {
    if (ranges_[divisor].degree > 1 || x.isExponential)
      return {};
    Value *inverse = divisor->constant() ? mappedConstant(builder, *divisor,
                                                          [](double number) { return 1 / number; })
                                         : builder.unary(UnaryFn::Reciprocal, divisor);
    return {BlockArithmetic(builder).timesTensor(x, inverse, ranges_[inverse].proven.magnitude()),
            !divisor->constant()};
  }

  Outcome followRatio(Value *numerator, const std::optional<BlockFloat> &above, BlockFloat inverse,
                      BlockArithmetic &arithmetic) const {
    if (const double number = uniformValue(numerator).value_or(0);
        std::isnormal(number) && number > 0) {
      inverse.gain *= number;
      return {inverse, true};
    }
    if (termOf(numerator) && above->isExponential == inverse.isExponential &&
        above->degree == -inverse.degree)
      return {.block = arithmetic.product(*above, inverse), .shrinks = true, .isRatio = true};
    return {.plain = arithmetic.valueOf(inverse, numerator)};
  }

  /// A sum, a mean or a maximum, a pooling, or a bank of filters with no negative weight.
  Outcome followWeightedSum(const Node &node, const BlockFloat &x, Builder &builder) const {
    const auto *reduce = node.as<ReduceOp>();
    const auto *pool = node.as<PoolOp>();
    const auto *matMul = node.as<MatMulOp>();
    const bool filters = (node.as<dlac::ConvOp>() ||
                          (matMul && !matMul->transposeA && node.input(1)->rank() == 2)) &&
                         hasConstantWeights(node) && isNonNegativeConstant(*node.input(1)) &&
                         gainOfWeights(node) > 0;
    const bool adds = reduce && reduce->kind == ReduceKind::Sum;
    const bool keepsSize =
        (reduce && reduce->kind != ReduceKind::Product) || (pool && !pool->withIndices);
    // Exponentials differ too much from window to window to share a unit.
    if (!(filters || keepsSize) || (x.isExponential && !reduce))
      return {};

    BlockArithmetic arithmetic(builder);
    BlockFloat y = arithmetic.sharedAlong(x, mixedAxes(node));
    Value *terms = builder.expand(y.mantissa, node.input()->shape());
    if (filters) {
      const double gain = std::exp2(std::ceil(std::log2(gainOfWeights(node))));
      y.mantissa = builder.add(node.op(), {terms, times(builder, node.input(1), 1 / gain)});
      y.gain *= gain;
      return withBias(y, node, builder);
    }
    const double count =
        adds ? double(product(terms->sizes())) / double(product(node.output()->sizes())) : 1;
    constexpr double kLargestSum = 0x1p13;
    if (adds && y.most * count > kLargestSum) {
      y.mantissa = builder.add(ReduceOp{ReduceKind::Mean, reduce->axes}, {terms});
      y.gain *= count;
    } else {
      y.mantissa = builder.add(node.op(), {terms});
      y.most *= count;
    }
    return {y};
  }

  static Outcome withBias(const BlockFloat &x, const Node &layer, Builder &builder) {
    BlockArithmetic arithmetic(builder);
    Value *bias = layer.input(2);
    if (const std::optional<double> number = bias ? uniformValue(bias) : 0)
      return *number == 0 ? Outcome{x} : withConstant(BinaryFn::Add, x, *number, arithmetic);
    Shape perChannel(layer.output()->rank(), 1);
    perChannel[layer.as<MatMulOp>() ? perChannel.size() - 1 : 1] = bias->dim(0);
    return {arithmetic.combined(BinaryFn::Add, x,
                                arithmetic.ofTensor(builder.reshape(bias, perChannel), x.degree))};
  }

  Graph &graph_;
  const ValueRanges ranges_;
  const Tabulations tables_;
  llvm::DenseMap<const Value *, Outcome> outcomes_;
};

} // namespace

bool useBlockFloats(Graph &graph) {
  if (!Rewriter(graph).run())
    return false;
  foldConstants(graph);
  eliminateDuplicates(graph);
  return true;
}

} // namespace dlac::nvdla::backend
