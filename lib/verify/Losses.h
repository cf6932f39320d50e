// Finds the layer that cost an output the most accuracy, and tells the cause from its numbers.
#pragma once

#include "ir/Graph.h"

#include <llvm/ADT/DenseMap.h>

namespace dlac {

struct Loss {
  std::string layerName;
  /// The relative L2 error that it adds, by its own arithmetic or by magnifying its operands'.
  double error = 0;
  bool isOutsideOwnBound = false;
  /// A clause, for messages.
  std::string cause;

  std::string describe() const {
    return text("The layer that lost most is ", layerName, ": ", cause);
  }
};

class Losses {
public:
  struct LayerLoss {
    std::string name;
    bool isInt8 = false;
    /// On its actual inputs, and from the model's inputs on.
    double ownError = 0, totalError = 0;
    bool isOutsideOwnBound = false;
    /// If most of its own error is in elements that were clipped: one, and what became of it.
    std::optional<std::pair<double, double>> saturation;
  };

  /// `got` and `expected` have equally many elements.
  static std::optional<std::pair<double, double>> findSaturation(const Tensor &got,
                                                                 const Tensor &expected);

  /// `computesInF32` says that no layer can overflow where the float model does not.
  Losses(const Graph &reference, bool computesInF32)
      : reference_(reference), computesInF32_(computesInF32) {}

  /// What the float model gives for the value.
  void observe(const Value &value, const Tensor &tensor);
  /// The program shows this value.
  LayerLoss &layerOf(const Value &value) { return layers_[&value]; }

  /// Among the layers whose error reaches the output. Those outside their own bounds come first.
  Loss greatest(const Value &output, double outputError) const;

private:
  /// Of the finite elements.
  struct Magnitudes {
    double largest = 0, typical = 0;
    /// The share of the elements that are not 0, but too small for all of fp16's digits.
    double tinyShare = 0;
    bool isFinite = true;
  };

  /// The layer's result, what it computes on the way, and its operands, in this order.
  std::vector<const Value *> valuesWithin(const Value &result) const;
  std::string rangeFault(ArrayRef<const Value *> values, const LayerLoss &layer) const;
  std::string causeOf(const Value &result, const LayerLoss &layer, bool standsOut) const;

  const Graph &reference_;
  bool computesInF32_;
  /// Of each value that depends on an input.
  llvm::DenseMap<const Value *, Magnitudes> magnitudes_;
  llvm::DenseMap<const Value *, LayerLoss> layers_;
};

} // namespace dlac
