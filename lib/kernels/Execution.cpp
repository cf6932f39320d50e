#include "kernels/Execution.h"

#include "support/system/Process.h"

#include <atomic>
#include <cstring>
#include <thread>

namespace dlac {
namespace {

static_assert(sizeof(ptrdiff_t) == sizeof(int64_t), "kernels read our integers as ptrdiff_t");

/// Less work than this does not repay starting a thread.
constexpr double kFlopsPerThread = 2e6;
/// Threads take their tasks in this many turns each, so that a slow one holds up little.
constexpr int64_t kTurnsPerThread = 16;
constexpr int64_t kBlockElements = 2048;

using Kind = Argument::Kind;

void *bytesAt(const Tensor &tensor, int64_t offsetBytes = 0) {
  return const_cast<uint8_t *>(tensor.bytes().data()) + offsetBytes;
}

struct Memory {
  Tensors operands, results;
  Tensor scratch;
};

/// `integers` keeps what a pointer to integers points to.
HostArgument resolveArgument(const Argument &argument, const Memory &memory,
                             const SizeBindings &sizes, Ints &integers) {
  switch (argument.kind) {
  case Kind::Operand:
    if (argument.index >= memory.operands.size() || !memory.operands[argument.index])
      return {nullptr};
    return {bytesAt(memory.operands[argument.index], sizes.resolve(argument.integer))};
  case Kind::Result:
    return {bytesAt(memory.results[argument.index], sizes.resolve(argument.integer))};
  case Kind::Scratch:
    return {bytesAt(memory.scratch, sizes.resolve(argument.integer))};
  case Kind::Integer:
  case Kind::Task:
    return {.integer = sizes.resolve(argument.integer)};
  case Kind::Real:
    return {.real = argument.real};
  case Kind::Integers:
    for (Dim value : argument.integers)
      integers.push_back(sizes.resolve(value));
    return {integers.empty() ? nullptr : integers.data()};
  case Kind::FoundSize:
    return {&integers.emplace_back()};
  case Kind::Function:
    return {nullptr};
  }
  llvm_unreachable("every kind has a case");
}

bool runTasks(const KernelCall &call, ArrayRef<HostArgument> values, int64_t tasks, int threads) {
  std::atomic<int64_t> nextTask = 0;
  std::atomic<bool> failed = false;
  const int64_t batch = tasks / (kTurnsPerThread * threads) + 1;
  const auto work = [&] {
    std::vector<HostArgument> own = values.vec();
    for (int64_t first = 0; (first = nextTask.fetch_add(batch)) < tasks;) {
      for (int64_t task = first; task < std::min(first + batch, tasks); ++task) {
        for (size_t i = 0; i < own.size(); ++i)
          if (call.arguments[i].kind == Kind::Task)
            own[i].integer = task;
        if (call.kernel.host(call.arguments, own.data()) != 0)
          failed = true;
      }
    }
  };
  std::vector<std::jthread> helpers;
  for (int64_t i = 1; i < std::min<int64_t>(threads, tasks); ++i)
    helpers.emplace_back(work);
  work();
  helpers.clear();
  return !failed;
}

void makeCall(const KernelCall &call, const Memory &memory, SizeBindings &sizes, int threads) {
  std::vector<Ints> integers(call.arguments.size());
  std::vector<HostArgument> values;
  for (const Argument &argument : call.arguments)
    values.push_back(resolveArgument(argument, memory, sizes, integers[values.size()]));
  if (!runTasks(call, values, sizes.resolve(call.tasks), threads))
    refuse(call.failure);
  for (size_t i = 0; i < values.size(); ++i)
    if (call.arguments[i].kind == Kind::FoundSize)
      sizes.bind(call.arguments[i].integer, integers[i][0]);
}

/// One term of a formula, with the memory that holds a block of its values.
class Term {
public:
  Term(const Formula &formula, ArrayRef<Tensor> operands, const TensorType &result)
      : map_(formula.function.map) {
    const int64_t count = result.elementCount().value(), block = std::min(count, kBlockElements);
    for (const Formula &argument : formula.arguments)
      arguments_.emplace_back(argument, operands, result);
    if (map_) {
      values_ = Tensor(unpackedType(formula.element), {block});
      return;
    }
    values_ = (formula.constant ? formula.constant : operands[formula.operand]).unpacked();
    isWhole_ = values_.elementCount() != 1;
    if (!isWhole_)
      values_ = values_.reshaped({1}).broadcast({block});
    else if (values_.elementCount() != count)
      values_ = values_.broadcast(result.sizes());
  }

  const void *block(int64_t first, int64_t count) {
    if (map_) {
      SmallVector<const void *, 4> blocks;
      for (Term &argument : arguments_)
        blocks.push_back(argument.block(first, count));
      map_(bytesAt(values_), blocks.data(), count);
    }
    return bytesAt(values_, isWhole_ ? first * elementBytes(values_.element()) : 0);
  }

private:
  decltype(ScalarFunction::map) map_;
  std::vector<Term> arguments_;
  Tensor values_;
  /// Whether `values_` holds every element, not one block.
  bool isWhole_ = false;
};

} // namespace

Tensors executePlan(const Plan &plan, ArrayRef<Tensor> operands, ArrayRef<TensorType> resultTypes,
                    SizeBindings &sizes, int threads) {
  Memory memory{{}, {}, Tensor(sizes.largest({ElementType::U8, {plan.scratchBytes}}))};
  for (const Tensor &operand : operands)
    memory.operands.push_back(operand.unpacked());
  for (const TensorType &type : resultTypes)
    memory.results.emplace_back(sizes.largest({unpackedType(type.element), type.shape}));
  const double usefulThreads = plan.flops / kFlopsPerThread;
  threads = usefulThreads < 2
                ? 1
                : int(std::min<double>(usefulThreads, threads > 0 ? threads : availableCpus()));
  for (const KernelCall &call : plan.calls)
    makeCall(call, memory, sizes, threads);
  for (size_t i = 0; i < resultTypes.size(); ++i) {
    Tensor &result = memory.results[i];
    const TensorType found = sizes.resolve(resultTypes[i]);
    if (found.shape != result.type().shape)
      result = Tensor({result.element(), found.shape}, std::make_shared<Tensor>(result),
                      bytesAt(result));
    result = result.packedAs(found.element);
  }
  return std::move(memory.results);
}

Tensor executeFormula(const Formula &formula, ArrayRef<Tensor> operands, const TensorType &result) {
  Tensor y(unpackedType(result.element), result.sizes());
  Term root(formula, operands, result);
  const int64_t bytes = elementBytes(result.element);
  for (int64_t first = 0; first < y.elementCount(); first += kBlockElements) {
    const int64_t count = std::min(y.elementCount() - first, kBlockElements);
    std::memcpy(bytesAt(y, first * bytes), root.block(first, count), size_t(count * bytes));
  }
  return y.packedAs(result.element);
}

} // namespace dlac
