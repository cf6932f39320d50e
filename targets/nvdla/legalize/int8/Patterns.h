// Groups of nodes that the int8 lowering takes as one, so that a tensor between them is never
// rounded to 8 bits.
#pragma once

#include "quant/Layers.h"
#include "targets/nvdla/ir/Hardware.h"

namespace dlac::nvdla::backend {

/// Why the hardware cannot compute a norm, a Softmax or a quotient in int8, or empty.
std::string integerDivisionViolation(const Hardware &hardware);

/// A LayerNorm's operand is `value`, times a positive constant along the last axis if it has one.
struct StoredOperand {
  const Value *value = nullptr, *units = nullptr;
};

StoredOperand storedOperandOf(const Node &norm);
/// Whether only LayerNorms read it, which read what it is made of instead.
bool isOnlyNormalized(const Value &value);

/// Parameters for the result of a norm without scale and bias, if constant steps lead from it to a
/// model's rounding which leaves it a narrow range.
std::optional<Quantization> quantizationOfNormalized(const Node &norm);

/// The factor, if the node multiplies or divides by one number.
std::optional<double> uniformFactorOf(const Node *node);
Quantization symmetricFor(double magnitude);

/// The operand of the reshapes that give the value, or else itself.
const Value &beforeReshapes(const Value &value);

/// Whether the node is attention's Softmax: its scores are only the data for computed weights.
bool weighsProduct(const Node &node);

/// So far below the top, a whole row of logits has a 400th of its score.
double negligibleLogit(int64_t length);

/// Attention's logits as a product of two tensors, which can run twice, times a positive number,
/// plus constants such as a position bias, plus at most one computed mask.
struct Logits {
  /// From the Softmax's operand back to the product.
  SmallVector<Value *> values;
  double factor = 1;
  /// Each sum with a constant, and what multiplies it later.
  SmallVector<std::pair<Node *, double>> sums;
  struct Mask {
    Node *sum;
    Value *value;
    double later;
  };
  std::optional<Mask> mask;

  /// All constants together, in the product's shape and with 0 as each row's largest.
  Tensor bias() const;
};

std::optional<Logits> logitsOf(const Node &softmax);

/// Gives attention's scores and logits parameters, however coarse, unless `staysFloat` says so of
/// one of its nodes.
void keepAttentionInInt8(Graph &graph, llvm::function_ref<bool(const Node &)> staysFloat);

/// If only slices of unequal size read the layer, lets each fill its range. Leaves dead nodes.
void evenOutSlices(Node &layer);

/// Takes the zero points off the operands of products with computed weights, unless they are the
/// model's own. Each doubles the multiplications.
void centreFactors(Graph &graph);

} // namespace dlac::nvdla::backend
