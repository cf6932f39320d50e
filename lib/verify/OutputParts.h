// The parts of a joined output. Boxes in pixels would hide any error of the scores beside them, so
// each part is judged alone.
#pragma once

#include "ir/Graph.h"

namespace dlac {

struct OutputPart {
  /// For messages: "part 'scores'".
  std::string name;
  /// Row-major positions in the output.
  std::vector<int64_t> elements;

  /// This part's elements of a tensor of the output's shape, as a vector.
  Tensor of(const Tensor &whole) const;
};

/// Whether they are so few that all may be near 0 by chance.
bool hasFewElements(const Tensor &tensor);
/// Of the distances from `centre`. NaNs and infinities count as 0.
double rootMeanSquare(const Tensor &tensor, double centre = 0);

/// The operands of each Concat or sum of Pads that reaches the output through reshapes, transposes,
/// conversions and constants, and the elements that constant factors of unlike sizes set apart.
/// None if that leaves the output whole.
std::vector<OutputPart> joinedParts(const Value &output, const Tensor &expected);

/// The pieces that splits at rising positions along an axis leave. A negative axis counts from the
/// end. Refuses an axis or a position that the shape lacks.
std::vector<OutputPart> splitParts(ArrayRef<int64_t> sizes, int64_t axis, ArrayRef<int64_t> splits);

} // namespace dlac
