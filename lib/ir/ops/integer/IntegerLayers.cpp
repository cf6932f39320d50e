#include "ir/ops/integer/IntegerLayers.h"

#include "ir/Graph.h"

#include <cmath>

namespace dlac {
namespace {

/// Keeps the products of coordinates and of 10-bit weights within 64 bits.
constexpr int64_t kMostResizedSize = 1 << 20;

void checkSums(const IntegerSums &sums, const Operands &in, Dim channels) {
  in.expectCount(2, 3);
  expectEncoded(in, 0, sums.input);
  in.expectElement(1, ElementType::I8);
  sums.weights.check(ElementType::I8);
  if (sums.sum != ElementType::I32 && sums.sum != ElementType::I64)
    refuse("it sums in i32 or i64, not in ", sums.sum);
  if (in.has(2))
    in.expectType(2, {sums.sum, {channels}});
}

/// The NHWC shape that an NCHW operator gives for the image, and for HWIO weights if it has any.
Shape shapeAfter(const Op &op, const TensorType &image, ArrayRef<Dim> weights = {}) {
  Graph graph;
  const Shape &x = image.shape;
  graph.addInput({}, {ElementType::F32, {x[0], x[3], x[1], x[2]}});
  if (const bool swaps = op.as<ConvTransposeOp>(); !weights.empty())
    graph.addInput({}, {ElementType::F32,
                        {weights[swaps ? 2 : 3], weights[swaps ? 3 : 2], weights[0], weights[1]}});
  const Shape y = op.infer({graph.inputs()})[0].shape;
  return {y[0], y[2], y[3], y[1]};
}

} // namespace

void IntegerSums::fields(FieldVisitor &visit) {
  input.fields(visit, "input_scale", "input_zero_point");
  weights.fields(visit, "weight_scale", "weight_zero_point");
  visit("sum", sum);
}

void IntegerConvOp::fields(FieldVisitor &visit) {
  window.fields(visit);
  visit("groups", groups);
  visit("transposed", transposed);
  sums.fields(visit);
}

Types IntegerConvOp::infer(const Operands &in) const {
  in.expectRank(0, 4);
  in.expectRank(1, 4);
  checkSums(sums, in, in[1].shape[3]);
  if (transposed && groups != 1)
    refuse("a transposed one has one group, not ", groups);
  const Op inFloats = transposed ? Op(ConvTransposeOp{window}) : Op(ConvOp{window, groups});
  return {{sums.sum, shapeAfter(inFloats, in[0], in[1].shape)}};
}

Types IntegerMatMulOp::infer(const Operands &in) const {
  in.expectAxis(0, 1);
  in.expectAxis(1, 1);
  const ArrayRef<Dim> x = in[0].shape, weights = in[1].shape;
  if (x.back() != weights.back() || (weights.size() > 2 && x.drop_back(2) != weights.drop_back(2)))
    refuse("the shapes ", in[0], " and ", in[1], " do not match");
  Shape shape = in[0].shape;
  shape.back() = weights.drop_back().back();
  checkSums(sums, in, shape.back());
  return {{sums.sum, shape}};
}

void IntegerPoolOp::fields(FieldVisitor &visit) {
  visit("fn", kind);
  window.fields(visit);
  encoding.fields(visit, "input_scale", "input_zero_point");
}

Types IntegerPoolOp::infer(const Operands &in) const {
  in.expectCount(1);
  in.expectRank(0, 4);
  expectEncoded(in, 0, encoding);
  const Shape shape = shapeAfter(PoolOp{kind, window}, in[0]);
  if (window.dilations != Ints{1, 1})
    refuse("its window may not be dilated");
  return {{in[0].element, shape}};
}

void IntegerResizeOp::fields(FieldVisitor &visit) {
  visit("height", height);
  visit("width", width);
  visit("coordinates", coordinates);
  encoding.fields(visit, "input_scale", "input_zero_point");
}

Types IntegerResizeOp::infer(const Operands &in) const {
  using enum ResizeCoordinates;
  in.expectCount(1);
  in.expectRank(0, 4);
  expectEncoded(in, 0, encoding);
  if (coordinates != HalfPixel && coordinates != AlignCorners && coordinates != Asymmetric)
    refuse("it has no coordinates ", spelling(coordinates));
  const Shape &x = in[0].shape;
  for (const Dim size : {x[1], x[2], height, width})
    if (size.least() < 1 || size.most() > kMostResizedSize)
      refuse("the size ", size, " is outside 1..", kMostResizedSize);
  return {{in[0].element, {x[0], height, width, x[3]}}};
}

Encoding IntegerSoftmaxOp::output() const {
  return {std::ldexp(1, -elementBits(storage)), lowestInteger(storage)};
}

void IntegerSoftmaxOp::fields(FieldVisitor &visit) {
  input.fields(visit, "input_scale", "input_zero_point");
  visit("beta", beta);
  visit("storage", storage);
}

Types IntegerSoftmaxOp::infer(const Operands &in) const {
  using enum ElementType;
  in.expectCount(2);
  in.expectAxis(0, 0);
  expectEncoded(in, 0, input);
  in.expectType(1, {I32, {256}});
  if (in[0].element == I16 || (storage != I8 && storage != U8 && storage != I16))
    refuse("it takes i8 or u8 to i8, u8 or i16, not ", in[0].element, " to ", storage);
  return {{storage, in[0].shape}};
}

void LookupOp::fields(FieldVisitor &visit) {
  visit("has_function", hasFunction);
  function.fields(visit);
  input.fields(visit, "input_scale", "input_zero_point");
  output.fields(visit, "output_scale", "output_zero_point");
}

Types LookupOp::infer(const Operands &in) const {
  in.expectCount(2);
  expectEncoded(in, 0, input);
  output.check(in[0].element);
  in.expectType(1, {in[0].element, {in[0].element == ElementType::I16 ? 513 : 256}});
  return {in[0]};
}

std::optional<Encoding> resultEncoding(const Op &op) {
  if (const auto *requantize = op.as<RequantizeOp>())
    return requantize->output;
  if (const auto *quantize = op.as<QuantizeAwayOp>())
    return quantize->output;
  if (const auto *pool = op.as<IntegerPoolOp>())
    return pool->encoding;
  if (const auto *resize = op.as<IntegerResizeOp>())
    return resize->encoding;
  if (const auto *softmax = op.as<IntegerSoftmaxOp>())
    return softmax->output();
  if (const auto *lookup = op.as<LookupOp>())
    return lookup->output;
  return std::nullopt;
}

} // namespace dlac
