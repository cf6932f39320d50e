// Signal processing.
#include "frontend/onnx/rules/Rules.h"
#include "frontend/onnx/sizes/Choices.h"
#include "frontend/onnx/sizes/DataSizes.h"
#include "ir/ops/signal/Fourier.h"

#include <cmath>
#include <numbers>
#include <numeric>

namespace dlac::importer {
namespace {

using enum ElementType;

constexpr int64_t kMaxMelWeights = 1 << 25;
constexpr double kTurn = 2 * std::numbers::pi;

Results dft(NodeImport &n) {
  Value *x = n.input();
  if (!n.isKnown(2))
    return forEachSetOfAxes(n, 2, x->rank(), dft);
  const int64_t given =
      n.has(2) ? n.sizeInput(2).value() : n.intAttr("axis", n.opset() < 20 ? 1 : -2);
  const int64_t axis = normalizeAxes({given, -1}, x->rank())[0], last = x->rank() - 2;
  const bool inverse = n.flag("inverse"), onesided = n.flag("onesided");
  const Dim usual = inverse && onesided ? (x->dim(axis) - 1) * 2 : x->dim(axis);
  const LengthRole role{
      .axis = inverse || !onesided ? axis : -1, .allowed = usual.most(), .least = 1};
  const FourierOp op{n.has(1) ? lengthInput(n, 1, role) : usual, inverse, onesided};
  return n.moveAxis(n.add(op, {n.moveAxis(x, axis, last)}), last, axis);
}

/// [batch, frames, length, parts], of a signal [batch, samples, parts].
Value *cutFrames(Emitter &e, Value *signal, Dim length, Dim hop) {
  if (length.most() < 1 || hop.least() < 1)
    refuse("its frame length and step are ", length, " and ", hop, ", but must be positive");
  const Dim count = floorDiv(signal->dim(1) - length, hop) + 1;
  if (!length.isStatic() || !hop.isStatic())
    return e.gather(signal, e.plus(e.times(e.iota(count, 0, 2), hop), e.iota(length)), 1);
  // Whole blocks of samples need a far smaller table of indices.
  const int64_t block = std::gcd(length.value(), hop.value());
  const Dim blockCount = floorDiv(signal->dim(1), block);
  Value *blocks = e.splitAxis(e.slice(signal, 1, 0, blockCount * block), 1, {blockCount, block});
  Value *indices =
      e.plus(e.times(e.iota(count, 0, 2), hop.value() / block), e.iota(length.value() / block));
  return e.mergeAxes(e.gather(blocks, indices, 1), 2, 4);
}

Results stft(NodeImport &n) {
  Value *signal = n.input()->rank() == 2 ? n.unsqueeze(n.input(), 2) : n.input();
  expectRank(signal, "the signal", 3);
  Value *window = n.has(2) ? n.placeAt(n.flatten(n.input(2)), 0, 2) : nullptr;
  const Dim samples = signal->dim(1);
  const Dim length = !n.has(3)      ? window ? window->dim(0) : samples
                     : n.isKnown(3) ? n.sizeInput(3)
                                    : readSize(n, entryOf(n, n.scalarInput(3), 0),
                                               window ? window->dim(0) : samples, 1);
  const Dim hop =
      n.isKnown(1) ? n.sizeInput(1)
                   : readSize(n, n.minimum(entryOf(n, n.scalarInput(1), 0), samples), samples, 1);
  if (dependsOnData(n, samples - length))
    signal = n.checked(signal, n.atMost(n.sizeScalar(length), samples),
                       "its signal is shorter than a frame");
  Value *frames = cutFrames(n, signal, length, hop);
  return n.add(FourierOp{length, false, n.flag("onesided", true)},
               {window ? n.times(frames, window) : frames});
}

/// a0 - a1 cos(t) + a2 cos(2t), over one turn.
Results cosineWindow(NodeImport &n, double a0, double a1, double a2) {
  const Dim size = lengthInput(n, 0, {.axis = 0});
  Value *angle =
      n.over(n.times(n.cast(n.iota(size), F64), kTurn), n.flag("periodic", true) ? size : size - 1);
  Value *window = n.minus(a0, n.times(n.unary(UnaryFn::Cos, angle), a1));
  window = n.plus(window, n.times(n.unary(UnaryFn::Cos, n.times(angle, 2)), a2));
  return n.typed(window, n.elementAttr("output_datatype", F32));
}

Results hannWindow(NodeImport &n) {
  return cosineWindow(n, 0.5, 0.5, 0);
}

Results hammingWindow(NodeImport &n) {
  if (n.opset() < 29)
    return cosineWindow(n, 25.0 / 46, 21.0 / 46, 0);
  return cosineWindow(n, n.floatAttr("alpha", 0.54F), n.floatAttr("beta", 0.46F), 0);
}

Results blackmanWindow(NodeImport &n) {
  return cosineWindow(n, 0.42, 0.5, 0.08);
}

/// Each band is a triangle between the spectrum bins at which its neighbours peak.
Results melWeightMatrix(NodeImport &n) {
  const Dim bands = lengthInput(n, 0, {.axis = 1, .least = 1});
  Value *length = entryOf(n, n.scalarInput(1), 0);
  const Dim bins = readLength(n, n.plus(n.over(length, 2), 1), {.axis = 0, .least = 1});
  if (const Dim given = estimateOf(n, length);
      bands.most() < 1 || given.most() < 1 || bands.most() > kMaxMelWeights / bins.most())
    refuse("num_mel_bins and dft_length must be positive, and give no more than the limit of ",
           kMaxMelWeights, " weights");
  const auto real = [&](size_t index) { return n.cast(n.scalarInput(index), F64); };
  // A mel is a multiple of this logarithm.
  const auto pitch = [&](size_t index) {
    return n.unary(UnaryFn::Log, n.plus(n.over(real(index), 700), 1));
  };
  Value *low = pitch(3), *step = n.over(n.minus(pitch(4), low), bands + 2);
  Value *pitches = n.plus(low, n.times(n.cast(n.iota(bands + 2), F64), step));
  Value *hertz = n.times(n.minus(n.unary(UnaryFn::Exp, pitches), 1), 700);
  Value *peaks = n.unary(UnaryFn::Floor, n.over(n.times(n.plus(real(1), 1), hertz), real(2)));
  Value *centre = n.slice(peaks, 0, 1, bands);
  Value *offset = n.minus(n.cast(n.iota(bins, 0, 2), F64), centre);
  Value *edge =
      n.choose(n.less(offset, 0), n.slice(peaks, 0, 0, bands), n.slice(peaks, 0, 2, bands));
  Value *share = n.unary(UnaryFn::Abs, n.over(offset, n.minus(edge, centre)));
  Value *weights = n.choose(n.equal(offset, 0), 1, n.maximum(n.minus(1, share), 0));
  return n.typed(weights, n.elementAttr("output_datatype", F32));
}

/// A target without a Fourier transform has the products of expand-fourier.
constexpr Rule kSignalRules[] = {
    {"BlackmanWindow", 17, "", blackmanWindow},   {"DFT", 17, "matmul transpose slice", dft},
    {"HammingWindow", 17, "", hammingWindow},     {"HannWindow", 17, "", hannWindow},
    {"MelWeightMatrix", 17, "", melWeightMatrix}, {"STFT", 17, "matmul gather binary", stft},
};

} // namespace

ArrayRef<Rule> signalRules() {
  return kSignalRules;
}

} // namespace dlac::importer
