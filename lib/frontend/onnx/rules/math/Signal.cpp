// Signal processing. A Fourier transform is a product with a constant matrix, in f64.
#include "frontend/onnx/rules/Rules.h"

#include <cmath>
#include <complex>
#include <numbers>

namespace dlac::importer {
namespace {

using enum ElementType;

constexpr int64_t kMaxTransformLength = 4096;
constexpr double kTurn = 2 * std::numbers::pi;

int64_t checkedLength(Dim length, StringRef role) {
  if (length.value() < 1 || length.value() > kMaxTransformLength)
    refuse(role, " is ", length, ", outside the limit of 1..", kMaxTransformLength);
  return length.value();
}

struct Transform {
  int64_t length;
  bool inverse;
  /// The spectrum leaves out the half that mirrors the other, and the signal is real.
  bool onesided;

  int64_t bins() const { return onesided ? length / 2 + 1 : length; }
  int64_t inputs() const { return inverse ? bins() : length; }
  int64_t outputs() const { return inverse ? length : bins(); }
  int64_t outputParts() const { return inverse && onesided ? 1 : 2; }

  std::complex<double> coefficient(int64_t from, int64_t to) const {
    const double angle = kTurn * double(from * to % length) / double(length);
    if (!inverse)
      return std::polar(1.0, -angle);
    const bool hasMirror = onesided && from != 0 && 2 * from != length;
    return std::polar((hasMirror ? 2 : 1) / double(length), angle);
  }
};

/// [inputs * parts, outputs * parts], where the parts are real and then imaginary.
Tensor transformMatrix(const Transform &transform, int64_t inputs, int64_t inputParts) {
  Tensor matrix(F64, {inputs * inputParts, transform.outputs() * transform.outputParts()});
  double *entry = matrix.mutableData<double>().data();
  for (int64_t row = 0; row < inputs * inputParts; ++row) {
    const std::complex<double> unit = row % inputParts == 0 ? 1 : std::complex<double>(0, 1);
    for (int64_t to = 0; to < transform.outputs(); ++to) {
      const std::complex<double> image = unit * transform.coefficient(row / inputParts, to);
      *entry++ = image.real();
      if (transform.outputParts() == 2)
        *entry++ = image.imag();
    }
  }
  return matrix;
}

/// Transforms x: [..., samples, parts]. Samples that are missing count as zeros.
Value *applyTransform(Emitter &e, const Transform &transform, Value *x) {
  const int64_t axis = x->rank() - 2, parts = x->size(axis + 1);
  if (parts != 1 && parts != 2)
    refuse("the last axis of ", x->type(),
           " must have size 1 for real numbers, or 2 for complex ones");
  const int64_t inputs = std::min(x->size(axis), transform.inputs());
  Value *rows = e.mergeAxes(e.cast(e.slice(x, axis, 0, inputs), F64), axis, axis + 2);
  Value *product = e.matmul(rows, e.constant(transformMatrix(transform, inputs, parts)));
  return e.cast(e.splitAxis(product, axis, {transform.outputs(), transform.outputParts()}),
                x->element());
}

Results dft(NodeImport &n) {
  Value *x = n.input();
  const int64_t given =
      n.has(2) ? n.sizeInput(2).value() : n.intAttr("axis", n.opset() < 20 ? 1 : -2);
  const int64_t axis = normalizeAxes({given, -1}, x->rank())[0], last = x->rank() - 2;
  const bool inverse = n.flag("inverse"), onesided = n.flag("onesided");
  const Dim usual = inverse && onesided ? (x->dim(axis) - 1) * 2 : x->dim(axis);
  const Transform transform{checkedLength(n.has(1) ? n.sizeInput(1) : usual, "its length"), inverse,
                            onesided};
  return n.moveAxis(applyTransform(n, transform, n.moveAxis(x, axis, last)), last, axis);
}

Results stft(NodeImport &n) {
  Value *signal = n.input()->rank() == 2 ? n.unsqueeze(n.input(), 2) : n.input();
  expectRank(signal, "the signal", 3);
  Value *window = n.has(2) ? n.placeAt(n.flatten(n.input(2)), 0, 2) : nullptr;
  const int64_t length = checkedLength(n.has(3) ? n.sizeInput(3)
                                       : window ? window->dim(0)
                                                : signal->dim(1),
                                       "its frame length");
  const Dim hop = n.sizeInput(1), count = floorDiv(signal->dim(1) - length, hop) + 1;
  Value *frames = n.gather(signal, n.plus(n.times(n.iota(count, 0, 2), hop), n.iota(length)), 1);
  return applyTransform(n, {length, false, n.flag("onesided", true)},
                        window ? n.times(frames, window) : frames);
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
  const int64_t bands = checkedLength(n.sizeInput(0), "num_mel_bins");
  const int64_t length = checkedLength(n.sizeInput(1), "dft_length"), bins = length / 2 + 1;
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
