// What the users of each value demand of it, found backwards from the outputs. A rewrite that
// rounds otherwise than the model does asks here first.
#pragma once

#include "ir/Graph.h"

#include <llvm/ADT/DenseMap.h>

namespace dlac {

/// With none of these, an error that is small beside the tensor as a whole stays small.
struct Demand {
  /// The last bit counts: Floor, a cast to an integer, a comparison, the sine of a large angle.
  bool exact = false;
  /// Each element must be accurate beside itself, so that 0 stays 0 and no sign changes: Sqrt, Log,
  /// a divisor.
  bool sign = false;
  /// Equal operands must give equal elements wherever they lie, and a NaN must reach no other
  /// element: a search for the largest pixel, IsNaN.
  bool locality = false;
  /// Its leading digits may cancel, as when a mean is taken off.
  bool precision = false;
  /// Errors count beside 1 however large the elements are: Tanh, Exp, Softmax, a Clip.
  bool absolute = false;

  /// Whether an element may not take on rounding errors from its neighbours, as Winograd's does.
  bool forbidsSharedErrors() const { return exact || sign || locality; }
  /// Whether an ordinary rounding error can be magnified without bound.
  bool magnifiesErrors() const { return exact || sign || precision; }

  Demand &operator|=(const Demand &other);
  bool operator==(const Demand &) const = default;
};

/// Demands pass back through other nodes and through regions, up to a layer with trained weights.
/// That layer's own rounding is as large as its operand's, so only `locality` passes it.
class Demands {
public:
  explicit Demands(const Graph &graph);

  /// For a value that the graph, or one of its regions, had when it was analysed.
  Demand of(const Value *value) const { return demands_.lookup(value); }

private:
  void visit(const Graph &graph);
  void visitIf(const Node &node);
  void visitLoop(const Node &node);
  /// Says whether that raised the value's demand.
  bool add(const Value *value, Demand demand);

  llvm::DenseMap<const Value *, Demand> demands_;
};

} // namespace dlac
