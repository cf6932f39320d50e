// Non-maximum suppression. The results have room for the most boxes, and zeros behind those found.
#include "frontend/tflite/format/CustomOptions.h"
#include "frontend/tflite/integer/Weights.h"
#include "frontend/tflite/rules/Rules.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Selection.h"

#include <cmath>

namespace dlac::importer::tflite {
namespace {

using enum ElementType;

/// Of boxes [n, 4] and scores [classes, n], gives rows of an image, a class and a box. A box stays
/// if its score is above the threshold.
Value *suppress(OperatorImport &n, Value *boxes, Value *scores, int64_t limit, Value *overlap,
                Value *threshold) {
  const int64_t most = (scores->dim(0) * minDim(scores->dim(1), limit)).most();
  return n.add(
      NonMaxSuppressionOp{n.scope().session().newSymbol("boxes", most)},
      {n.unsqueeze(boxes, 0), n.unsqueeze(scores, 0), n.sizeScalar(limit), overlap, threshold});
}

Value *withRows(Emitter &e, Value *x, Dim rows) {
  PadOp op{Shape(x->rank(), 0), Shape(x->rank(), 0)};
  op.end[0] = rows - x->dim(0);
  return e.add(op, {x});
}

/// LiteRT's fifth version also gives the scores.
template <bool givesScores>
Results nonMaxSuppression(OperatorImport &n) {
  if (givesScores && n.scope().resolver().contents(n.reshape(n.input(5), {})).numberAt(0) != 0)
    refuse("soft suppression is not supported; convert the model with soft_nms_sigma = 0");
  expectRank(n.input(1), "its scores", 1);
  const int64_t limit = n.size(2).value();
  if (limit < 1)
    refuse("it may keep only ", limit, " boxes");
  Value *kept = n.pick(suppress(n, n.input(), n.unsqueeze(n.input(1), 0), limit,
                                n.reshape(n.input(3), {}), n.reshape(n.input(4), {})),
                       1, 2);
  Values results{withRows(n, n.cast(kept, I32), limit), n.cast(n.sizeScalar(kept->dim(0)), I32)};
  if (givesScores)
    results.insert(results.begin() + 1, withRows(n, n.gather(n.input(1), kept), limit));
  return results;
}

class DetectionPostProcess {
public:
  explicit DetectionPostProcess(OperatorImport &n)
      : n_(n), attributes_(customAttributes(n.op().customOptions)) {}

  Values run() {
    expectRank(n_.input(0), "its boxes", 3);
    expectRank(n_.input(1), "its scores", 3);
    expectRank(n_.input(2), "its anchors", 2);
    const int64_t classes = count("num_classes");
    Value *scores = n_.squeeze(dequantized(n_, n_.operand(1)), 0);
    // The background, if there is one, comes first.
    scores = n_.slice(scores, 1, scores->dim(1) - classes, classes);
    Values results = number("use_regular_nms", 0) != 0 ? suppressEachClass(decodeBoxes(), scores)
                                                       : suppressBestClass(decodeBoxes(), scores);
    for (Value *&result : results)
      result = n_.unsqueeze(n_.cast(result, F32), 0);
    return results;
  }

private:
  double number(const std::string &name, std::optional<double> fallback = {}) const {
    const auto found = attributes_.find(name);
    if (found != attributes_.end() && std::holds_alternative<int64_t>(found->second))
      return double(std::get<int64_t>(found->second));
    if (found != attributes_.end() && std::holds_alternative<double>(found->second))
      return float(std::get<double>(found->second));
    if (!fallback)
      refuse("its option ", quoted(name), " is missing or damaged");
    return *fallback;
  }

  int64_t count(const std::string &name, std::optional<double> fallback = {}) const {
    const double given = number(name, fallback);
    if (!(given >= 1 && given <= INT32_MAX))
      refuse("its option ", quoted(name), " is ", given, ", but must be positive");
    return int64_t(given);
  }

  /// From offsets to anchors' centres and sizes, to two corners.
  Value *decodeBoxes() {
    Value *offsets = n_.cast(n_.squeeze(dequantized(n_, n_.operand(0)), 0), F64);
    Value *anchors = n_.cast(dequantized(n_, n_.operand(2)), F64),
          *sizes = n_.slice(anchors, 1, 2, 2);
    const auto scaled = [&](int64_t first, const char *rows, const char *columns) {
      return n_.over(n_.slice(offsets, 1, first, 2),
                     n_.cast(n_.floatVector({number(rows), number(columns)}), F64));
    };
    Value *centres = n_.cast(
        n_.plus(n_.times(scaled(0, "y_scale", "x_scale"), sizes), n_.slice(anchors, 1, 0, 2)), F32);
    Value *halves = n_.cast(
        n_.times(n_.times(n_.unary(UnaryFn::Exp, scaled(2, "h_scale", "w_scale")), 0.5), sizes),
        F32);
    return n_.concat({n_.minus(centres, halves), n_.plus(centres, halves)}, 1);
  }

  Value *keep(Value *boxes, Value *scores, int64_t limit) {
    // Here a score that equals the threshold stays.
    const float threshold = std::nextafter(float(number("nms_score_threshold")), -INFINITY);
    return suppress(n_, boxes, n_.transpose(scores, {1, 0}), limit,
                    n_.scalar(F32, number("nms_iou_threshold")), n_.scalar(F32, threshold));
  }

  /// Each box competes with its best score, and is reported with its best few classes.
  Values suppressBestClass(Value *boxes, Value *scores) {
    const int64_t limit = count("max_detections"), room = count("max_classes_per_detection");
    const int64_t reported = std::min(room, scores->size(1));
    Value *kept = n_.pick(keep(boxes, n_.reduce(ReduceKind::Max, scores, {1}), limit), 1, 2);
    const Node &best = n_.addNode(TopKOp{1, reported}, {n_.gather(scores, kept)});
    Values results{n_.repeatEach(n_.unsqueeze(n_.gather(boxes, kept), 1), 1, reported),
                   best.output(1), best.output(0)};
    for (Value *&result : results)
      result = n_.mergeAxes(
          withRows(n_, n_.moveAxis(withRows(n_, n_.moveAxis(result, 1, 0), room), 0, 1), limit), 0,
          2);
    results.push_back(n_.sizeScalar(kept->dim(0)));
    return results;
  }

  /// The best of what each class keeps.
  Values suppressEachClass(Value *boxes, Value *scores) {
    const int64_t limit = count("max_detections");
    Value *kept = keep(boxes, scores, std::min(limit, count("detections_per_class", 100)));
    Value *classes = n_.pick(kept, 1, 1), *indices = n_.pick(kept, 1, 2);
    Value *keptScores =
        n_.gather(n_.flatten(scores), n_.plus(n_.times(indices, scores->dim(1)), classes));
    const Dim found = minDim(kept->dim(0), limit);
    const Node &best = n_.addNode(TopKOp{0, found}, {keptScores});
    return {withRows(n_, n_.gather(boxes, n_.gather(indices, best.output(1))), limit),
            withRows(n_, n_.gather(classes, best.output(1)), limit),
            withRows(n_, best.output(0), limit), n_.sizeScalar(found)};
  }

  OperatorImport &n_;
  std::map<std::string, ForeignNode::Attribute> attributes_;
};

Results detectionPostProcess(OperatorImport &n) {
  return DetectionPostProcess(n).run();
}

constexpr Rule kDetectionRules[] = {
    {"NON_MAX_SUPPRESSION_V4", "non_max_suppression pad", nonMaxSuppression<false>},
    {"NON_MAX_SUPPRESSION_V5", "non_max_suppression gather pad", nonMaxSuppression<true>},
    {"TFLite_Detection_PostProcess", "non_max_suppression top_k gather pad binary unary",
     detectionPostProcess},
};

} // namespace

ArrayRef<Rule> detectionRules() {
  return kDetectionRules;
}

} // namespace dlac::importer::tflite
