// Operators that cut blocks out of a tensor, or put a border around one.
#include "frontend/tflite/rules/Rules.h"
#include "ir/ops/Movement.h"

#include <numeric>

namespace dlac::importer::tflite {
namespace {

/// One entry of a list of places that only the run knows, as i64.
Value *givenPlace(OperatorImport &n, size_t operand, int64_t entry) {
  return n.cast(n.pick(n.flatten(n.input(operand)), 0, entry), ElementType::I64);
}

Results slice(OperatorImport &n) {
  Value *x = n.input();
  const Shape sizes = n.sizes(2);
  expectLength("its list of sizes", sizes.size(), x->rank());
  const bool isFixed = n.knowsSizes(1) || llvm::is_contained(sizes, Dim(-1));
  const Shape starts = isFixed ? n.sizes(1) : Shape(sizes.size());
  expectLength("its list of starts", starts.size(), x->rank());
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (isFixed)
      x = n.slice(x, axis, starts[axis],
                  sizes[axis] == -1 ? x->dim(axis) - starts[axis] : sizes[axis]);
    else if (sizes[axis] != x->dim(axis))
      x = n.gather(x, n.plus(n.iota(sizes[axis]), givenPlace(n, 1, axis)), axis);
  }
  return x;
}

/// As Python takes an end of a slice: a negative one counts from the back, and all are clamped.
Dim clampedIndex(Dim index, Dim size, int64_t step) {
  const Dim isNegative = minDim(maxDim(0 - index, 0), 1);
  return minDim(maxDim(index + isNegative * size, step > 0 ? 0 : -1), step > 0 ? size : size - 1);
}

Value *sliceAxis(OperatorImport &n, Value *x, int64_t axis, int64_t entry, int64_t step) {
  const auto &o = n.options<schema::StridedSlice>();
  const Dim size = x->dim(axis), back = step > 0 ? size : -1;
  const bool hasBegin = !(o.begin_mask() >> entry & 1), hasEnd = !(o.end_mask() >> entry & 1);
  const auto given = [&](size_t operand) {
    return n.scope().resolver().sizes(givenPlace(n, operand, entry))[0];
  };
  if (o.shrink_mask() >> entry & 1) {
    if (hasBegin && !n.knowsSizes(1))
      return n.gather(x, givenPlace(n, 1, entry), axis);
    return n.pick(x, axis, hasBegin ? clampedIndex(given(1), size, 1) : 0);
  }
  const Dim start = hasBegin ? clampedIndex(given(1), size, step) : step > 0 ? 0 : size - 1;
  const Dim end = !hasEnd                ? back
                  : o.ends_are_offsets() ? minDim(maxDim(start + given(2), -1), size)
                                         : clampedIndex(given(2), size, step);
  SliceOp op{Shape(x->rank(), 0), x->shape(), Ints(x->rank(), 1)};
  op.sizes[axis] = maxDim(ceilDiv((end - start) * (step > 0 ? 1 : -1), Dim(std::abs(step))), 0);
  op.starts[axis] = op.sizes[axis] == 0 ? 0 : start;
  op.steps[axis] = op.sizes[axis].most() > 1 ? step : 1;
  return op.sizes == x->shape() && op.steps[axis] == 1 ? x : n.add(op, {x});
}

Results stridedSlice(OperatorImport &n) {
  const auto &o = n.options<schema::StridedSlice>();
  const Ints steps = n.integers(3);
  const auto count = int64_t(steps.size());
  if (count > 2 * kMaxRank ||
      llvm::any_of(steps, [](int64_t step) { return step == 0 || step == INT64_MIN; }))
    refuse("its strides are [", joined(steps, ","), "], but must be few and not 0");
  Value *x = n.input();
  for (int64_t entry = 0, axis = 0; entry < count; ++entry) {
    if (o.ellipsis_mask() >> entry & 1) {
      int64_t later = 0;
      for (int64_t other = entry + 1; other < count; ++other)
        later += !(o.new_axis_mask() >> other & 1);
      axis = std::max(axis, x->rank() - later);
    } else if (o.new_axis_mask() >> entry & 1) {
      x = n.unsqueeze(x, axis++);
    } else {
      x = sliceAxis(n, x, normalizeAxis(axis, x->rank()), entry, steps[entry]);
      axis += !(o.shrink_mask() >> entry & 1);
    }
  }
  return x;
}

Results splitInto(OperatorImport &n, Value *x, int64_t axis, ArrayRef<Dim> sizes) {
  return Values(n.split(x, axis, sizes));
}

Results split(OperatorImport &n) {
  Value *x = n.input(1);
  const int64_t axis = normalizeAxis(n.size(0).value(), x->rank());
  const int64_t count = std::max<int64_t>(int64_t(n.op().outputs.size()), 1);
  return splitInto(n, x, axis, Shape(count, floorDiv(x->dim(axis), count)));
}

Results splitBySizes(OperatorImport &n) {
  const int64_t axis = normalizeAxis(n.size(2).value(), n.input()->rank());
  Shape sizes = n.sizes(1);
  if (Dim *open = llvm::find(sizes, Dim(-1)); open != sizes.end())
    *open = n.input()->dim(axis) - std::accumulate(sizes.begin(), sizes.end(), Dim(1));
  return splitInto(n, n.input(), axis, sizes);
}

Results unpack(OperatorImport &n) {
  const int64_t axis = normalizeAxis(n.options<schema::Unpack>().axis(), n.input()->rank());
  Results parts = splitInto(n, n.input(), axis, Shape(n.op().outputs.size(), 1));
  for (Value *&part : parts.values)
    part = n.squeeze(part, axis);
  return parts;
}

/// From pairs of sizes, for the axes from `first` on.
PadOp padsOf(const Shape &pairs, int64_t rank, int64_t first, int64_t count) {
  expectLength("its list of pads or crops", pairs.size(), 2 * count);
  PadOp op{Shape(rank, 0), Shape(rank, 0)};
  for (int64_t i = 0; i < count; ++i) {
    op.begin[first + i] = pairs[2 * i];
    op.end[first + i] = pairs[2 * i + 1];
  }
  return op;
}

/// Null for the number 0, which targets can often pad with at no cost.
Value *storedZero(OperatorImport &n) {
  const int64_t zero = n.isQuantized() ? n.resultEncoding().zeroPoint : 0;
  return zero == 0 ? nullptr : n.scalar(n.input()->element(), double(zero));
}

Results pad(OperatorImport &n) {
  const int64_t rank = n.input()->rank();
  return n.add(padsOf(n.sizes(1), rank, 0, rank),
               {n.input(), n.has(2) ? n.reshape(n.input(2), {}) : storedZero(n)});
}

Results mirrorPad(OperatorImport &n) {
  Value *x = n.input();
  PadOp op = padsOf(n.sizes(1), x->rank(), 0, x->rank());
  op.mode = PadMode::Reflect;
  if (!n.options<schema::MirrorPad>().repeats_edge())
    return n.add(op, {x});
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    Values parts{x};
    if (op.begin[axis] != 0)
      parts.insert(parts.begin(), n.reverse(n.slice(x, axis, 0, op.begin[axis]), axis));
    if (op.end[axis] != 0)
      parts.push_back(n.reverse(n.slice(x, axis, x->dim(axis) - op.end[axis], op.end[axis]), axis));
    x = n.concat(parts, axis);
  }
  return x;
}

Ints blockSizes(OperatorImport &n) {
  Ints blocks = n.integers(1);
  expectRank(n.input(), "its input", int64_t(blocks.size()) + 1, kMaxRank);
  if (llvm::any_of(blocks, [](int64_t block) { return block < 1; }))
    refuse("its blocks are [", joined(blocks, ","), "], but must be positive");
  return blocks;
}

/// Each axis gives its position within a block to the batch, the last axis first.
Results spaceToBatch(OperatorImport &n) {
  const Ints blocks = blockSizes(n);
  const auto count = int64_t(blocks.size());
  Value *x = n.add(padsOf(n.sizes(2), n.input()->rank(), 1, count), {n.input(), storedZero(n)});
  for (int64_t axis = count; axis > 0; --axis) {
    x = n.splitAxis(x, axis, {floorDiv(x->dim(axis), blocks[axis - 1]), blocks[axis - 1]});
    x = n.mergeAxes(n.moveAxis(x, axis + 1, 0), 0, 2);
  }
  return x;
}

Results batchToSpace(OperatorImport &n) {
  const Ints blocks = blockSizes(n);
  Value *x = n.input();
  const PadOp crops = padsOf(n.sizes(2), x->rank(), 1, int64_t(blocks.size()));
  for (int64_t axis = 1; axis <= int64_t(blocks.size()); ++axis) {
    x = n.splitAxis(x, 0, {blocks[axis - 1], floorDiv(x->dim(0), blocks[axis - 1])});
    x = n.mergeAxes(n.moveAxis(x, 0, axis + 1), axis, axis + 2);
    x = n.slice(x, axis, crops.begin[axis], x->dim(axis) - crops.begin[axis] - crops.end[axis]);
  }
  return x;
}

constexpr Rule kSliceRules[] = {
    {"BATCH_TO_SPACE_ND", "transpose slice", batchToSpace, RuleKind::Moves},
    {"MIRROR_PAD", "pad slice concat", mirrorPad, RuleKind::Moves},
    {"PAD", "pad", pad, RuleKind::Moves},
    {"PADV2", "pad", pad, RuleKind::Moves},
    {"SLICE", "slice gather", slice, RuleKind::Moves},
    {"SPACE_TO_BATCH_ND", "pad transpose", spaceToBatch, RuleKind::Moves},
    {"SPLIT", "slice", split, RuleKind::Moves},
    {"SPLIT_V", "slice", splitBySizes, RuleKind::Moves},
    {"STRIDED_SLICE", "slice gather", stridedSlice, RuleKind::Moves},
    {"UNPACK", "slice", unpack, RuleKind::Moves},
};

} // namespace

ArrayRef<Rule> sliceRules() {
  return kSliceRules;
}

} // namespace dlac::importer::tflite
