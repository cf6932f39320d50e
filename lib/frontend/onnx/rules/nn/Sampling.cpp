// Operators that read or write an image at computed places.
#include "ir/ops/Sampling.h"

#include "frontend/common/operators/Indexing.h"
#include "frontend/onnx/rules/Rules.h"
#include "frontend/onnx/rules/nn/Windows.h"
#include "frontend/onnx/sizes/DataSizes.h"

#include <cmath>

namespace dlac::importer {
namespace {

using enum ElementType;

ArrayRef<Dim> spatialSizes(const Value *x) {
  expectRank(x, "an image", 3, kMaxRank);
  return ArrayRef<Dim>(x->shape()).drop_front(2);
}

Shape withBatchAndChannels(Dim batch, Dim channels, ArrayRef<Dim> spatial) {
  Shape shape{batch, channels};
  llvm::append_range(shape, spatial);
  return shape;
}

Results gridSample(NodeImport &n) {
  Value *x = n.input(), *grid = n.input(1);
  expectRank(grid, "the grid", x->rank());
  using enum SampleMode;
  constexpr SampleMode kModes[] = {Linear, Linear, Nearest, Cubic, Cubic};
  const SampleOp op{
      kModes[n.choiceAttr("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"})],
      n.enumAttr<SamplePadding>("padding_mode"), n.flag("align_corners")};
  const ElementType real = isFloat(x->element()) ? x->element() : F32;

  // The grid runs from -1 to 1, with the last axis first.
  Value *sizes = n.cast(n.sizeVector(spatialSizes(x)), real);
  Value *points = n.mergeAxes(n.assumeSize(n.cast(grid, real), 0, x->dim(0)), 1, grid->rank() - 1);
  points = n.plus(n.reverse(points, 2), 1);
  points = op.alignCorners ? n.times(n.over(points, 2), n.minus(sizes, 1))
                           : n.over(n.minus(n.times(points, sizes), 1), 2);
  Value *samples = n.cast(n.add(op, {n.cast(x, real), points}), x->element());
  return n.splitAxis(samples, 2, ArrayRef<Dim>(grid->shape()).drop_front().drop_back());
}

Results affineGrid(NodeImport &n) {
  Value *theta = n.input();
  expectRank(theta, "theta", 3);
  expectLength("the size", n.input(1)->type().elementCount().value(), theta->size(1) + 2);
  const Shape spatial = lengthsInput(n, 1, 1, 2);
  const auto rank = int64_t(spatial.size());
  const bool alignCorners = n.flag("align_corners");
  SmallVector<Value *> columns;
  for (int64_t axis = rank - 1; axis >= 0; --axis) {
    Value *twice = n.cast(n.times(n.iota(spatial[axis], axis, rank), 2), theta->element());
    Value *unit = alignCorners ? n.over(twice, maxDim(spatial[axis] - 1, 1))
                               : n.over(n.plus(twice, 1), spatial[axis]);
    columns.push_back(n.flatten(n.expand(n.minus(unit, 1), spatial)));
  }
  columns.push_back(n.filled({theta->element(), {product(spatial)}}, 1));
  return n.splitAxis(n.matmul(n.stack(columns, 1), n.moveAxis(theta, 2, 1)), 1, spatial);
}

Results roiAlign(NodeImport &n) {
  constexpr StringRef kAttribute = "coordinate_transformation_mode";
  const bool halfPixel = (n.opset() >= 16 || n.hasAttr(kAttribute)) &&
                         n.choiceAttr(kAttribute, {"half_pixel", "output_half_pixel"}) == 0;
  const RoiPoolOp op{RoiMode(n.choiceAttr("mode", {"avg", "max"})), n.intAttr("output_height", 1),
                     n.intAttr("output_width", 1), n.intAttr("sampling_ratio", 0),
                     halfPixel ? -INFINITY : 1};
  Value *boxes = n.scaled(n.input(1), n.floatAttr("spatial_scale", 1));
  expectRank(boxes, "the boxes", 2);
  Value *images = n.assumeSize(n.flatten(n.input(2)), 0, boxes->dim(0));
  return n.add(op, {n.input(), halfPixel ? n.minus(boxes, 0.5) : boxes, images});
}

Results maxRoiPool(NodeImport &n) {
  const Ints size = n.intsAttr("pooled_shape");
  expectLength("pooled_shape", size.size(), 2);
  const SmallVector<Value *> parts = n.split(n.input(1), 1, {1, 4});
  return n.add(RoiPoolOp{RoiMode::PoolMax, size[0], size[1]},
               {n.input(), n.scaled(parts[1], n.floatAttr("spatial_scale", 1)),
                n.cast(n.flatten(parts[0]), I64)});
}

/// Where along one axis of the padded image each tap lies at each of the window's positions, as
/// i64[taps * positions].
Value *tapCoordinates(Emitter &e, const Window &window, ArrayRef<Dim> kernel,
                      ArrayRef<Dim> positions, int64_t axis) {
  const int64_t rank = window.rank();
  Shape shape(kernel.begin(), kernel.end());
  llvm::append_range(shape, positions);
  Value *taps = e.times(e.iota(kernel[axis], axis, 2 * rank), window.dilations[axis]);
  Value *starts = e.times(e.iota(positions[axis], rank + axis, 2 * rank), window.strides[axis]);
  return e.flatten(e.expand(e.plus(taps, starts), shape));
}

/// The image's samples for each channel, tap and position: [N, C, taps, positions].
Value *deformedColumns(NodeImport &n, const Window &window, ArrayRef<Dim> positions) {
  Value *x = n.input();
  const int64_t rank = window.rank(), groups = n.intAttr("offset_group", 1);
  const Dim images = x->dim(0) * groups, taps = product(window.kernel), count = product(positions);
  SmallVector<Value *> regular;
  for (int64_t axis = 0; axis < rank; ++axis)
    regular.push_back(n.minus(tapCoordinates(n, window, toShape(window.kernel), positions, axis),
                              window.padsBegin[axis]));
  Value *offsets = n.moveAxis(n.reshape(n.input(2), {images, taps, rank, count}), 2, 3);
  Value *points = n.plus(n.mergeAxes(offsets, 1, 3), n.cast(n.stack(regular, 1), x->element()));
  Value *grouped =
      n.reshape(x, withBatchAndChannels(images, floorDiv(x->dim(1), groups), spatialSizes(x)));
  Value *samples = n.add(SampleOp{}, {grouped, points});
  if (n.has(4))
    samples = n.times(samples, n.reshape(n.input(4), {images, 1, taps * count}));
  return n.reshape(samples, {x->dim(0), x->dim(1), taps, count});
}

Results deformConv(NodeImport &n) {
  Value *x = n.input(), *weights = n.input(1);
  const ConvOp op{readWindow(n, n.intsAttr("kernel_shape", toInts(spatialSizes(weights)))),
                  n.intAttr("group", 1)};
  const Shape shape = op.infer({{x, weights}})[0].shape;
  const ArrayRef<Dim> positions = ArrayRef<Dim>(shape).drop_front(2);
  const Dim depth = product(ArrayRef<Dim>(weights->shape()).drop_front());
  Value *columns = n.reshape(deformedColumns(n, op.window, positions),
                             {shape[0], op.groups, depth, product(positions)});
  Value *rows = n.reshape(weights, {op.groups, floorDiv(shape[1], op.groups), depth});
  Value *result = n.reshape(n.matmul(rows, columns), shape);
  return n.has(3) ? n.plus(result, n.placeAt(n.input(3), 1, x->rank())) : result;
}

Results col2Im(NodeImport &n) {
  Value *x = n.input();
  expectRank(x, "its input", 3);
  const Shape image = lengthsInput(n, 1, 2);
  Shape kernel = listInput(n, 2);
  for (size_t i = 0; i < kernel.size() && !n.isKnown(2); ++i)
    kernel[i] = readSize(n, entryOf(n, n.input(2), int64_t(i)), x->dim(1), 1);
  const Window window = readWindow(n, Ints(llvm::map_range(kernel, std::mem_fn(&Dim::most))));
  expectLength("the image shape", image.size(), window.rank());
  Shape padded, positions;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    padded.push_back(image[axis] + window.padsBegin[axis] + window.padsEnd[axis]);
    const Dim slack = padded[axis] - (kernel[axis] - 1) * window.dilations[axis] - 1;
    positions.push_back(
        readSize(n, n.sizeScalar(floorDiv(slack, window.strides[axis]) + 1), x->dim(2), 1));
  }
  Value *pixels = n.sizeVector({0});
  for (int64_t axis = 0; axis < window.rank(); ++axis)
    pixels =
        n.plus(n.times(pixels, padded[axis]), tapCoordinates(n, window, kernel, positions, axis));

  const Dim channels = floorDiv(x->dim(1), product(kernel)), planes = x->dim(0) * channels;
  Value *updates = n.moveAxis(n.reshape(x, {planes, pixels->dim(0)}), 0, 1);
  Value *sums = scatterRows(n, n.filled({x->element(), {product(padded), planes}}, 0), 1, pixels,
                            updates, ScatterReduction::Add);
  Value *result =
      n.reshape(n.moveAxis(sums, 0, 1), withBatchAndChannels(x->dim(0), channels, padded));
  for (int64_t axis = 0; axis < window.rank(); ++axis)
    result = n.slice(result, axis + 2, window.padsBegin[axis], image[axis]);
  return result;
}

Results maxUnpool(NodeImport &n) {
  Value *x = n.input();
  const Window window = readWindow(n, n.intsAttr("kernel_shape"));
  expectRank(x, "its input", window.rank() + 2);
  Shape shape = x->shape();
  for (int64_t axis = 0; axis < window.rank(); ++axis)
    shape[axis + 2] = (shape[axis + 2] - 1) * window.strides[axis] + window.extent(axis) -
                      window.padsBegin[axis] - window.padsEnd[axis];
  Shape wanted = n.has(2) ? listInput(n, 2) : shape;
  expectLength("output_shape", wanted.size(), x->rank());
  for (int64_t axis = 0; axis < x->rank() && !n.isKnown(2); ++axis)
    wanted[axis] =
        readLength(n, entryOf(n, n.input(2), axis),
                   {.axis = axis, .allowed = shape[axis].most(), .least = shape[axis].least()});
  // The indices count within output_shape, as MaxPool gave them. ONNX's own files count them within
  // the inferred shape.
  const Shape &indexed = n.scope().session().model.followsOnnxText() ? shape : wanted;
  Value *y = scatterRows(n, n.filled({x->element(), indexed}, 0), x->rank(), n.input(1), x);
  PadOp pads{Shape(x->rank(), 0)};
  for (const auto &[size, given] : llvm::zip(wanted, indexed))
    pads.end.push_back(size - given);
  return indexed == wanted ? y : n.add(pads, {y});
}

constexpr Rule kSamplingRules[] = {
    {"AffineGrid", 20, "matmul transpose", affineGrid},
    {"Col2Im", 18, "scatter transpose slice", col2Im},
    {"DeformConv", 19, "sample matmul binary transpose", deformConv},
    {"GridSample", 16, "sample binary slice", gridSample},
    {"MaxRoiPool", 1, "roi_pool binary slice", maxRoiPool},
    {"MaxUnpool", 9, "scatter", maxUnpool},
    {"RoiAlign", 10, "roi_pool binary", roiAlign},
};

} // namespace

ArrayRef<Rule> samplingRules() {
  return kSamplingRules;
}

} // namespace dlac::importer
