#include "quant/calibration/RoundingTrial.h"

#include "analysis/HalfRange.h"
#include "analysis/NodeKinds.h"
#include "ir/ops/Reduction.h"
#include "kernels/Evaluator.h"
#include "quant/Quantize.h"
#include "support/Half.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringSet.h>

#include <bit>

namespace dlac::quant {
namespace {

using Values = llvm::DenseSet<const Value *>;

/// The relative L2 error of rounding one tensor.
constexpr double kOneRounding = 2e-4;
constexpr double kLeastAllowedError = 4e-3;

/// The hardware's error is about half as much again as this trial's.
double allowedError(int depth) {
  return std::clamp(1.5e-3 * (depth - 1), kLeastAllowedError, 0.03);
}

bool isDivisor(const Value &value) {
  return llvm::any_of(value.users(), [&](const Node *user) {
    return applies(*user, UnaryFn::Reciprocal) ||
           (applies(*user, BinaryFn::Div) && user->input(1) == &value);
  });
}

/// fp16's 11 bits, with f32's exponent.
float shortened(float number) {
  const auto bits = std::bit_cast<uint32_t>(number);
  return std::isfinite(number) ? std::bit_cast<float>((bits + 0x1000) & ~0x1fffU) : number;
}

template <class Function>
Tensor mapped(const Tensor &tensor, Function function) {
  Tensor result(tensor.type());
  llvm::transform(tensor.data<float>(), result.mutableData<float>().begin(), function);
  return result;
}

Tensor asStored(const Value &value, const Tensor &tensor) {
  if (!value.measured || holdsMask(value))
    return mapped(tensor, shortened);
  const auto scale = float(halfScaleFor(value.measured->extremes.magnitude()));
  // A division stores the divisor's reciprocal.
  const float least = isDivisor(value) ? 1 / kHalfMax : 0;
  return mapped(tensor, [&](float number) {
    const float stored = halfToFloat(floatToHalf(number / scale));
    return scale *
           (stored != 0 && std::abs(stored) < least ? std::copysign(least, stored) : stored);
  });
}

struct Distance {
  double squaredErrors = 0, squares = 0;

  void add(const Tensor &got, const Tensor &expected) {
    if (got.type() != expected.type()) {
      squaredErrors = INFINITY;
      return;
    }
    const Tensor ours = got.asFloats(), right = expected.asFloats();
    for (const auto [a, b] : llvm::zip(ours.data<float>(), right.data<float>()))
      if (std::isfinite(b)) {
        squaredErrors += std::isfinite(a) ? (double(a) - b) * (double(a) - b) : INFINITY;
        squares += double(b) * b;
      }
  }
  double relative() const { return std::sqrt(squaredErrors / (squares > 0 ? squares : 1)); }
};

class Search {
public:
  Search(const Graph &graph, ArrayRef<Tensors> samples, int threads)
      : graph_(graph), samples_(samples), threads_(threads), depths_(depthsOf(graph)) {
    for (const Tensors &sample : samples) {
      auto &results = expected_.emplace_back();
      evaluateGraph(graph, sample, {threads, [&](const Value &value, Tensor &tensor) {
                                      results[&value] = tensor;
                                    }});
    }
  }

  /// Each round keeps more of what leads up to the node that magnifies errors most.
  Values run() {
    constexpr int kMostRounds = 16;
    constexpr double kMostMagnification = 10;
    llvm::DenseMap<const Node *, int> reaches;
    for (int round = 0; round < kMostRounds; ++round) {
      measureErrors();
      const SmallVector<const Value *> suspects = resultsOffBy(kLeastAllowedError);
      const Values upstream = ancestorsOf(suspects, INT_MAX);
      const Node *culprit = worstMagnifier(upstream);
      // A deep network may gather more, but not in one node. A softmax always magnifies.
      if (llvm::all_of(suspects,
                       [&](const Value *result) {
                         return errorOf(result) <= allowedError(depths_.lookup(result));
                       }) &&
          (!culprit || culprit->as<SoftmaxOp>() || magnification(*culprit) < kMostMagnification))
        break;
      if (!culprit || round + 1 == kMostRounds) {
        kept_.insert(upstream.begin(), upstream.end());
        break;
      }
      const int reach = reaches[culprit] = std::max(2 * reaches.lookup(culprit), 1);
      const SmallVector<const Value *> operands(culprit->inputs().begin(), culprit->inputs().end());
      const Values near = ancestorsOf(operands, reach);
      kept_.insert(near.begin(), near.end());
    }
    return kept_;
  }

private:
  double errorOf(const Value *value) const { return errors_.lookup(value).relative(); }

  bool computesInFp32(const Node &node) const {
    const auto isKept = [&](const Value *value) { return kept_.contains(value); };
    return llvm::any_of(node.inputs(), isKept) || llvm::any_of(node.outputs(), isKept);
  }

  void measureErrors() {
    const std::unique_ptr<Graph> rounded = graph_.clone();
    llvm::DenseMap<const Value *, const Value *> originals;
    for (const auto [copy, original] : llvm::zip(rounded->inputs(), graph_.inputs()))
      originals[copy] = original;
    for (auto [copy, original] : llvm::zip(rounded->nodes(), graph_.nodes())) {
      for (const auto [result, originalResult] : llvm::zip(copy.outputs(), original.outputs()))
        originals[result] = originalResult;
      if (!computesInFp32(original))
        roundConstants(copy);
    }
    errors_.clear();
    for (size_t index = 0; index < samples_.size(); ++index)
      evaluateGraph(*rounded, samples_[index],
                    {threads_, [&](const Value &copy, Tensor &tensor) {
                       const Value *value = originals.lookup(&copy);
                       if (value->element() == ElementType::F32 && !kept_.contains(value))
                         tensor = asStored(*value, tensor);
                       errors_[value].add(tensor, expected_[index].lookup(value));
                     }});
  }

  static void roundConstants(Node &node) {
    for (size_t index = 0; index < node.inputs().size(); ++index) {
      const Tensor *constant = node.input(index) ? node.input(index)->constant() : nullptr;
      if (!constant || constant->element() != ElementType::F32)
        continue;
      const bool divides = applies(node, BinaryFn::Div) && index == 1;
      const Tensor numbers =
          mapped(*constant, [&](float x) { return divides ? 1 / shortened(1 / x) : shortened(x); });
      node.graph().setOperand(node, index, node.graph().addConstant(numbers));
    }
  }

  /// For an output of integers the floats before it count, since a near tie may fall either way.
  SmallVector<const Value *> resultsOffBy(double error) const {
    SmallVector<const Value *> spoilt, open;
    Values seen;
    for (const GraphOutput &output : graph_.outputs())
      open.push_back(output.value);
    while (!open.empty()) {
      const Value *value = open.pop_back_val();
      if (!value || !seen.insert(value).second)
        continue;
      if (!isFloat(value->element()) && value->producer())
        llvm::append_range(open, value->producer()->inputs());
      else if (errorOf(value) > error)
        spoilt.push_back(value);
    }
    return spoilt;
  }

  /// These values and those before them, `reach` generations in all.
  static Values ancestorsOf(SmallVector<const Value *> generation, int reach) {
    Values found;
    for (; reach > 0 && !generation.empty(); --reach)
      for (const Value *value : std::exchange(generation, {}))
        if (value && !value->constant() && found.insert(value).second && value->producer())
          llvm::append_range(generation, value->producer()->inputs());
    return found;
  }

  double magnification(const Node &node) const {
    double before = kOneRounding;
    for (const Value *operand : node.inputs())
      before = std::max(before, errorOf(operand));
    return errorOf(node.output()) / before;
  }

  const Node *worstMagnifier(const Values &among) const {
    const Node *worst = nullptr;
    for (const Node &node : graph_.nodes())
      if (among.contains(node.output()) && errorOf(node.output()) > 4 * kOneRounding &&
          (!worst || magnification(node) > magnification(*worst)))
        worst = &node;
    return worst;
  }

  const Graph &graph_;
  ArrayRef<Tensors> samples_;
  int threads_;
  const llvm::DenseMap<const Value *, int> depths_;
  std::vector<llvm::DenseMap<const Value *, Tensor>> expected_;
  llvm::DenseMap<const Value *, Distance> errors_;
  Values kept_;
};

} // namespace

void RoundingTrial::addSample(const Graph &graph, ArrayRef<Tensor> inputs) {
  // The trial holds every tensor of each sample, and may compute them many times.
  constexpr int64_t kMostElements = 1 << 23, kMostSamples = 32;
  if (!graph_) {
    graph_ = graph.clone();
    int64_t elements = 1;
    for (const auto &[value, key] : keyedActivations(*graph_))
      elements += value->type().elementCount().most();
    mostSamples_ = size_t(std::clamp<int64_t>(kMostElements / elements, 1, kMostSamples));
  }
  if (samples_.size() < mostSamples_ &&
      std::ranges::equal(graph_->inputs(), inputs, {}, &Value::type, &Tensor::type))
    // Copies, since the caller may fill its buffers anew.
    llvm::transform(inputs, std::back_inserter(samples_.emplace_back()),
                    std::mem_fn(&Tensor::clone));
}

void RoundingTrial::markTensors(CalibrationTable &table, int threads) const {
  attachMeasurements(*graph_, lookUpStatistics(*graph_, table, false));
  const Values kept = Search(*graph_, samples_, threads).run();
  llvm::StringSet<> keys;
  for (const auto &[value, key] : keyedActivations(*graph_))
    if (kept.contains(value))
      keys.insert(key);
  for (TensorStatistics &tensor : table.tensors)
    if (tensor.measured)
      tensor.measured->needsFp32 = keys.contains(tensor.name);
}

} // namespace dlac::quant
