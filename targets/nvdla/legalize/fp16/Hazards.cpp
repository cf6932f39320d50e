// The tensors that must not be stored in fp16. Calibration shows them. Without it, inputs and the
// results of layers are taken to be of ordinary size, and these are the places where the graph
// itself says that this is not enough.
#include "analysis/HalfRange.h"
#include "analysis/ValueRanges.h"
#include "ir/ops/Reduction.h"
#include "ir/ops/Window.h"
#include "passes/Match.h"
#include "support/Half.h"
#include "targets/nvdla/legalize/Tabulation.h"
#include "targets/nvdla/legalize/fp16/Arithmetic.h"
#include "targets/nvdla/legalize/fp16/Fp16.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

constexpr char kRemedy[] = "; give --calibration a table from dlac calibrate";

std::string nameOf(const Value &value) {
  if (!value.name.empty())
    return text("tensor ", quoted(value.name));
  return value.producer() ? text("the result of ", value.producer()->describe()) : "an input";
}

bool isTried(const Value *value) {
  return value->measured && value->measured->rms;
}

bool isPointwise(const Node &node) {
  return isElementwise(node) || onlyMoves(node);
}

/// Whether it multiplies or divides by a constant.
bool isScaling(const Node *node) {
  return node && (applies(*node, BinaryFn::Mul) || applies(*node, BinaryFn::Div)) &&
         node->input(1)->constant();
}

double factorOf(const Node &scaling, int64_t index) {
  const Tensor &numbers = *scaling.input(1)->constant();
  const double number = numbers.numberAt(index % numbers.elementCount());
  return applies(scaling, BinaryFn::Div) ? 1 / number : number;
}

/// The root mean square of the numbers after the scaling, which may be null.
double scaledSize(const Tensor &numbers, const Node *scaling) {
  const int64_t count =
      std::max(numbers.elementCount(), scaling ? product(scaling->input(1)->sizes()) : 1);
  double squares = 0;
  for (int64_t i = 0; i < count; ++i)
    squares += std::pow(
        numbers.numberAt(i % numbers.elementCount()) * (scaling ? factorOf(*scaling, i) : 1), 2);
  return std::sqrt(squares / double(count));
}

/// What the value is made of by moves and constant factors alone.
const Value *sourceOf(const Value *value) {
  while (value->producer() && (onlyMoves(*value->producer()) || isScaling(value->producer())))
    value = value->producer()->input();
  return value;
}

bool readsInput(const Value *value) {
  return sourceOf(value)->isGraphInput();
}

/// Whether it is a sum over neighbours.
bool isFiltered(const Value *value) {
  const Node *node = sourceOf(value)->producer();
  return node && (node->as<ReduceOp>() || node->as<PoolOp>() || sumsProducts(*node));
}

/// Whether it is a short formula of reductions and constants.
bool isStatistic(const Value *value, int depth = 4) {
  const Node *node = value->producer();
  if (!node || node->as<ReduceOp>())
    return !value->isGraphInput();
  return depth > 0 && isPointwise(*node) && llvm::all_of(node->inputs(), [&](const Value *operand) {
           return !operand || isStatistic(operand, depth - 1);
         });
}

class Hazards {
public:
  Hazards(const Graph &graph, bool isFp16) : graph_(&graph) {
    for (const Value *input : graph.inputs())
      checkNan(*input);
    for (const Node &node : graph.nodes())
      checkNan(*node.output());
    if (!isFp16)
      return;
    ranges_.emplace(graph);
    tables_.emplace(graph);
    for (const Value *input : graph.inputs())
      checkMeasured(*input);
    wasTried_ =
        llvm::any_of(graph.inputs(), isTried) ||
        llvm::any_of(graph.nodes(), [](const Node &node) { return isTried(node.output()); });
    for (const Node &node : graph.nodes()) {
      if (tables_->absorbs(*node.output()))
        continue;
      checkMeasured(*node.output());
      checkTable(node);
      checkResponse(node);
      if (!wasTried_)
        checkNanTest(node);
      if (wasTried_ || tables_->joins(node) || !isFloat(node.output()->element()) ||
          node.output()->type().elementCount() == 0)
        continue;
      checkWideOperands(node);
      checkGuard(node);
      checkShift(node);
      checkInputFactor(node);
    }
  }

  const Graph *graph() const { return graph_; }

  std::string of(const Node &node) const {
    for (const Value *value : llvm::concat<Value *const>(node.inputs(), node.outputs()))
      if (const auto found = reasons_.find(value); found != reasons_.end())
        return found->second;
    return {};
  }

private:
  ValueRange rangeOf(const Value *value) const { return (*ranges_)[value]; }

  /// Marks the value, and the operands before it that `continues` accepts.
  void mark(const Value *last, const std::string &reason,
            llvm::function_ref<bool(const Node &, const Value *)> continues = {}) {
    for (SmallVector<const Value *> open{last}; !open.empty();) {
      const Value *value = open.pop_back_val();
      if (value->constant() || !reasons_.try_emplace(value, reason).second || !value->producer())
        continue;
      for (const Value *operand : value->producer()->inputs())
        if (operand && continues && continues(*value->producer(), operand))
          open.push_back(operand);
    }
  }

  /// Back to an input, or to the layer whose result it is made of.
  void markFormula(const Value *value, const std::string &reason) {
    mark(value, reason, [](const Node &node, const Value *) { return isPointwise(node); });
  }

  void checkNan(const Value &value) {
    if (value.measured && value.measured->heldNan)
      mark(&value,
           text(nameOf(value), " held NaN in calibration, which the hardware does not treat "
                               "as the model does"));
  }

  /// A model that looks for NaN right behind an input, or behind its first layer, expects some.
  void checkNanTest(const Node &node) {
    if (!applies(node, UnaryFn::IsNaN) && !applies(node, UnaryFn::IsInf) &&
        !(applies(node, BinaryFn::Equal) && node.input(0) == node.input(1)))
      return;
    SmallVector<const Value *> path{node.input()};
    int layers = 0;
    while (const Node *producer = path.back()->producer()) {
      if (producer->as<SoftmaxOp>() || !producer->input() ||
          (layers += hasConstantWeights(*producer)) > 1)
        return;
      path.push_back(producer->input());
    }
    for (const Value *value : path)
      mark(value, text(node.describe(), " expects NaN or infinity, which the hardware cannot take",
                       kRemedy));
  }

  void checkMeasured(const Value &value) {
    // Rounding to subnormal numbers then costs 0.2%.
    constexpr double kLeastRms = 0x1p-17;
    // A value that a rewrite has added since calibration needs the digits that its operands need.
    if (!value.measured && value.producer() && isFloat(value.element()))
      for (const Value *operand : value.producer()->inputs())
        if (const auto found = reasons_.find(operand);
            found != reasons_.end() && (!operand->measured || operand->measured->needsFp32) &&
            wasTried_)
          return mark(&value, std::string(found->second));
    if (!value.measured || holdsMask(value))
      return;
    const Measurement &measured = *value.measured;
    const double magnitude = measured.heldInfinity ? INFINITY : measured.extremes.magnitude();
    if (magnitude > kHalfMax)
      mark(&value, text(nameOf(value), " reaches ", magnitude, ", past fp16's ", kHalfMax));
    else if (const double size = measured.rms.value_or(magnitude); size > 0 && size < kLeastRms)
      mark(&value, text(nameOf(value), " is about ", size, ", which fp16 rounds away"));
    else if (measured.needsFp32)
      mark(&value,
           text("calibration found that ", nameOf(value), " needs more digits than fp16 has"));
  }

  void checkTable(const Node &node) {
    constexpr double kMostError = 4e-3;
    const Tabulation table = tables_->of(node);
    if (!table.lutFunction)
      return;
    const LutFit &fit = table.lutFunction->fit;
    const Interval operand = rangeOf(table.root).expected;
    // An exponential's table holds each result to its own size, however rare the large ones are.
    if (isTried(table.root) && !applies(node, UnaryFn::Exp)) {
      if (const double error = errorOn(*table.lutFunction, *table.root->measured);
          error > kMostError)
        markOperands(node, table.root,
                     text("the best lookup table for ", table.lutFunction->name, " is off by ",
                          error, " for operands in ", operand.least, "..", operand.most));
    } else if (fit.errorAnywhere > kUsableError && operand.magnitude() > fit.usableMagnitude) {
      markOperands(node, table.root,
                   text("the lookup table for ", table.lutFunction->name,
                        " holds for operands up to ", fit.usableMagnitude, ", and nothing keeps ",
                        nameOf(*table.root), " within that", kRemedy));
    }
  }

  void markOperands(const Node &node, const Value *root, const std::string &reason) {
    for (const Value *operand : node.inputs())
      markFormula(operand, reason);
    markFormula(root, reason);
  }

  void checkResponse(const Node &node) {
    // The steps hold alpha / bias times the mean square in fp16's normal numbers.
    constexpr double kWidestResponse = 0x1p30, kOrdinaryActivation = 256;
    const auto *lrn = node.as<LrnOp>();
    if (!lrn)
      return;
    const double limit = std::sqrt(kWidestResponse * lrn->bias / lrn->alpha);
    const double receptiveField = rangeOf(node.input()).expected.magnitude();
    if (limit < (std::isfinite(receptiveField) ? receptiveField : kOrdinaryActivation))
      mark(node.input(),
           text("fp16 holds the sum of squares of ", node.describe(), " only for operands up to ",
                limit, std::isfinite(receptiveField) ? "" : kRemedy));
  }

  bool isWide(const Value *value) const {
    return !value->constant() && rangeOf(value).degree >= 2 && !tables_->absorbs(*value);
  }

  /// A root, a ratio or a logarithm hides that its operand overflowed, and a variance that is taken
  /// as a difference of moments cancels.
  void checkWideOperands(const Node &node) {
    constexpr double kSmallFactor = 0x1p-10;
    const auto *binary = node.as<BinaryOp>();
    const std::optional<double> number = binary ? uniformValue(node.input(1)) : std::nullopt;
    const bool cancels = applies(node, BinaryFn::Sub) && isWide(node.input(0)) &&
                         isWide(node.input(1)) && llvm::any_of(node.inputs(), isFiltered);
    const bool shrinks =
        applies(node, UnaryFn::Sqrt) || applies(node, UnaryFn::Log) ||
        applies(node, UnaryFn::Reciprocal) ||
        (applies(node, BinaryFn::Pow) && number.value_or(0) < 1) ||
        (applies(node, BinaryFn::Div) &&
         (!node.input(1)->constant() || std::abs(number.value_or(0)) > 1 / kSmallFactor)) ||
        (applies(node, BinaryFn::Mul) && std::abs(number.value_or(1)) < kSmallFactor);
    if (!cancels && !shrinks)
      return;
    for (const Value *operand : node.inputs())
      if (operand && isWide(operand) &&
          (cancels || rangeOf(operand).expected.magnitude() > kHalfMax))
        mark(operand,
             text(node.describe(), " reads products or exponentials of unknown size, which may ",
                  cancels ? "cancel" : "overflow", " in fp16", kRemedy),
             [&](const Node &, const Value *earlier) {
               return cancels ? isWide(earlier) || feedsWide(earlier) : isWide(earlier);
             });
  }

  /// What cancels magnifies the rounding of its factors too.
  bool feedsWide(const Value *value) const {
    return llvm::any_of(value->users(), [&](const Node *user) { return isWide(user->output()); });
  }

  /// A guard such as 1e-8 says that the model expects divisors as small as that. A sum over an
  /// ordinary tensor is ordinary, though.
  void checkGuard(const Node &node) {
    const Value *divisor = poleOperand(node);
    const Node *root = divisor ? producerOf(divisor, UnaryFn::Sqrt) : nullptr;
    const Value *guarded = root ? root->input() : divisor;
    const double guard = guarded ? guardOf(guarded).value_or(1) : 1;
    if (guard >= (root ? 0x1p-24 : 1 / kHalfMax))
      return;
    if (isStatistic(guarded))
      return;
    const std::string reason = text(node.describe(), " expects divisors as small as ", guard,
                                    ", which fp16 cannot divide by", kRemedy);
    for (const Value *operand : node.inputs())
      markFormula(operand, reason);
  }

  /// The results of a BatchNorm or a standard scaler are near 1, so a large shift cancels a mean.
  void checkShift(const Node &node) {
    // The operand, the scale and the shift are each rounded at the size of the shift.
    constexpr double kErrorPerShift = 4e-4, kMostError = 5e-3;
    const bool shifts = applies(node, BinaryFn::Add) || applies(node, BinaryFn::Sub);
    if (!shifts || !node.input(1)->constant() || mayClampMask(*node.output(), false))
      return;
    const Tensor &offsets = *node.input(1)->constant();
    const Node *before = node.input()->producer(), *after = node.output()->soleUser();
    const Tensor one = Tensor::ofFloats({1}, {1});
    // Unlike a scaler, x * 255 - 128 and (x - 0.5) * 255 make pixels.
    const bool isScaler =
        readsInput(node.input()) && ((isScaling(before) && scaledSize(one, before) < 1) ||
                                     (isScaling(after) && scaledSize(offsets, nullptr) > 2));
    const double shift = scaledSize(offsets, isScaling(after) ? after : nullptr);
    if ((isScaler || node.origin.opType == "BatchNormalization") &&
        shift * kErrorPerShift > kMostError)
      markFormula(node.input(),
                  text(node.describe(), " takes off a mean of about ", std::round(shift),
                       " standard deviations, for which fp16 has too few digits", kRemedy));
  }

  /// A model that first divides an input by a huge number expects an input as huge.
  void checkInputFactor(const Node &node) {
    // A BatchNorm's factor is tiny for a channel that training has switched off.
    if (!isScaling(&node) || node.origin.opType == "BatchNormalization" ||
        !readsInput(node.input()) || rangeOf(node.input()).expected.isFinite())
      return;
    for (int64_t i = 0; i < product(node.input(1)->sizes()); ++i)
      // 16-bit samples still fit, but for the last few.
      if (const double size = 1 / std::abs(factorOf(node, i));
          std::isfinite(size) && size > 1.01 * kHalfMax)
        return markFormula(node.input(), text(node.describe(), " divides an input by ", size,
                                              ", so it may be past fp16's ", kHalfMax, kRemedy));
  }

  const Graph *graph_;
  /// Whether calibration has tried fp16 on the graph.
  bool wasTried_ = false;
  std::optional<ValueRanges> ranges_;
  std::optional<Tabulations> tables_;
  llvm::DenseMap<const Value *, std::string> reasons_;
};

} // namespace

Constraint keepsItsNumbers(const Hardware &hardware) {
  return {"Its tensors hold no NaN in calibration, and fit fp16's range and digits.",
          [isFp16 = hardware.precision == Precision::Fp16,
           hazards = std::make_shared<std::optional<Hazards>>()](const Node &node) {
            if (!*hazards || (*hazards)->graph() != &node.graph())
              hazards->emplace(node.graph(), isFp16);
            return (*hazards)->of(node);
          }};
}

} // namespace dlac::nvdla::backend
