#include "targets/nvdla/lower/integer/Rows.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;

constexpr int64_t kRowAxis = 0, kElementAxis = 1;

int64_t countOf(const Factors &factors, bool ofChannels) {
  int64_t count = 1;
  for (const Factor &factor : factors)
    count *= factor.isChannel == ofChannels ? factor.size : 1;
  return count;
}

/// The same numbers in fewer bits, which one operand of the SDP holds exactly.
double withFewBits(double number) {
  constexpr int kBits = 14;
  const double unit = number > 0 ? std::exp2(std::ilogb(number) + 1 - kBits) : 1;
  return std::round(number / unit) * unit;
}

/// Numbers in 0..1 as digits, each with what a step of it is worth.
std::vector<std::pair<std::vector<float>, double>> weightDigits(ArrayRef<float> weights,
                                                                int64_t lanes) {
  if (weights.empty())
    return {{std::vector<float>(lanes, 1), 1}};
  std::vector<std::pair<std::vector<float>, double>> digits;
  // The least weight keeps five bits.
  const int64_t count = std::ranges::min(weights) < 0x1p-9 ? 3 : 2;
  for (int64_t digit = count; digit > 0; --digit) {
    const double worth = std::pow(Formula::kDigitBase, -digit);
    std::vector<float> integers;
    for (const float weight : weights)
      integers.push_back(float(std::min<double>(
          std::round(Formula{.digit = digit, .digits = count}(weight) / worth), INT8_MAX)));
    digits.emplace_back(std::move(integers), worth);
  }
  return digits;
}

} // namespace

QuantParams inStepsOf(double scale) {
  return {scale, 0, QuantParams::Source::Range};
}

QuantParams spanning(double least, double most) {
  const double scale = (most - least) / UINT8_MAX;
  return {scale, int32_t(INT8_MIN - std::lround(least / scale)), QuantParams::Source::Range};
}

Filter wholeWeights(std::vector<float> integers) {
  Filter filter{.kernels = {{0, 0}}, .quantScales = {1}};
  for (size_t lane = 0; lane < integers.size(); ++lane)
    filter.lanes.push_back({int64_t(lane), 0});
  // Weights are scaled up to 127, so one that no lane reads is that already.
  integers.push_back(INT8_MAX);
  filter.values = Tensor::ofFloats({int64_t(integers.size())}, integers);
  return filter;
}

Box lookUp(Context &context, const Box &x, StringRef name, const Formula &formula,
           const QuantParams &quantParams) {
  const Box y = context.network().addLike(x);
  y.feature->quantParams = quantParams;
  const auto lutFunction = std::make_shared<LutFunction>(LutFunction{name.str(), formula});
  context.add({.input = x, .output = y, .steps = {SdpStep::table(lutFunction)}});
  return y;
}

std::vector<Box> digitsOf(Context &context, const Box &x, StringRef name, Formula formula,
                          int64_t count) {
  std::vector<Box> digits;
  formula.digits = count;
  for (formula.digit = 1; formula.digit <= count; ++formula.digit)
    digits.push_back(lookUp(context, x, text("digit ", formula.digit, " of ", name), formula,
                            inStepsOf(std::pow(Formula::kDigitBase, -formula.digit))));
  return digits;
}

Rows::Rows(Context &context, const Operand &x, int64_t axis, bool inLanes)
    : context_(context), shape_(x.shape) {
  const int64_t length = product(ArrayRef<int64_t>(x.shape).drop_front(axis));
  const Ints matrix{product(x.shape) / length, length};
  const auto axes = factorsByAxis(x.view.factors, matrix);
  const Feature &own = *x.view.feature;
  // A group of kernels reads up to four rows' lanes.
  if (!inLanes && axes && countOf((*axes)[kElementAxis], false) > 1 &&
      4 * countOf((*axes)[kElementAxis], true) <= context.network().hardware.mostDepth(1)) {
    const int64_t pixels = countOf((*axes)[kElementAxis], false);
    groups_ = countOf((*axes)[kRowAxis], true);
    width_ = pixels % own.width == 0 ? own.width : pixels;
    height_ = pixels / width_;
    layout_ = {(*axes)[kRowAxis], matrix[kRowAxis] / groups_ * height_, width_};
    layout_.factors.append((*axes)[kElementAxis]);
    layout_.factors = withDensePixels(layout_.factors);
  } else {
    layout_ = layoutOf(matrix, kElementAxis);
    // Each pixel is a row, so their order is free.
    if (const Layout found = x.ownLayout();
        isChannelAxis(x.view, matrix, kElementAxis) && found.factors == x.view.factors)
      layout_ = found;
  }
  lanes_ = layout_.channels() / groups_;
  elements_ = context.placeInLanes(x.view, layout_, identityLanes(layout_.channels())).box;
}

Operand Rows::tensorOf(const Box &box) const {
  return operandOf({box, identityLanes(box.channels.size)}, layout_, shape_);
}

std::vector<float> Rows::forEachLane(ArrayRef<float> numbers) const {
  std::vector<float> all;
  for (int64_t group = 0; group < groups_; ++group)
    llvm::append_range(all, numbers);
  return all;
}

double Rows::averagePixels(std::vector<Box> &terms, bool keepsDigits) const {
  const int64_t images = elements_.rows.size / height_, channels = elements_.channels.size;
  const auto shrinking = [](int64_t size) {
    const int64_t outputs = ceilDiv(size, limit::kConvStride), kernel = ceilDiv(size, outputs);
    return WindowAxis{ceilDiv(size, kernel), kernel, kernel};
  };
  double factor = double(height_ * width_);
  for (Window2d window{{height_}, {width_}, images};
       window.rows.outputs * window.columns.outputs > 1;) {
    window = {shrinking(window.rows.outputs), shrinking(window.columns.outputs), images};
    const int64_t taps = window.rows.kernel * window.columns.kernel;
    factor /= double(taps);
    Filter filter = wholeWeights({1});
    filter.taps.resize(taps);
    filter.lanes.clear();
    for (int32_t lane = 0; lane < channels; ++lane)
      filter.lanes.push_back({0, lane});
    filter.kernels = filter.lanes;
    filter.quantScales.assign(channels, 1);
    const auto average = [&](const Box &from, SdpSteps steps, const QuantParams &quantParams) {
      Feature &to = context_.network().addFeature(channels, images * window.rows.outputs,
                                                  window.columns.outputs);
      to.quantParams = quantParams;
      context_.add({.input = from,
                    .output = to.whole(),
                    .head = Convolution{filter, window},
                    .steps = std::move(steps)});
      return to.whole();
    };
    const SdpStep divide = SdpStep::scalar(Kind::Mul, 1 / double(taps));
    const Box first = terms.front();
    const QuantParams coarse = first.feature->quantParams;
    for (Box &term : llvm::drop_begin(terms, keepsDigits))
      term = average(term, {divide}, term.feature->quantParams);
    if (!keepsDigits)
      continue;
    // Rounded down, so that what is left is not negative.
    const double belowHalf = 0.5 - 0.25 / double(taps);
    terms.front() =
        average(first, {divide, SdpStep::scalar(Kind::Add, -belowHalf * coarse.scale)}, coarse);
    const SdpStep negate = SdpStep::scalar(Kind::Mul, -1);
    terms.push_back(average(first,
                            {divide, negate, SdpStep::perElement(Kind::Add, terms.front()), negate},
                            inStepsOf(coarse.scale / Formula::kDigitBase)));
  }
  return factor;
}

Box Rows::addLayer(const Box &from, const Filter &weights, int64_t kernelsOfRow, SdpSteps steps,
                   const QuantParams &quantParams) const {
  Filter filter{weights.values};
  for (int32_t group = 0; group < groups_; ++group) {
    filter.kernels.insert(filter.kernels.end(), kernelsOfRow, {0, group});
    for (const Filter::Line &lane : weights.lanes)
      filter.lanes.push_back({lane.offset, group});
  }
  filter.quantScales.assign(filter.kernels.size(), weights.quantScale(0));
  Feature &to =
      context_.network().addFeature(filter.kernelCount(), from.rows.size, from.columns.size);
  to.quantParams = quantParams;
  context_.add({.input = from,
                .output = to.whole(),
                .head = Convolution{std::move(filter), {{to.height}, {to.width}}},
                .steps = std::move(steps)});
  return to.whole();
}

Box Rows::gather(const Box &from, ArrayRef<float> weights, const QuantParams &quantParams) const {
  Filter filter = wholeWeights(weights.vec());
  filter.values = Tensor::ofFloats({lanes_}, weights);
  filter.quantScales.clear();
  return addLayer(from, filter, 1, {}, quantParams);
}

Box Rows::sumInRanges(ArrayRef<Box> terms, ArrayRef<float> weights, double offset,
                      const SumRanges &ranges, int64_t spareLanes) const {
  // No term is negative, so a lane that has saturated stays so. The small ones come first.
  const Hardware &hardware = context_.network().hardware;
  Box sum;
  const auto add = [&](const Box &term, ArrayRef<float> integers, double worth) {
    std::vector<float> gains(ranges.count + spareLanes);
    for (int64_t k = 0; k < ranges.count; ++k)
      gains[k] = float(worth / ranges.step / std::pow(ranges.ratio, k));
    SdpSteps steps{{Kind::Mul, forEachLane(gains)}};
    const double unit = term.feature->quantParams.scale;
    if (sum)
      steps.push_back(SdpStep::perElement(Kind::Add, sum));
    else
      steps.insert(
          steps.begin(),
          SdpStep::scalar(Kind::Add, unit * withFewBits(std::round(offset / worth / unit))));
    sum = addLayer(term, wholeWeights(integers.vec()), int64_t(gains.size()), std::move(steps),
                   {1, INT8_MIN, QuantParams::Source::Range});
  };
  for (const auto &[integers, worth] : weightDigits(weights, lanes_))
    for (const Box &term : llvm::reverse(terms))
      for (const Span some : evenSpans(lanes_, hardware.mostDepth(1), hardware.atomLanes()))
        add(groups_ > 1 ? term : term.channelSlice(some),
            ArrayRef(integers).slice(some.begin, some.size), worth);
  return sum;
}

Box Rows::spread(const Box &statistic, const Filter &weights, SdpSteps steps,
                 const QuantParams &quantParams) const {
  Box from = statistic;
  if (height_ * width_ > 1) {
    const Lanes lanes = identityLanes(statistic.channels.size);
    const Ints each{statistic.rows.size, statistic.channels.size, 1, 1};
    const Operand all = context_.expand(operandOf({statistic, lanes}, layoutOf(each, 1), each),
                                        {each[0], each[1], height_, width_});
    from = context_.placeInLanes(all.view, layoutOf(all.shape, 1), lanes).box;
  }
  return addLayer(from, weights, lanes_, std::move(steps), quantParams);
}

} // namespace dlac::nvdla::backend
