// The operators of ai.onnx.ml that prepare features and present results. format/Labels.h has made
// numbers of their strings.
#include "frontend/onnx/rules/ml/Scores.h"
#include "ir/ops/Movement.h"
#include "ir/ops/Selection.h"

#include <cmath>

namespace dlac::importer {
namespace {

using enum ElementType;

/// One number for all features of x, or one for each.
Value *perFeature(Emitter &e, StringRef role, Value *numbers, const Value *x) {
  expectRank(x, "its input", 1, kMaxRank);
  if (numbers->dim(0) != 1)
    expectLength(role, numbers->size(0), x->shape().back().value());
  return e.cast(numbers, x->element());
}

Value *floatsPerFeature(NodeImport &n, StringRef name, const Value *x) {
  return perFeature(n, name, n.floatVector(n.floatsAttr(name)), x);
}

Results scaler(NodeImport &n) {
  Value *x = n.input()->element() == F64 ? n.input() : n.cast(n.input(), F32);
  if (!n.floatsAttr("offset").empty())
    x = n.minus(x, floatsPerFeature(n, "offset", x));
  return n.typed(n.floatsAttr("scale").empty() ? x : n.times(x, floatsPerFeature(n, "scale", x)),
                 F32);
}

/// MAX is the largest number, not the largest magnitude. A row whose norm is 0 stays as it is.
Results normalizer(NodeImport &n) {
  enum Norm { Max, L1, L2 };
  const auto kind = Norm(n.choiceAttr("norm", {"MAX", "L1", "L2"}));
  expectRank(n.input(), "its input", 1, 2);
  Value *x = n.cast(n.input(), F32);
  const Ints axis{x->rank() - 1};
  Value *norm = kind == Max ? n.reduce(ReduceKind::Max, x, axis)
                : kind == L1
                    ? n.reduce(ReduceKind::Sum, n.unary(UnaryFn::Abs, x), axis)
                    : n.unary(UnaryFn::Sqrt, n.reduce(ReduceKind::Sum, n.times(x, x), axis));
  return n.typed(n.over(x, n.choose(n.equal(norm, 0), 1, norm)), F32);
}

Results binarizer(NodeImport &n) {
  Value *x = isFloat(n.input()->element()) ? n.input() : n.cast(n.input(), F64);
  return n.cast(n.less(n.floatAttr("threshold", 0), x), n.input()->element());
}

Results imputer(NodeImport &n) {
  Value *x = n.input();
  const double missingFloat = n.floatAttr("replaced_value_float", 0);
  const int64_t missingInteger = n.intAttr("replaced_value_int64", 0);
  if (isFloat(x->element()))
    return n.choose(std::isnan(missingFloat) ? n.unary(UnaryFn::IsNaN, x)
                                             : n.equal(x, missingFloat),
                    floatsPerFeature(n, "imputed_value_floats", x), x);
  Value *substitutes = n.sizeVector(toShape(n.intsAttr("imputed_value_int64s")));
  return n.choose(n.equal(n.cast(x, I64), n.sizeScalar(missingInteger)),
                  perFeature(n, "imputed_value_int64s", substitutes, x), x);
}

/// Where among the keys each element of x first stands, or their count if it is none of them.
template <class T>
Value *findAmong(Emitter &e, const Tensor &keys, Value *x) {
  const int64_t count = keys.elementCount();
  std::map<T, int64_t> positions;
  int64_t nanPosition = count;
  for (int64_t i = count - 1; i >= 0; --i)
    (std::isnan(keys.numberAt(i)) ? nanPosition : positions[keys.data<T>()[i]]) = i;
  // The search counts from 1. What is below every key meets the first entry, and is not found
  // there.
  Tensor sorted(keys.element(), {int64_t(positions.size()) + 1});
  Shape found{count};
  for (const auto &[key, position] : positions) {
    sorted.mutableData<T>()[found.size()] = key;
    found.push_back(position);
  }
  Value *table = e.constant(std::move(sorted)), *row = e.raiseRank(e.flatten(x), 2);
  Value *rank =
      e.add(SearchOp{}, {e.raiseRank(e.slice(table, 0, 1, int64_t(positions.size())), 2), row});
  Value *result =
      e.choose(e.equal(e.gather(table, rank), row), e.gather(e.sizeVector(found), rank), count);
  if (nanPosition < count)
    result = e.choose(e.unary(UnaryFn::IsNaN, row), nanPosition, result);
  return e.reshape(result, x->shape());
}

Value *findKeys(Emitter &e, const Tensor &keys, Value *x) {
  return isFloat(keys.element()) ? findAmong<double>(e, keys.convertedTo(F64), e.cast(x, F64))
                                 : findAmong<int64_t>(e, keys.convertedTo(I64), e.cast(x, I64));
}

/// LabelEncoder's keys or values, from whichever attribute holds them.
Value *encoderList(NodeImport &n, StringRef stem) {
  if (n.hasAttr(text(stem, "_tensor")))
    return n.flatten(n.tensorAttr(text(stem, "_tensor")).value);
  if (n.hasAttr(text(stem, "_floats")))
    return n.floatVector(n.floatsAttr(text(stem, "_floats")));
  return n.sizeVector(toShape(n.intsAttr(text(stem, "_int64s"))));
}

Results labelEncoder(NodeImport &n) {
  // Exporters write the defaults of all types.
  n.ignoreAttrs({"default_float", "default_int64", "default_string"});
  Value *keys = encoderList(n, "keys"), *values = encoderList(n, "values");
  expectLength("the list of values", values->size(0), keys->size(0));
  if (isFloat(keys->element()) != isFloat(n.input()->element()))
    refuse("its keys are ", keys->type(), ", but its input is ", n.input()->type());
  Value *fallback = n.hasAttr("default_tensor") ? n.tensorAttr("default_tensor").value
                    : isFloat(values->element())
                        ? n.scalar(F32, n.floatAttr("default_float", -0.0F))
                        : n.sizeScalar(n.intAttr("default_int64", -1));
  Value *table = n.concat({values, n.reshape(n.cast(fallback, values->element()), {1})}, 0);
  return n.gather(table, findKeys(n, *keys->constant(), n.input()));
}

/// Floats are truncated first.
Results oneHotEncoder(NodeImport &n) {
  const Ints categories = n.intsAttr("cats_int64s");
  const auto count = int64_t(categories.size());
  Value *position = findKeys(n, Tensor::ofInts({count}, categories), n.cast(n.input(), I64));
  if (!n.flag("zeros", true)) {
    Value *last = n.reduce(ReduceKind::Max, n.flatten(position), {0});
    position = n.checked(position, n.less(last, count),
                         "a category is unknown, and its attribute zeros is 0");
  }
  return n.typed(n.equal(n.unsqueeze(position, position->rank()), n.iota(count)), F32);
}

Results arrayFeatureExtractor(NodeImport &n) {
  expectRank(n.input(), "its input", 1, kMaxRank);
  Value *picked = n.gather(n.input(), n.flatten(n.input(1)), n.input()->rank() - 1);
  return n.raiseRank(picked, std::max<int64_t>(picked->rank(), 2));
}

/// Each input is cut, or filled with zeros, to its stated width.
Results featureVectorizer(NodeImport &n) {
  const Ints widths = n.intsAttr("inputdimensions");
  SmallVector<Value *> parts = n.inputs();
  expectLength("inputdimensions", widths.size(), int64_t(parts.size()));
  for (auto [part, width] : llvm::zip(parts, widths)) {
    Value *rows = part->rank() < 2 ? n.raiseRank(part, 2) : n.mergeAxes(part, 1, part->rank());
    const Dim kept = minDim(rows->dim(1), width);
    part = n.cast(n.slice(rows, 1, 0, kept), F32);
    if (kept != width)
      part = n.add(PadOp{{0, 0}, {0, width - kept}}, {part});
  }
  return n.typed(n.join(parts, 1), F32);
}

/// Each map is a row, with a column for each label.
Results zipMap(NodeImport &n) {
  Value *rows = featureRows(n, F32);
  expectLength("the list of class labels", n.intsAttr("classlabels_int64s").size(), rows->size(1));
  return rows;
}

constexpr Rule kFeatureRules[] = {
    {"ai.onnx.ml.ArrayFeatureExtractor", 1, "gather", arrayFeatureExtractor, kNewestMlOpset},
    {"ai.onnx.ml.Binarizer", 1, "binary", binarizer, kNewestMlOpset},
    {"ai.onnx.ml.CategoryMapper", 1, "search gather select", labelEncoder, kNewestMlOpset},
    {"ai.onnx.ml.FeatureVectorizer", 1, "concat slice pad", featureVectorizer, kNewestMlOpset},
    {"ai.onnx.ml.Imputer", 1, "unary binary select", imputer, kNewestMlOpset},
    {"ai.onnx.ml.LabelEncoder", 1, "search gather select", labelEncoder, kNewestMlOpset},
    {"ai.onnx.ml.Normalizer", 1, "reduce unary binary select", normalizer, kNewestMlOpset},
    {"ai.onnx.ml.OneHotEncoder", 1, "search gather select binary", oneHotEncoder, kNewestMlOpset},
    {"ai.onnx.ml.Scaler", 1, "binary", scaler, kNewestMlOpset},
    {"ai.onnx.ml.ZipMap", 1, "", zipMap, kNewestMlOpset},
};

} // namespace

ArrayRef<Rule> featureRules() {
  return kFeatureRules;
}

} // namespace dlac::importer
