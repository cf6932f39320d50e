// Functions of one element.
#include "frontend/caffe/layers/Rules.h"

#include <cmath>

namespace dlac::importer::caffe {
namespace {

template <UnaryFn Fn>
Tops plainFunction(LayerImport &n) {
  return n.unary(Fn, n.bottom());
}

/// scale * x + shift, as Exp, Log and Power start.
Value *scaledAndShifted(LayerImport &n, double factor = 1) {
  Value *scaled = n.scaled(n.bottom(), factor * n.number("scale"));
  return n.number("shift") == 0 ? scaled : n.plus(scaled, factor * n.number("shift"));
}

double logOfBase(const LayerImport &n) {
  const double base = n.number("base");
  if (base != -1 && !(base > 0 && std::isfinite(base)))
    refuse("its base is ", base, ", but must be positive, or -1 for e");
  return base == -1 ? 1 : std::log(base);
}

Tops exponential(LayerImport &n) {
  return n.unary(UnaryFn::Exp, scaledAndShifted(n, logOfBase(n)));
}

Tops logarithm(LayerImport &n) {
  if (logOfBase(n) == 0)
    refuse("there is no logarithm to the base 1");
  return n.scaled(n.unary(UnaryFn::Log, scaledAndShifted(n)), 1 / logOfBase(n));
}

Tops power(LayerImport &n) {
  const double exponent = n.number("power");
  if (exponent == 0 || n.number("scale") == 0)
    return n.filled(n.bottom()->type(), std::pow(n.number("shift"), exponent));
  Value *base = scaledAndShifted(n);
  return exponent == 1 ? base : n.apply(BinaryFn::Pow, base, exponent);
}

Tops relu(LayerImport &n) {
  const double slope = n.number("negative_slope");
  return n.unary(slope == 0 ? UnaryFn::Relu : UnaryFn::LeakyRelu, n.bottom(), slope);
}

Tops relu6(LayerImport &n) {
  if (n.number("negative_slope") != 0)
    refuse("Caffe's forks disagree on a ReLU6 with a negative_slope; write a ReLU and a Clip");
  return n.unary(UnaryFn::Clip, n.bottom(), 0, 6);
}

Tops parametricRelu(LayerImport &n) {
  Value *x = n.bottom();
  expectRank(x, "its bottom", 2, kMaxRank);
  Value *slopes = n.learned(n.flag("channel_shared") ? Dim(1) : x->dim(1), "filler");
  return n.apply(BinaryFn::PRelu, x, n.placeAt(slopes, 1, x->rank()));
}

Tops clip(LayerImport &n) {
  if (!n.has("min") || !n.has("max") || !(n.number("min") <= n.number("max")))
    refuse("it needs a 'min', and a 'max' that is no smaller");
  return n.unary(UnaryFn::Clip, n.bottom(), n.number("min"), n.number("max"));
}

Tops elu(LayerImport &n) {
  return n.unary(UnaryFn::Elu, n.bottom(), n.number("alpha"));
}

Tops swish(LayerImport &n) {
  return n.times(n.bottom(), n.unary(UnaryFn::Sigmoid, n.scaled(n.bottom(), n.number("beta"))));
}

Tops threshold(LayerImport &n) {
  return n.cast(n.less(n.number("threshold"), n.bottom()), ElementType::F32);
}

Tops dropout(LayerImport &n) {
  if (n.trains() && n.number("dropout_ratio") != 0)
    refuse("it has 'phase: TRAIN', and so drops at random; take that field out");
  return n.scaled(n.bottom(), n.flag("scale_train") ? 1 : 1 - n.number("dropout_ratio"));
}

constexpr LayerRule kActivationLayers[] = {
    {"AbsVal", "", "unary", plainFunction<UnaryFn::Abs>},
    {"BNLL", "", "unary", plainFunction<UnaryFn::Softplus>},
    {"Clip", "clip_param", "unary", clip},
    {"Dropout", "dropout_param", "", dropout},
    {"ELU", "elu_param", "unary", elu},
    {"Exp", "exp_param", "unary binary", exponential},
    {"Log", "log_param", "unary binary", logarithm},
    {"Mish", "", "unary", plainFunction<UnaryFn::Mish>},
    {"Power", "power_param", "binary", power},
    {"PReLU", "prelu_param", "binary", parametricRelu},
    {"ReLU", "relu_param", "unary", relu},
    {"ReLU6", "relu_param", "unary", relu6},
    {"Sigmoid", "", "unary", plainFunction<UnaryFn::Sigmoid>},
    {"Swish", "swish_param", "unary binary", swish},
    {"TanH", "", "unary", plainFunction<UnaryFn::Tanh>},
    {"Threshold", "threshold_param", "binary", threshold},
};

} // namespace

ArrayRef<LayerRule> activationLayers() {
  return kActivationLayers;
}

} // namespace dlac::importer::caffe
