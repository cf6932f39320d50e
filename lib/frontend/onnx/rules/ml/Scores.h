// What the classifiers and regressors of ai.onnx.ml share.
#pragma once

#include "frontend/onnx/rules/Rules.h"

namespace dlac::importer {

/// The input as [rows, features].
Value *featureRows(NodeImport &n, ElementType element);

/// Refuses numbers that do not fill the shape, calling them `role`.
Value *numberTable(Emitter &e, StringRef role, ArrayRef<double> numbers, const TensorType &type);

/// In the order of ONNX's numbers for them.
enum class PostTransform { None, Softmax, Logistic, SoftmaxZero, Probit };

PostTransform readPostTransform(NodeImport &n);
/// Of scores: [rows, columns].
Value *transformScores(NodeImport &n, PostTransform transform, Value *scores);

/// A binary classifier's two columns from its one, which is the second class's margin or else its
/// probability. Of the transforms only LOGISTIC and PROBIT apply.
Value *binaryScores(NodeImport &n, PostTransform transform, Value *score, bool isMargin);

/// The label of each row's largest score, the first of equal ones.
Value *labelOfLargest(Emitter &e, ArrayRef<int64_t> labels, Value *scores);
/// The second of two labels where a score: [rows, 1] is above the threshold, else the first.
Value *labelOfSide(Emitter &e, ArrayRef<int64_t> labels, Value *score, double threshold = 0);

} // namespace dlac::importer
