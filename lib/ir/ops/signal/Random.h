// Random numbers. Each is a function of the run's seed, so that the graph itself holds no state.
#pragma once

#include "ir/Op.h"

namespace dlac {

class Node;

/// What the seed grows by from one run to the next. Small seeds are far apart on that walk.
constexpr uint64_t kSeedStep = 0x9e3779b97f4a7c15;

/// No operands. The seed of this run, as i64[].
struct SeedOp {
  static constexpr char kName[] = "seed";

  void fields(FieldVisitor &) {}
  Types infer(const Operands &in) const;
};

/// Whether it is a SeedOp, or one stands in its regions.
bool readsSeed(const Node &node);

/// Uniform is from 0 up to but not including 1. Normal has mean 0 and deviation 1.
enum class Distribution { Uniform, Normal };
ArrayRef<StringRef> spellings(Distribution);

/// (seed: i64[]) gives numbers that depend only on the seed, the stream and their row-major index.
struct RandomOp {
  static constexpr char kName[] = "random";
  Distribution distribution = Distribution::Uniform;
  ElementType element = ElementType::F32;
  Shape shape;
  int64_t stream = 0;

  void fields(FieldVisitor &visit);
  Types infer(const Operands &in) const;
};

} // namespace dlac
