// Signal processing.
#include "frontend/onnx/rules/Rules.h"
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
  const int64_t given =
      n.has(2) ? n.sizeInput(2).value() : n.intAttr("axis", n.opset() < 20 ? 1 : -2);
  const int64_t axis = normalizeAxes({given, -1}, x->rank())[0], last = x->rank() - 2;
  const bool inverse = n.flag("inverse"), onesided = n.flag("onesided");
  const Dim usual = inverse && onesided ? (x->dim(axis) - 1) * 2 : x->dim(axis);
  const FourierOp op{n.has(1) ? n.sizeInput(1) : usual, inverse, onesided};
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
  const Dim length = n.has(3) ? n.sizeInput(3) : window ? window->dim(0) : signal->dim(1);
  Value *frames = cutFrames(n, signal, length, n.sizeInput(1));
  return n.add(FourierOp{length, false, n.flag("onesided", true)},
               {window ? n.times(frames, window) : frames});
}

/// a0 - a1 cos(t) + a2 cos(2t), over one turn.
Results cosineWindow(NodeImport &n, double a0, double a1, double a2) {
  const Dim size = n.sizeInput(0);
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
  const int64_t bands = n.sizeInput(0).value(), length = n.sizeInput(1).value();
  const int64_t bins = length / 2 + 1;
  if (bands < 1 || length < 1 || bands > kMaxMelWeights / bins)
    refuse("num_mel_bins and dft_length are ", bands, " and ", length,
           ", but must be positive, and give no more than the limit of ", kMaxMelWeights,
           " weights");
  const double rate = n.numberInput(2);
  const auto toMel = [](double hertz) { return 2595 * std::log10(1 + hertz / 700); };
  const double low = toMel(n.numberInput(3)),
               step = (toMel(n.numberInput(4)) - low) / double(bands + 2);
  const auto peak = [&](int64_t point) {
    const double hertz = 700 * (std::pow(10, (low + step * double(point)) / 2595) - 1);
    return std::floor(double(length + 1) * hertz / rate);
  };
  Tensor matrix(F64, {bins, bands});
  for (int64_t band = 0; band < bands; ++band) {
    const double left = peak(band), centre = peak(band + 1), right = peak(band + 2);
    for (int64_t bin = 0; bin < bins; ++bin) {
      const double offset = double(bin) - centre;
      const double weight = offset == 0 ? 1 : 1 - offset / ((offset < 0 ? left : right) - centre);
      const bool isInside = offset == 0 || (double(bin) > left && double(bin) < right);
      matrix.setNumber(bin * bands + band, isInside ? weight : 0);
    }
  }
  return n.typed(n.constant(matrix), n.elementAttr("output_datatype", F32));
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
