// What the operators of attention share. Heads are [batch, heads, length, size].
#pragma once

#include "frontend/common/Emitter.h"

namespace dlac::importer {

/// From [batch, length, heads * size], and back.
Value *splitHeads(Emitter &e, Value *x, Dim count);
Value *mergeHeads(Emitter &e, Value *heads);

/// Each is [batch or 1, length, pairs].
struct Angles {
  Value *cosine;
  Value *sine;
};

/// Turns the first elements of each head in pairs: neighbours if `interleaved`, else one element of
/// each half.
Value *rotateHeads(Emitter &e, Value *heads, Angles angles, bool interleaved);

/// cap * tanh(scores / cap), if the cap is above 0.
Value *softlyCapped(Emitter &e, Value *scores, double cap);

} // namespace dlac::importer
