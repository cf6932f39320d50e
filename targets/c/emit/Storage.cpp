#include "targets/c/emit/Storage.h"

#include "ir/ops/Control.h"
#include "ir/ops/Movement.h"
#include "passes/MemoryPlanner.h"

namespace dlac::c {
namespace {

struct Buffer;

struct Span {
  Buffer *buffer = nullptr;
  Dim offsetBytes;

  /// The same bytes, seen from the outermost buffer that holds them.
  Span outermost() const;
};

struct Buffer {
  Dim bytes;
  LiveBuffer life;
  Address address;
  /// Reads, still to come, of the values in it.
  size_t pendingUses = 0;
  /// Set once it has become a part of another buffer.
  Span holder;
};

Span Span::outermost() const {
  Span span = *this;
  while (span.buffer->holder.buffer)
    span = {span.buffer->holder.buffer, span.buffer->holder.offsetBytes + span.offsetBytes};
  return span;
}

class StoragePlanner {
public:
  StoragePlanner(const NodePlans &plans, Parts parts) : plans_(plans), parts_(parts) {}

  Storage run(const Graph &graph) {
    for (size_t port = 0; port < graph.inputs().size(); ++port)
      assign(*graph.inputs()[port], outsideBuffer({Address::Space::Input, port}));
    visitNodes(graph);
    for (size_t port = 0; port < graph.outputs().size(); ++port)
      if (Buffer *buffer = ownBuffer(*graph.outputs()[port].value))
        buffer->address = {Address::Space::Output, port};
    release(graph);
    return layOut();
  }

private:
  Span outsideBuffer(Address address) {
    return {&buffers_.emplace_back(Buffer{.address = address})};
  }

  Span newBuffer(Dim bytes, int64_t mostBytes) {
    return {&buffers_.emplace_back(Buffer{bytes, {mostBytes, step_, step_}})};
  }

  Span newBuffer(const Value &value) {
    return newBuffer(byteCount(value.type()), value.type().mostBytes());
  }

  void assign(const Value &value, Span span) {
    spans_[&value] = span;
    span.outermost().buffer->pendingUses += value.users().size() + value.isGraphOutput();
  }

  Span spanOf(const Value &value) {
    if (value.constant() && !spans_.count(&value))
      assign(value,
             outsideBuffer({.space = Address::Space::Constant, .constant = value.constant()}));
    return spans_.lookup(&value).outermost();
  }

  /// The arena buffer that the value fills, if the current region made it.
  Buffer *ownBuffer(const Value &value) {
    const auto [buffer, offsetBytes] = spanOf(value);
    const bool isOwn =
        buffer->address.space == Address::Space::Arena && buffer->life.firstStep > regionStart_;
    return isOwn && offsetBytes == 0 && buffer->bytes == byteCount(value.type()) ? buffer : nullptr;
  }

  Buffer &keepAlive(const Value &value) {
    Buffer &buffer = *spanOf(value).buffer;
    buffer.life.lastStep = step_;
    return buffer;
  }

  /// A region's inputs and outputs are read when it ends.
  void release(const Graph &graph) {
    ++step_;
    for (const Value *input : graph.inputs())
      keepAlive(*input);
    for (const GraphOutput &output : graph.outputs())
      keepAlive(*output.value);
  }

  void visitNodes(const Graph &graph) {
    for (const Node &node : graph.nodes()) {
      ++step_;
      for (const Value *result : node.outputs())
        assign(*result, result == node.output() ? firstResultSpan(node) : newBuffer(*result));
      if (node.as<IfOp>() || node.as<LoopOp>())
        visitRegions(node);
      if (const Plan *plan = planOf(node); plan && plan->scratchBytes != 0)
        scratch_.emplace_back(&node, newBuffer(plan->scratchBytes, plan->scratchBytes.most()));
      for (const Value *result : node.outputs())
        keepAlive(*result);
      for (const Value *operand : node.inputs())
        if (operand)
          --keepAlive(*operand).pendingUses;
    }
  }

  /// A loop's counter and condition get buffers, and its carried values live in its results.
  Span regionInputSpan(const Node &node, const Value &input, size_t index) {
    const auto *loop = node.as<LoopOp>();
    if (!loop)
      return spanOf(*node.input(index + 1));
    if (index < 2)
      return newBuffer(input);
    return spanOf(int64_t(index) < 2 + loop->carriedCount ? *node.output(index - 2)
                                                          : *node.input(index));
  }

  void visitRegions(const Node &node) {
    const int64_t outerStart = regionStart_;
    for (const std::unique_ptr<Graph> &region : node.regions()) {
      regionStart_ = step_;
      for (size_t i = 0; i < region->inputs().size(); ++i)
        assign(*region->inputs()[i], regionInputSpan(node, *region->inputs()[i], i));
      visitNodes(*region);
      release(*region);
    }
    regionStart_ = outerStart;
  }

  const Plan *planOf(const Node &node) const {
    const auto found = plans_.find(&node);
    return found == plans_.end() ? nullptr : &found->second;
  }

  Span firstResultSpan(const Node &node) {
    if (node.as<ReshapeOp>())
      return spanOf(*node.input());
    if (parts_ == Parts::InPlace) {
      if (const std::optional<Dim> offsetBytes = contiguousSliceOffsetBytes(node)) {
        const Span whole = spanOf(*node.input());
        return {whole.buffer, whole.offsetBytes + *offsetBytes};
      }
      if (node.as<ConcatOp>())
        return joinInPlace(node);
    }
    if (const Plan *plan = planOf(node)) {
      if (plan->updated)
        return spanOf(*node.input(*plan->updated));
      for (size_t index : plan->overwritable)
        if (canOverwrite(node, *plan, index))
          return spanOf(*node.input(index));
    }
    return newBuffer(*node.output());
  }

  bool canOverwrite(const Node &node, const Plan &plan, size_t index) {
    const Buffer *buffer = node.input(index) ? ownBuffer(*node.input(index)) : nullptr;
    if (!buffer || buffer->bytes != byteCount(node.output()->type()))
      return false;
    const auto readsInStep = [&](size_t i) {
      return node.input(i) && ownBuffer(*node.input(i)) == buffer;
    };
    return buffer->pendingUses == size_t(llvm::count_if(plan.overwritable, readsInStep));
  }

  /// Moves each part that has a buffer to itself into the result, where the part is contiguous.
  Span joinInPlace(const Node &node) {
    const Span whole = newBuffer(*node.output());
    const ArrayRef<Dim> shape = node.output()->shape();
    if (!isStatic(shape) || product(shape.take_front(node.as<ConcatOp>()->axis)) != 1)
      return whole;
    Dim offsetBytes = 0;
    for (const Value *part : node.inputs()) {
      if (Buffer *buffer = ownBuffer(*part); buffer && buffer != whole.buffer) {
        buffer->holder = {whole.buffer, offsetBytes};
        whole.buffer->pendingUses += buffer->pendingUses;
        whole.buffer->life.firstStep =
            std::min(whole.buffer->life.firstStep, buffer->life.firstStep);
      }
      offsetBytes = offsetBytes + byteCount(part->type());
    }
    return whole;
  }

  Storage layOut() {
    std::vector<Buffer *> inArena;
    std::vector<LiveBuffer> lives;
    for (Buffer &buffer : buffers_) {
      if (buffer.address.space == Address::Space::Arena && !buffer.holder.buffer) {
        inArena.push_back(&buffer);
        lives.push_back(buffer.life);
      }
    }
    const MemoryPlan plan = planMemory(lives, kAlignmentBytes);
    for (auto [buffer, offsetBytes] : llvm::zip(inArena, plan.offsetBytes))
      buffer->address.offsetBytes = offsetBytes;
    Storage storage;
    storage.arenaBytes = plan.arenaBytes;
    for (const auto &entry : spans_) {
      const Span span = entry.second.outermost();
      storage.values[entry.first] = span.buffer->address + span.offsetBytes;
    }
    for (const auto &[node, span] : scratch_)
      storage.scratch[node] = span.buffer->address;
    return storage;
  }

  const NodePlans &plans_;
  Parts parts_;
  std::list<Buffer> buffers_;
  llvm::DenseMap<const Value *, Span> spans_;
  std::vector<std::pair<const Node *, Span>> scratch_;
  int64_t step_ = 0;
  int64_t regionStart_ = 0;
};

} // namespace

Storage planStorage(const Graph &graph, const NodePlans &plans, Parts parts) {
  return StoragePlanner(plans, parts).run(graph);
}

std::optional<Dim> contiguousSliceOffsetBytes(const Node &node) {
  const auto *op = node.as<SliceOp>();
  if (!op)
    return std::nullopt;
  const Shape strides = broadcastStrides(node.input()->shape());
  const Shape denseStrides = broadcastStrides(op->sizes);
  Dim first = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (op->sizes[axis] != 1 && (op->steps[axis] != 1 || strides[axis] != denseStrides[axis]))
      return std::nullopt;
    first = first + op->starts[axis] * strides[axis];
  }
  return first * elementBytes(node.input()->element());
}

Dim byteCount(const TensorType &type) {
  return type.elementCount() * elementBytes(type.element);
}

} // namespace dlac::c
