// Layers that divide a blob by a measure of its size.
#include "frontend/caffe/layers/Rules.h"
#include "ir/ops/Window.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::importer::caffe {
namespace {

Value *centred(LayerImport &n, Value *x, const Ints &axes) {
  return n.minus(x, n.reduce(ReduceKind::Mean, x, axes));
}

Value *meanSquare(LayerImport &n, Value *x, const Ints &axes) {
  return n.reduce(ReduceKind::Mean, n.times(x, x), axes);
}

/// (x - mean) / sqrt(variance + eps), where the stored sums must first be multiplied by `factor`.
Value *withStoredMoments(LayerImport &n, const Tensor &means, const Tensor &variances,
                         double factor, double epsilon) {
  std::vector<double> offsets, scales;
  for (const auto [mean, variance] : llvm::zip(means.data<float>(), variances.data<float>())) {
    offsets.push_back(mean * factor);
    scales.push_back(1 / std::sqrt(variance * factor + epsilon));
  }
  const int64_t rank = n.bottom()->rank(), axis = rank > 1;
  return n.times(n.minus(n.bottom(), n.placeAt(n.floatVector(offsets), axis, rank)),
                 n.placeAt(n.floatVector(scales), axis, rank));
}

/// NVCaffe's has a scale and a bias, no factor, and always uses the stored moments.
Value *scaledBatchNorm(LayerImport &n, Dim channels) {
  constexpr double kLeastEpsilon = 1e-5;
  enum { kMean, kVariance, kUnused, kScale, kBias };
  // DIGITS wrote the scale and the bias first.
  const bool isOfDigits = n.storedBlobs().size() == 5 && product(n.storedBlobs()[4].sizes) == 1;
  Tensor blobs[5];
  for (const int role : isOfDigits ? std::array{kScale, kBias, kMean, kVariance, kUnused}
                                   : std::array{kMean, kVariance, kUnused, kScale, kBias})
    blobs[role] = n.takeBlob(role == kUnused ? Dim(1) : channels);
  Value *x = withStoredMoments(n, blobs[kMean], blobs[kVariance], 1,
                               std::max(n.number("eps"), kLeastEpsilon));
  const auto perChannel = [&](int role) {
    return n.placeAt(n.constant(blobs[role]), x->rank() > 1, x->rank());
  };
  return n.plus(n.times(x, perChannel(kScale)), perChannel(kBias));
}

Tops batchNorm(LayerImport &n) {
  Value *x = n.bottom();
  expectRank(x, "its bottom", 1, kMaxRank);
  const Dim channels = x->rank() > 1 ? x->dim(1) : 1;
  const bool asksForScale = n.flag("scale_bias") || n.has("scale_filler") || n.has("bias_filler");
  // Before version 0.16, NVCaffe had them whatever the prototxt said.
  if (asksForScale || n.storedBlobs().size() == 5)
    return scaledBatchNorm(n, channels);
  const bool usesStored = n.has("use_global_stats") ? n.flag("use_global_stats") : !n.trains();
  if (usesStored || !n.storedBlobs().empty()) {
    const Tensor means = n.takeBlob(channels), variances = n.takeBlob(channels);
    const double weight = n.takeBlob(Dim(1)).numberAt(0);
    if (usesStored)
      return withStoredMoments(n, means, variances, weight == 0 ? 0 : 1 / weight, n.number("eps"));
  }
  Ints axes = axesBetween(2, x->rank());
  axes.push_back(0);
  x = centred(n, x, axes);
  return n.over(x, n.unary(UnaryFn::Sqrt, n.plus(meanSquare(n, x, axes), n.number("eps"))));
}

Tops localResponseNorm(LayerImport &n) {
  Value *x = n.image();
  const int64_t size = n.positive("local_size");
  if (size % 2 == 0)
    refuse("its local_size is ", size, ", but must be odd");
  if (n.word("norm_region") == "ACROSS_CHANNELS")
    return n.add(LrnOp{size, n.number("alpha"), n.number("beta"), n.number("k")}, {x});
  // Within a channel, Caffe adds 1 whatever k is.
  Window window = Window::dense({size, size});
  window.padsBegin = window.padsEnd = {size / 2, size / 2};
  Value *mean = n.add(PoolOp{.kind = PoolKind::Average, .window = window, .countIncludePad = true},
                      {n.times(x, x)});
  return n.times(
      x, n.apply(BinaryFn::Pow, n.plus(n.scaled(mean, n.number("alpha")), 1), -n.number("beta")));
}

/// Its epsilon stands outside the root, and its top always has four axes.
Tops meanVarianceNorm(LayerImport &n) {
  Value *x = n.placeAt(n.bottom(), 0, 4);
  const Ints axes = axesBetween(n.flag("across_channels") ? 1 : 2, 4);
  x = centred(n, x, axes);
  if (!n.flag("normalize_variance"))
    return x;
  return n.over(x, n.plus(n.unary(UnaryFn::Sqrt, meanSquare(n, x, axes)), n.number("eps")));
}

/// SSD's L2 norm, with a learned scale.
Tops normalize(LayerImport &n) {
  Value *x = n.bottom();
  expectRank(x, "its bottom", 2, 4);
  Value *squares = n.reduce(ReduceKind::Sum, n.times(x, x),
                            axesBetween(1, n.flag("across_spatial") ? x->rank() : 2));
  Value *unit = n.over(x, n.unary(UnaryFn::Sqrt, n.plus(squares, n.number("eps"))));
  Value *scales = n.learned(n.flag("channel_shared") ? Dim(1) : x->dim(1), "scale_filler");
  return n.times(unit, n.placeAt(scales, 1, x->rank()));
}

Tops softmax(LayerImport &n) {
  return n.add(SoftmaxOp{n.axis()}, {n.bottom()});
}

constexpr LayerRule kNormalizationLayers[] = {
    {"BatchNorm", "batch_norm_param", "binary", batchNorm},
    {"LRN", "lrn_param", "lrn pool binary", localResponseNorm},
    {"MVN", "mvn_param", "reduce unary binary", meanVarianceNorm},
    {"Normalize", "norm_param", "reduce unary binary", normalize},
    {"Softmax", "softmax_param", "softmax", softmax},
    {"SoftmaxWithLoss", "softmax_param", "softmax", softmax},
};

} // namespace

ArrayRef<LayerRule> normalizationLayers() {
  return kNormalizationLayers;
}

} // namespace dlac::importer::caffe
