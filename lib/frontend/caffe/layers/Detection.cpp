// SSD's DetectionOutput. Below, an image has `classes` lines of candidates, each sorted by score.
#include "frontend/caffe/layers/PriorBoxes.h"
#include "frontend/caffe/layers/Rules.h"
#include "ir/ops/Selection.h"
#include "ir/ops/Sequential.h"

#include <cmath>

namespace dlac::importer::caffe {
namespace {

constexpr ElementType kReal = ElementType::F32;

/// [images, priors, sets, 4] as two corners, from offsets of that shape and [2, priors, 1, 4].
Value *decodeBoxes(LayerImport &n, Value *offsets, Value *priors) {
  Value *corners = n.slice(priors, 0, 0, 1);
  if (!n.flag("variance_encoded_in_target"))
    offsets = n.times(offsets, n.slice(priors, 0, 1, 1));
  const std::string code = n.word("code_type");
  if (code == "CORNER")
    return n.plus(corners, offsets);
  const SmallVector<Value *> ends = n.split(corners, 3, {2, 2});
  Value *sizes = n.minus(ends[1], ends[0]);
  if (code == "CORNER_SIZE")
    return n.plus(corners, n.times(offsets, n.concat({sizes, sizes}, 3)));
  const SmallVector<Value *> parts = n.split(offsets, 3, {2, 2});
  Value *centres = n.plus(n.times(parts[0], sizes), n.scaled(n.plus(ends[0], ends[1]), 0.5));
  Value *halves = n.times(n.unary(UnaryFn::Exp, parts[1]), n.scaled(sizes, 0.5));
  return n.concat({n.minus(centres, halves), n.plus(centres, halves)}, 3);
}

struct Candidates {
  /// [images, classes, perLine], and the same with four corners.
  Value *scores, *boxes;
};

Candidates bestOfEachClass(LayerImport &n) {
  for (Value *bottom : n.bottoms())
    expectRank(bottom, "a bottom", 2, 4);
  const int64_t classes = n.positive("num_classes"), sets = n.flag("share_location") ? 1 : classes;
  Value *priors = n.mergeAxes(n.pick(n.bottom(2), 0, 0), 1, n.bottom(2)->rank() - 1);
  const Dim images = n.bottom()->dim(0), count = floorDiv(priors->dim(1), 4);
  const auto perPrior = [&](size_t index, Dim numbers, StringRef role) {
    Value *rows = n.mergeAxes(n.bottom(index), 1, n.bottom(index)->rank());
    return n.splitAxis(n.withShape(rows, {images, count * numbers}, role), 1, {count, numbers});
  };
  priors = n.reshape(n.withShape(priors, {2, 4 * count}, "its third bottom"), {2, count, 1, 4});
  Value *boxes =
      decodeBoxes(n, n.splitAxis(perPrior(0, 4 * sets, "its first bottom"), 2, {sets, 4}), priors);
  if (n.flag("clip"))
    boxes = n.unary(UnaryFn::Clip, boxes, 0, 1);

  Value *scores = n.moveAxis(perPrior(1, classes, "its second bottom"), 2, 1);
  // NaN passes no threshold, and would take the place of a score that does.
  scores = n.choose(n.unary(UnaryFn::IsNaN, scores), -INFINITY, scores);
  scores =
      n.choose(n.equal(n.iota(classes, 1, 3), n.integer("background_label_id")), -INFINITY, scores);
  const int64_t most = n.child("nms_param").integer("top_k");
  const Node &best =
      n.addNode(TopKOp{2, most < 0 ? count : minDim(count, std::max<int64_t>(most, 1))}, {scores});
  Value *rows = n.plus(n.times(n.plus(best.output(1), n.times(n.iota(images, 0, 3), count)), sets),
                       n.iota(sets, 1, 3));
  return {best.output(0), n.gather(n.mergeAxes(boxes, 0, 3), rows)};
}

/// [images, classes * perLine]: the scores of those that no better box overlaps, and else -inf.
Value *suppressOverlaps(LayerImport &n, const Candidates &candidates) {
  const Fields settings = n.child("nms_param");
  if (settings.number("eta") != 1)
    refuse("its eta is ", settings.number("eta"),
           ", but dlac has no adaptive threshold; set it to 1");
  Value *scores = n.flatten(candidates.scores);
  const Dim perLine = candidates.scores->dim(2);
  // A box whose corners are swapped overlaps nothing.
  const SmallVector<Value *> ends = n.split(n.mergeAxes(candidates.boxes, 0, 2), 2, {2, 2});
  Value *kept = n.add(NonMaxSuppressionOp{n.newSymbol("unsuppressed", scores->dim(0))},
                      {n.concat({ends[0], n.maximum(ends[0], ends[1])}, 2),
                       n.unsqueeze(n.mergeAxes(candidates.scores, 0, 2), 1),
                       n.sizeScalar(settings.integer("top_k") == 0 ? 0 : perLine),
                       n.scalar(kReal, settings.number("nms_threshold")),
                       n.scalar(kReal, n.number("confidence_threshold"))});
  Value *places = n.plus(n.times(n.pick(kept, 1, 0), perLine), n.pick(kept, 1, 2));
  Value *left = n.add(ScatterOp{}, {n.filled({kReal, {scores->dim(0), 1}}, -INFINITY), places,
                                    n.unsqueeze(n.gather(scores, places), 1)});
  return n.reshape(left, {candidates.scores->dim(0), candidates.scores->dim(1) * perLine});
}

/// The places of each image's keep_top_k best among all candidates, in rising order.
Value *placesOfBest(LayerImport &n, Value *scores) {
  const int64_t most = n.integer("keep_top_k");
  Value *places = n.iota(scores->dim(1), 1, 2);
  if (most >= 0) {
    const Dim count = minDim(scores->dim(1), most);
    places = n.add(TopKOp{1, count, false}, {n.addNode(TopKOp{1, count}, {scores}).output(1)});
  }
  return n.flatten(n.plus(places, n.times(n.iota(scores->dim(0), 0, 2), scores->dim(1))));
}

/// [1, 1, count, 7], in rows of image, class, score and corners, by image, class and falling score.
/// If nothing is found, each image has one row of its index and -1.
Tops detectionOutput(LayerImport &n) {
  if (n.integer("keep_top_k") == 0)
    refuse("its keep_top_k of 0 keeps nothing; give -1 to keep all");
  const Candidates candidates = bestOfEachClass(n);
  const Dim images = candidates.scores->dim(0), classes = candidates.scores->dim(1);
  Value *left = suppressOverlaps(n, candidates), *places = placesOfBest(n, left);
  Value *scores = n.gather(n.flatten(left), places);
  Value *lines = n.over(places, candidates.scores->dim(2));
  Value *found = n.concat({n.stack({n.cast(n.over(lines, classes), kReal),
                                    n.cast(n.apply(BinaryFn::Mod, lines, classes), kReal), scores},
                                   1),
                           n.gather(n.mergeAxes(candidates.boxes, 0, 3), places)},
                          1);
  Value *blanks =
      n.concat({n.cast(n.iota(images, 0, 2), kReal), n.filled({kReal, {images, 6}}, -1)}, 1);
  Value *isEmpty = n.equal(n.reduce(ReduceKind::Max, scores, {0}), -INFINITY);
  Value *isGiven = n.concat({n.less(-INFINITY, scores), n.expand(isEmpty, {images})}, 0);
  Value *rows = n.add(NonZeroOp{n.newSymbol("detections", isGiven->dim(0))}, {isGiven});
  return n.raiseRank(n.gather(n.concat({found, blanks}, 0), rows), 4);
}

constexpr LayerRule kDetectionLayers[] = {
    {"DetectionOutput", "detection_output_param",
     "non_max_suppression top_k non_zero gather scatter unary binary", detectionOutput, 3, 3},
    {"PriorBox", "prior_box_param", "", priorBoxes, 2, 2},
};

} // namespace

ArrayRef<LayerRule> detectionLayers() {
  return kDetectionLayers;
}

} // namespace dlac::importer::caffe
