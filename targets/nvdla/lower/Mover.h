// Brings tensors into the layouts that layers need, adding layers only where a view will not do.
// Channels move through convolutions that select them, and pixels through strided copies.
#pragma once

#include "targets/nvdla/ir/Network.h"

namespace dlac::nvdla::backend {

/// A tensor while it is being lowered.
struct Operand {
  View view;
  Ints shape;

  int64_t rank() const { return int64_t(shape.size()); }
  bool isConstant() const;
  Operand reshaped(Ints to) const { return {view, std::move(to)}; }
  /// A layout that it has already, or else the one that is closest.
  Layout ownLayout() const;
};

/// A tensor in a layout. Its lanes are distinct, and count from the box's first.
struct Placed {
  Box box;
  Lanes lanes;
};

/// The tensor that fills a whole feature in this layout.
Operand operandOf(const Placed &whole, const Layout &layout, Ints shape);

/// The elements of a constant, in row-major order.
std::vector<float> valuesOf(const View &constant);

class Mover {
public:
  explicit Mover(Network &network) : network_(network) {}

  Network &network() const { return network_; }
  /// Appends the layer under the current name.
  void add(Layer layer);
  void addCopy(Box from, Box to) { add({.input = from, .output = to}); }
  /// Starts the layers of a node or a port.
  void setLayerName(std::string name);

  Operand constant(const Tensor &contents);
  Operand filled(Ints shape, double value);
  Operand mapConstant(const Operand &x, float (*function)(float));

  /// With the channels in any lanes.
  Placed place(const View &view, const Layout &layout);
  /// With few idle lanes.
  Placed placeCompactly(const View &view, const Layout &layout);
  Placed placeInLanes(const View &view, const Layout &layout, const Lanes &lanes);
  /// The box as a feature of its own, copied unless it is one.
  Box whole(const Box &box);
  /// The same tensor, with a view that has the layout's order.
  Operand settle(const Operand &x, const Layout &layout);

  Operand transpose(const Operand &x, ArrayRef<int64_t> permutation);
  Operand expand(const Operand &x, Ints shape);
  Operand slice(const Operand &x, int64_t axis, Run run);
  Operand gather(const Operand &x, int64_t axis, ArrayRef<int64_t> indices);
  Operand concat(ArrayRef<Operand> parts, int64_t axis);
  Operand pad(const Operand &x, int64_t axis, int64_t before, int64_t after, double value);

private:
  struct Matching;

  /// Refuses the current node if so many more layers put it over its budget.
  void requireRoomFor(size_t layers) const;
  Placed select(const Placed &from, const Lanes &to);
  Placed compacted(const Placed &placed);
  Placed rearrange(const Placed &source, const Matching &matching, const Layout &layout);
  std::optional<View> withPixelsInLanes(const View &view, Matching matching);
  Placed placeConstant(const View &view, const Layout &layout, const Lanes &lanes);
  /// One element in each atom, in row-major order: the view that every shape lines up with.
  View flattened(const View &view);
  Operand gatherByPhase(const Operand &x, int64_t axis, ArrayRef<int64_t> indices, int64_t period);
  Operand concatChannels(ArrayRef<Operand> parts, int64_t axis, Ints shape);

  Network &network_;
  size_t firstLayerOfNode_ = 0;
  int64_t constantBytes_ = 0;
};

} // namespace dlac::nvdla::backend
