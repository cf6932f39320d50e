#include "ir/ops/signal/Fourier.h"
#include "ir/ops/signal/Random.h"
#include "kernels/HostKernel.h"
#include "kernels/plans/Planners.h"

#include <bit>

namespace dlac {
namespace {

template <class T>
struct Signals {
#include "kernels/c/signal/fourier.inc"

#include "kernels/c/signal/random.inc"
};

using A = Argument;

/// The 1024 in kernels/c/signal/random.inc.
constexpr int64_t kDrawsPerTask = 1024;
constexpr double kFlopsPerDraw = 50;

Plan planRandom(const RandomOp &op, const Node &) {
  const Dim count = product(op.shape);
  return {.calls = {{DLAC_KERNEL(Signals, draw, FloatTypes, op.element),
                     {A::task(), A::result(), A::operand(0), op.stream, count,
                      op.distribution == Distribution::Normal},
                     ceilDiv(count, kDrawsPerTask)}},
          .flops = kFlopsPerDraw * double(count.most())};
}

Plan planFourier(const FourierOp &op, const Node &node) {
  using Source = Signals<double>;
  const Value &x = *node.input();
  const Dim rows = product(ArrayRef<Dim>(x.shape()).drop_back(2));
  const int64_t length = op.length.most();
  const int64_t size = op.length.isStatic() ? Source::fft_size(length)
                                            : int64_t(std::bit_ceil(uint64_t(2 * length)));
  const int64_t workElements = size == length ? 3 * size : 4 * size + length;
  return {
      .calls = {{.kernel = DLAC_KERNEL(Signals, fourier, FloatTypes, x.element()),
                 .arguments = {A::result(), A::operand(0), A::scratch(), rows, x.dim(x.rank() - 2),
                               x.shape().back(), op.length, op.inverse, op.onesided},
                 .failure = "its length is 0"}},
      .scratchBytes = workElements * int64_t(sizeof(Source::fft_complex)),
      .flops = 5 * double(rows.most()) * double(length) * log2(double(length))};
}

} // namespace

std::optional<Plan> planSignalNode(const Node &node) {
  return planWith(node, planRandom, planFourier);
}

} // namespace dlac
