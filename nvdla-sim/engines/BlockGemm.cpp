#include "nvdla-sim/engines/BlockGemm.h"

#include "nvdla-sim/math/Float.h"
#include "nvdla-sim/math/Integer.h"

#include <cmath>

namespace dlac::nvdla::sim {

static constexpr int tileCells = 16, cellLanes = stepLanes / tileCells;

/// Covers every rounding of the 40-bit accumulator and of our doubles, in last bits for each live
/// lane: a lane is under 2^28, and each addition is off by at most 2^-39 of the sum so far.
static double roundingSlack(size_t stepCount) {
  return double(stepCount + 1) * 0x1.1p-11;
}

void BlockGemm::makeRules() {
  static constexpr int outputTransform[2][4] = {{1, 1, 1, 0}, {0, 1, -1, -1}};
  const double slack = roundingSlack(widths_.size());
  rules_.assign(sequencer_->outputsPerPosition(), {});
  if (!isWinograd_) {
    rules_[0] = {{}, mostLoss + slack, mostGain + slack};
    return rules_[0].signs.fill(1);
  }
  for (size_t output = 0; output < rules_.size(); ++output)
    for (int lane = 0; lane < stepLanes; ++lane) {
      OutputRule &rule = rules_[output];
      const int cell = lane / cellLanes;
      const int sign =
          outputTransform[output / 2][cell / 4] * outputTransform[output % 2][cell % 4];
      rule.signs[lane] = int16_t(sign);
      rule.marginBelow += sign == 0 ? 0 : (sign > 0 ? mostLoss : mostGain) + slack;
      rule.marginAbove += sign == 0 ? 0 : (sign > 0 ? mostGain : mostLoss) + slack;
    }
}

void BlockGemm::select(const ConvJob &job, const ConvSequencer &sequencer, int64_t firstPosition,
                       size_t positionCount) {
  job_ = &job;
  sequencer_ = &sequencer;
  widths_ = sequencer.stepWidths();
  positionCount_ = positionCount;
  rowCount_ = roundUp(positionCount, rowMultiple);
  isFloat_ = job.precision == Precision::Fp16;
  isWinograd_ = job.mode == ConvJob::Mode::Winograd;
  sumsFitInt32_ = job.precision == Precision::Int8 && job.kernelElements() * 128 * 128 <= INT32_MAX;
  makeRules();

  data_.reset(widths_.size(), rowCount_);
  for (size_t row = 0; row < positionCount; ++row)
    sequencer.gatherData(firstPosition + row, data_, row);
  pixels_.clear();
  for (size_t output = 0; output < rules_.size(); ++output)
    for (size_t row = 0; row < positionCount; ++row)
      pixels_.push_back(sequencer.outputPixel(firstPosition + row, output));
  if (!isOracle_)
    prepareData();
}

/// The matrix as the plain GEMM takes it. In Winograd mode each step then holds a single cell of
/// the tile, from up to 16 of the hardware's steps, and step s belongs to cell s % 16.
OperandMatrix &BlockGemm::arranged(OperandMatrix &matrix, OperandMatrix &room) const {
  if (!isWinograd_)
    return matrix;
  room.reshape(arrangedStepCount(), matrix.rowCount());
  for (size_t first = 0; first < widths_.size(); first += tileCells)
    for (size_t row = 0; row < matrix.rowCount(); ++row) {
      // Steps lie a power of two apart, which thrashes the cache unless each is visited once.
      uint64_t cells[tileCells][tileCells];
      static_assert(sizeof cells[0] == stepLanes * sizeof(uint16_t));
      for (size_t i = 0; i < tileCells; ++i)
        if (first + i < widths_.size())
          std::memcpy(cells[i], matrix.at(first + i, row), sizeof cells[0]);
        else
          std::memset(cells[i], 0, sizeof cells[0]);
      for (size_t cell = 0; cell < tileCells; ++cell) {
        uint16_t *to = room.at(first + cell, row);
        for (size_t i = 0; i < tileCells; ++i)
          std::memcpy(to + i * cellLanes, &cells[i][cell], sizeof(uint64_t));
      }
    }
  return room;
}

size_t BlockGemm::arrangedStepCount() const {
  return roundUp(widths_.size(), isWinograd_ ? tileCells : 1);
}

int BlockGemm::arrangedWidth(size_t step) const {
  if (!isWinograd_)
    return widths_[step];
  return std::min<size_t>(widths_.size() - step / tileCells * tileCells, tileCells) * cellLanes;
}

void BlockGemm::prepareData() {
  OperandMatrix &data = arranged(data_, regroupedData_);
  if (sumsFitInt32_)
    return;
  dataValues_.resize(std::max(dataValues_.size(), data.size()));
  for (size_t step = 0; step < arrangedStepCount(); ++step)
    for (size_t row = 0; row < rowCount_; ++row)
      kernels_.widenOperands(data.at(step, row), isFloat_, roundUp(arrangedWidth(step), 16),
                             &dataValues_[(step * rowCount_ + row) * stepLanes]);
  if (!isFloat_)
    return;
  dataSummaries_.resize(widths_.size() * rowCount_);
  kernels_.summarize(data_.at(0), dataSummaries_.size(), dataSummaries_.data());
}

/// Leaves one plane of exact sums for each output of a position.
template <class Sum>
void BlockGemm::multiply(std::vector<Sum> &sums) {
  const size_t outputs = rules_.size(), cells = isWinograd_ ? tileCells : 0, plane = planeSize();
  sums.assign((outputs + cells) * plane, 0);
  OperandMatrix &weights = arranged(weights_, regroupedWeights_);
  for (size_t step = 0; step < arrangedStepCount(); ++step) {
    Sum *to = &sums[(isWinograd_ ? outputs + step % tileCells : 0) * plane];
    if constexpr (std::is_integral_v<Sum>)
      kernels_.multiplyBytePanel(weights.at(step), arrangedWidth(step),
                                 (isWinograd_ ? regroupedData_ : data_).at(step), rowCount_, to);
    else
      kernels_.multiplyPanel(weights.at(step), isFloat_, arrangedWidth(step),
                             &dataValues_[step * rowCount_ * stepLanes], rowCount_, to);
  }
  for (size_t output = 0; output < outputs; ++output)
    for (size_t cell = 0; cell < cells; ++cell) {
      const int sign = rules_[output].signs[cell * cellLanes];
      const Sum *from = &sums[(outputs + cell) * plane];
      Sum *to = &sums[output * plane];
      for (size_t i = 0; sign != 0 && i < plane; ++i)
        to[i] += sign > 0 ? from[i] : -from[i];
    }
}

/// In direct mode one live lane has the largest exponent and loses nothing, though it needs its
/// slack. A Winograd output may not use that lane, so its margins count all of its own instead.
void BlockGemm::bound() {
  bounds_.assign(planeSize(), 0);
  const double topLane = isWinograd_ ? 1 : roundingSlack(widths_.size()) / mostGain;
  for (size_t step = 0; step < widths_.size(); ++step) {
    StepSummary weights[panelKernels];
    kernels_.summarize(weights_.at(step), panelKernels, weights);
    kernels_.boundPanel(weights, &dataSummaries_[step * rowCount_], positionCount_, topLane,
                        isWinograd_ ? 1 : HUGE_VAL, bounds_.data());
  }
}

BlockGemm::Output BlockGemm::outputAt(size_t index) const {
  const size_t pixel = index / panelKernels;
  return {pixel / positionCount_, pixel % positionCount_, index % panelKernels};
}

std::pair<float, float> BlockGemm::estimateFloat(Output output) {
  const double laneSlack = std::ceil(256 * roundingSlack(widths_.size()));
  const size_t at = output.row * panelKernels + output.kernel;
  if (laneSlack > 128 || std::isnan(bounds_[at]))
    return {NAN, NAN};
  double loss = 0, radius = 0;
  for (size_t step = 0; step < widths_.size(); ++step) {
    const LossEstimate estimate = kernels_.estimateLoss(
        weights_.at(step, output.kernel), data_.at(step, output.row), widths_[step],
        rules_[output.ofPosition].signs.data(), int16_t(laneSlack));
    const double unit = double(int64_t(1) << 4 * estimate.coarseExponent) * 0x1p-58;
    loss += estimate.centre * unit;
    radius += estimate.radius * unit;
  }
  const double sum = sums_[output.ofPosition * planeSize() + at] - loss;
  return {float(sum - radius), float(sum + radius)};
}

float BlockGemm::exactFloat(Output output, bool mayBeNan) {
  Accumulator accumulator;
  StepProducts products;
  for (size_t step = 0; step < widths_.size(); ++step) {
    const uint16_t *weights = weights_.at(step, output.kernel), *data = data_.at(step, output.row);
    if (const uint16_t nan = mayBeNan ? stepNan(weights, data) : 0)
      return fromHalf(nan, FLT_MAX);
    (isOracle_ ? multiplyStep : kernels_.multiplyStep)(weights, data, widths_[step], products);
    accumulator.add(kernels_.sumLanes(products, rules_[output.ofPosition].signs.data()),
                    products.coarseExponent);
  }
  return accumulator.total();
}

int64_t BlockGemm::exactInteger(Output output) {
  int64_t sum = 0;
  for (size_t step = 0; step < widths_.size(); ++step)
    for (int lane = 0; lane < widths_[step]; ++lane)
      sum += int64_t(rules_[output.ofPosition].signs[lane]) *
             int16_t(weights_.at(step, output.kernel)[lane]) *
             int16_t(data_.at(step, output.row)[lane]);
  return sum;
}

static int32_t truncateSum(int64_t sum, int shift) {
  return shiftAndSaturate(saturate(sum, 48), shift, 32);
}

template <class Sum>
void BlockGemm::deliverIntegers(std::vector<Sum> &sums, SdpTile &sdp) {
  multiply(sums);
  const size_t perOutput = positionCount_ * panelKernels;
  const int shift = job_->op.outCvt.truncate;
  integers_.resize(rules_.size() * perOutput);
  for (size_t output = 0; output < rules_.size(); ++output)
    std::transform(&sums[output * planeSize()], &sums[output * planeSize()] + perOutput,
                   &integers_[output * perOutput],
                   [=](Sum sum) { return truncateSum(int64_t(sum), shift); });
  sdp.process(integers_.data());
}

void BlockGemm::deliverIntervals(SdpTile &sdp) {
  multiply(sums_);
  bound();
  const size_t perOutput = positionCount_ * panelKernels;
  least_.resize(rules_.size() * perOutput);
  most_.resize(least_.size());
  for (size_t output = 0; output < rules_.size(); ++output) {
    const double *sums = &sums_[output * planeSize()];
    const double below = rules_[output].marginBelow, above = rules_[output].marginAbove;
    for (size_t i = 0; i < perOutput; ++i) {
      least_[output * perOutput + i] = float(sums[i] - below * bounds_[i]);
      most_[output * perOutput + i] = float(sums[i] + above * bounds_[i]);
    }
  }
  sdp.process(
      least_.data(), most_.data(), [&](size_t index) { return estimateFloat(outputAt(index)); },
      [&](size_t index) {
        return exactFloat(outputAt(index), std::isnan(bounds_[index % perOutput]));
      });
}

void BlockGemm::deliverAsOracle(SdpTile &sdp) {
  least_.clear();
  integers_.clear();
  for (size_t index = 0; index < pixels_.size() * panelKernels; ++index)
    if (isFloat_)
      least_.push_back(exactFloat(outputAt(index), true));
    else
      integers_.push_back(truncateSum(exactInteger(outputAt(index)), job_->op.outCvt.truncate));
  isFloat_ ? sdp.process(least_.data()) : sdp.process(integers_.data());
}

void BlockGemm::computePanel(int32_t panel, SdpTile &sdp) {
  const int32_t first = panel * panelKernels;
  if (first + panelKernels <= job_->output.channels &&
      job_->kernelElements() == int64_t(widths_.size()) * stepLanes)
    weights_.reshape(widths_.size(), panelKernels);
  else
    weights_.reset(widths_.size(), panelKernels);
  for (int32_t k = first; k < std::min(first + panelKernels, job_->output.channels); ++k)
    sequencer_->gatherKernel(k, weights_, k - first);
  sdp.select(pixels_, panel);
  if (isOracle_)
    deliverAsOracle(sdp);
  else if (isFloat_)
    deliverIntervals(sdp);
  else if (sumsFitInt32_)
    deliverIntegers(byteSums_, sdp);
  else
    deliverIntegers(sums_, sdp);
}

} // namespace dlac::nvdla::sim
