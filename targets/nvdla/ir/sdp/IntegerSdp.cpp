// Sums and products with constants cost no stage: they only change what the integer in the pipeline
// stands for. X1 brings that to one unit for all lanes. X2 then takes one step that is not such a
// sum or product, or else corrects X1's roundings. The output converter does the rest, and its
// saturation is a clamp for free.
#include "targets/nvdla/ir/sdp/IntegerSdp.h"

#include "support/Ranges.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;
using Numbers = std::vector<double>;

/// The pipeline counts in 2^-12 steps of the result, which leaves 2^19 steps before it saturates.
constexpr int kFractionBits = 12;
constexpr int kLongestRightShift = 31, kLongestLeftShift = 15;

/// real = gain * integer + offset, for each lane.
struct Affine {
  Numbers gains, offsets;
};

/// All that one pass can do: an affine map, one other step, a map for all lanes, and a clamp.
struct Form {
  Affine before;
  const SdpStep *middle = nullptr;
  /// For each lane, behind a product with a tensor whose other factor has no offset.
  Numbers laterOffsets;
  /// The integer that enters has at most 24 bits.
  bool hasShortSums = false;
  double gain = 1, offset = 0;
  double least = -INFINITY, most = INFINITY;

  bool isClamped() const { return least > -INFINITY || most < INFINITY; }
};

bool appendAffine(Form &form, const SdpStep &step) {
  const bool adds = step.kind == Kind::Add;
  const bool passesMiddle =
      !form.middle ||
      (form.middle->kind == step.kind &&
       (adds || (step.constants.size() > 1 && form.laterOffsets.empty() && form.offset == 0)));
  if (passesMiddle && !form.isClamped() && form.gain == 1) {
    for (size_t lane = 0; lane < form.before.gains.size(); ++lane) {
      const double constant = step.constantFor(int64_t(lane));
      double &offset = form.before.offsets[lane];
      offset = adds ? offset + constant : offset * constant;
      form.before.gains[lane] *= adds ? 1 : constant;
    }
    return true;
  }
  if (adds && step.constants.size() > 1 && form.middle && form.middle->kind == Kind::Mul &&
      !form.isClamped() && form.gain == 1 && form.laterOffsets.empty() &&
      llvm::all_of(form.before.offsets, [](double offset) { return offset == 0; })) {
    form.laterOffsets.assign(step.constants.begin(), step.constants.end());
    return true;
  }
  const double constant = step.constants.front();
  if (step.constants.size() > 1 || (!adds && constant == 0))
    return false;
  for (double *number : {&form.offset, &form.least, &form.most})
    *number = adds ? *number + constant : *number * constant;
  form.gain *= adds ? 1 : constant;
  if (form.least > form.most)
    std::swap(form.least, form.most);
  return true;
}

bool append(Form &form, const SdpStep &step) {
  if (!step.tensor && (step.kind == Kind::Add || step.kind == Kind::Mul))
    return appendAffine(form, step);
  if (!step.tensor && step.constants.size() <= 1 && step.kind != Kind::PRelu && !step.lutFunction) {
    const double bound = step.constantFor(0);
    for (double *end : {&form.least, &form.most})
      *end = step.kind == Kind::Min ? std::min(*end, bound) : std::max(*end, bound);
    return true;
  }
  return !form.isClamped() && !step.lutFunction && !std::exchange(form.middle, &step);
}

/// Without the clamps that saturation does anyway.
std::optional<Form> formOf(const Layer &layer) {
  const QuantParams &input = layer.input.feature->quantParams,
                    &output = layer.output.feature->quantParams;
  const auto lanes = size_t(layer.output.channels.size);
  Form form{{Numbers(lanes, input.scale), Numbers(lanes, layer.as<Stream>() ? input.real(0) : 0)}};
  constexpr size_t kMostShortTerms = 1 << 9;
  const auto *conv = layer.as<Convolution>();
  form.hasShortSums =
      !conv || conv->filter.lanes.size() * conv->filter.taps.size() <= kMostShortTerms;
  if (!llvm::all_of(layer.steps, [&](const SdpStep &step) { return append(form, step); }))
    return std::nullopt;
  if (output.stored(form.least) == INT8_MIN)
    form.least = -INFINITY;
  if (output.stored(form.most) == INT8_MAX)
    form.most = INFINITY;
  return form;
}

double magnitudeOf(ArrayRef<double> numbers) {
  double magnitude = 0;
  for (const double number : numbers)
    magnitude = std::max(magnitude, std::abs(number));
  return magnitude;
}

/// 16-bit operands with one shift: number = operand * 2^exponent.
struct Operands16 {
  std::vector<int16_t> operands;
  int exponent = 0;

  Operands16(ArrayRef<double> numbers, int leastExponent, int mostExponent) {
    const double wanted = std::ceil(std::log2(magnitudeOf(numbers) / INT16_MAX));
    exponent = int(std::clamp<double>(wanted, leastExponent, mostExponent));
    for (const double number : numbers)
      operands.push_back(int16_t(
          std::clamp<double>(std::round(std::ldexp(number, -exponent)), INT16_MIN, INT16_MAX)));
  }
  double operator[](size_t lane) const { return std::ldexp(operands[lane], exponent); }
};

Operands16 factors(ArrayRef<double> numbers) {
  return {numbers, -kLongestRightShift, 0};
}

/// Lowers each factor to one whose error a second factor near 1 takes back best. The product of
/// the two then has about 21 bits.
void prepareForSecondFactor(Operands16 &first, ArrayRef<double> wanted) {
  constexpr int kCandidates = 200;
  for (size_t lane = 0; lane < wanted.size(); ++lane) {
    int16_t &operand = first.operands[lane];
    const auto errorOf = [&](int candidate) {
      return std::abs(std::remainder(std::ldexp(wanted[lane] / candidate, 14 - first.exponent), 1));
    };
    for (int candidate = operand, last = std::max(operand - kCandidates, operand / 2 + 1);
         --candidate > last;)
      if (errorOf(candidate) < errorOf(operand))
        operand = int16_t(candidate);
  }
}

Operands16 terms(ArrayRef<double> numbers) {
  return {numbers, 0, kLongestLeftShift};
}

IntegerStage constantStage(const Operands16 *alu, const Operands16 *multiplier) {
  IntegerStage stage{{.enable = 1,
                      .type = !alu         ? StageType::Mul
                              : multiplier ? StageType::Both
                                           : StageType::Alu,
                      .shiftValue = uint8_t(alu ? alu->exponent : 0),
                      .truncate = uint8_t(multiplier ? -multiplier->exponent : 0),
                      .precision = Precision::Int16}};
  const auto isUniform = [](const Operands16 *all) { return !all || areAllEqual(all->operands); };
  if (isUniform(alu) && isUniform(multiplier)) {
    stage.fields.aluOperand = alu ? alu->operands.front() : 0;
    stage.fields.mulOperand = multiplier ? multiplier->operands.front() : 0;
    return stage;
  }
  stage.fields.mode = OperandMode::PerChannel;
  for (size_t lane = 0; lane < (alu ? alu : multiplier)->operands.size(); ++lane)
    for (const Operands16 *all : {alu, multiplier})
      if (all)
        stage.constants.push_back(all->operands[lane]);
  return stage;
}

IntegerStage tensorStage(const SdpStep &step) {
  return {{.enable = 1,
           .aluType = step.kind == Kind::Mul ? AluOp::Sum : step.aluOp(),
           .type = step.kind == Kind::Mul ? StageType::Mul : StageType::Alu,
           .mode = step.isPerElement() ? OperandMode::PerElement : OperandMode::PerChannel,
           .precision = Precision::Int8},
          {},
          &step};
}

class Planner {
public:
  Planner(Form form, const QuantParams &output, const HardwareConfig &config)
      : form_(std::move(form)), output_(output), config_(config),
        step_(output.scale / std::abs(form_.gain)) {
    least_ = (form_.least - form_.offset) / form_.gain;
    most_ = (form_.most - form_.offset) / form_.gain;
    if (least_ > most_)
      std::swap(least_, most_);
    for (const auto &[index, isPresent] : {std::pair(1, config.hasSdpX2), {0, config.hasSdpX1}})
      if (isPresent)
        freeStages_.push_back(index);
  }

  std::optional<IntegerPass> run() {
    const SdpStep *middle = form_.middle;
    const bool fits = !middle                     ? planAffine()
                      : !middle->tensor           ? planConstant(*middle)
                      : middle->kind == Kind::Mul ? planProduct(*middle)
                                                  : planAlu(*middle);
    return fits && clampAbove() && clampBelow() && convert() ? std::optional(pass_) : std::nullopt;
  }

private:
  bool push(IntegerStage stage) {
    if (freeStages_.empty())
      return false;
    last_ = &(pass_.stages[freeStages_.pop_back_val()] = std::move(stage));
    return true;
  }

  /// No finer than a 16-bit multiplier can reach.
  double reachable(double unit) const {
    return std::max(unit, magnitudeOf(form_.before.gains) / INT16_MAX);
  }

  /// An offset that all lanes share needs no stage, since the output converter can add it.
  double sharedOffset() const {
    const Numbers &offsets = form_.before.offsets;
    return areAllEqual(offsets) && std::abs(offsets[0]) < 0x1p12 * step_ ? offsets[0] : 0;
  }

  /// One stage, after which real = unit * integer + zero in every lane.
  bool normalize(double unit, double zero, bool isFirstOfTwo = false) {
    Affine &value = form_.before;
    Numbers ratios, shifts;
    for (const double gain : value.gains)
      ratios.push_back(gain / unit);
    Operands16 multiplier = factors(ratios);
    if (isFirstOfTwo)
      prepareForSecondFactor(multiplier, ratios);
    for (size_t lane = 0; lane < ratios.size(); ++lane)
      shifts.push_back(multiplier[lane] == 0 ? 0
                                             : (value.offsets[lane] - zero) / value.gains[lane]);
    const Operands16 alu = terms(shifts);

    // The error of a factor counts at an ordinary size of the result.
    constexpr double kOrdinarySteps = 32;
    pass_.errorSteps = 0;
    for (size_t lane = 0; lane < ratios.size(); ++lane) {
      double &gain = value.gains[lane], &offset = value.offsets[lane];
      offset -= gain * alu[lane];
      gain = multiplier[lane] == 0 ? unit : gain / multiplier[lane];
      pass_.errorSteps = std::max({pass_.errorSteps, std::abs(offset - zero) / step_,
                                   std::abs(gain / unit - 1) * kOrdinarySteps});
    }
    unit_ = unit;
    zero_ = zero;
    return push(constantStage(&alu, &multiplier));
  }

  bool planAffine() {
    constexpr double kNegligibleSteps = 2e-3;
    const bool hasSpareStage = freeStages_.size() > 1 && !std::isfinite(most_);
    // Each rounding that differs from a quantised model's makes more of them in the next layer.
    const bool isExact = hasSpareStage && output_.source == QuantParams::Source::Model;
    const double zero = std::isfinite(least_)  ? least_
                        : std::isfinite(most_) ? most_
                                               : sharedOffset();
    if (!normalize(reachable(std::ldexp(step_, -kFractionBits)), zero, isExact))
      return false;
    const bool refines = isExact || (hasSpareStage && pass_.errorSteps > kNegligibleSteps);
    return !refines || normalize(unit_, zero_);
  }

  /// The ALU's operands for these real numbers.
  Operands16 bounds(Numbers numbers) const {
    constexpr double kFarthest = 1024 << kFractionBits;
    for (double &number : numbers)
      number = std::clamp((number - zero_) / unit_, -kFarthest, kFarthest);
    return terms(numbers);
  }

  bool planConstant(const SdpStep &step) {
    Numbers constants;
    for (size_t lane = 0; lane < form_.before.gains.size(); ++lane)
      constants.push_back(step.constantFor(int64_t(lane)));
    if (!normalize(reachable(std::ldexp(step_, -kFractionBits)), 0) ||
        (step.kind == Kind::PRelu && magnitudeOf(constants) > INT16_MAX))
      return false;
    const bool multiplies = step.kind == Kind::PRelu;
    const Operands16 operands = multiplies ? factors(constants) : bounds(constants);
    IntegerStage stage =
        multiplies ? constantStage(nullptr, &operands) : constantStage(&operands, nullptr);
    if (multiplies)
      stage.fields.act = Activation::Prelu;
    else
      stage.fields.aluType = step.aluOp();
    return push(std::move(stage));
  }

  /// The ALU can only shift its operand, so the unit is the operand's step over a power of two.
  bool planAlu(const SdpStep &step) {
    constexpr double kLongestShift = 22;
    const QuantParams &quantParams = step.tensor.feature->quantParams;
    const double shift =
        std::min({std::max(std::ceil(std::log2(quantParams.scale / step_)) + kFractionBits, 0.0),
                  std::floor(std::log2(quantParams.scale / reachable(0))), kLongestShift});
    const bool adds = step.kind == Kind::Add;
    const double zero = !adds                   ? quantParams.real(0)
                        : std::isfinite(least_) ? least_ - quantParams.real(0)
                                                : sharedOffset();
    if (shift < 0 || step.kind == Kind::PRelu ||
        !normalize(quantParams.scale / std::exp2(shift), zero))
      return false;
    zero_ += adds ? quantParams.real(0) : 0;
    IntegerStage stage = tensorStage(step);
    stage.fields.shiftValue = uint8_t(shift);
    return push(std::move(stage));
  }

  bool planProduct(const SdpStep &step) {
    const QuantParams &quantParams = step.tensor.feature->quantParams;
    // The product then comes first. It is exact, unless a long sum makes it overflow.
    if (!form_.laterOffsets.empty()) {
      for (double &gain : form_.before.gains)
        gain *= quantParams.scale;
      form_.before.offsets = form_.laterOffsets;
      return form_.hasShortSums && quantParams.zeroPoint == 0 && push(tensorStage(step)) &&
             planAffine();
    }
    // The factor magnifies the rounding before it by up to 2^8.
    if (!normalize(reachable(std::ldexp(step_ / quantParams.scale, -kFractionBits - 6)), 0))
      return false;
    unit_ *= quantParams.scale;
    if (quantParams.zeroPoint == 0)
      return push(tensorStage(step));
    IntegerStage &y = pass_.stages.back() = tensorStage(step);
    y.fields.mulCvt = {.enable = 1, .offset = quantParams.zeroPoint};
    freeStages_.clear();
    last_ = nullptr;
    return config_.hasSdpY;
  }

  bool clampAbove() {
    if (!std::isfinite(most_))
      return true;
    const Operands16 bound = bounds({most_});
    IntegerStage stage = constantStage(&bound, nullptr);
    stage.fields.aluType = AluOp::Min;
    return push(std::move(stage));
  }

  /// ReLU does it if the integer 0 stands for the bound.
  bool clampBelow() {
    if (!std::isfinite(least_))
      return true;
    if (!last_ || last_->fields.act != Activation::None || std::abs(least_ - zero_) > unit_)
      return false;
    last_->fields.act = Activation::Relu;
    return true;
  }

  bool convert() {
    const double ratio = form_.gain * unit_ / output_.scale;
    const double storedZero =
        (form_.gain * zero_ + form_.offset) / output_.scale + output_.zeroPoint;
    if (std::abs(storedZero / ratio) > INT32_MAX)
      return false;
    pass_.output = converterFor(ratio);
    pass_.output.offset = int32_t(std::lround(-storedZero / ratio));
    return true;
  }

  Form form_;
  const QuantParams &output_;
  const HardwareConfig &config_;
  /// The result's step and the clamp, as they are before the form's last map.
  double step_, least_, most_;
  /// What the integer stands for, once it is normalised.
  double unit_ = 1, zero_ = 0;
  SmallVector<int, 2> freeStages_;
  IntegerStage *last_ = nullptr;
  IntegerPass pass_;
};

} // namespace

Converter converterFor(double ratio) {
  const Operands16 multiplier = factors({ratio});
  return {.scale = multiplier.operands[0], .truncate = uint8_t(-multiplier.exponent), .enable = 1};
}

std::optional<IntegerPass> planIntegerPass(const Layer &layer, const Hardware &hardware) {
  IntegerPass pass;
  if (layer.steps.empty())
    return pass;
  if (layer.as<Stream>() && layer.steps.size() == 1 && layer.steps.front().lutFunction) {
    pass.stages.back().fields = {
        .enable = 1, .act = Activation::Lut, .precision = Precision::Int16};
    return hardware.config.hasCdp || hardware.config.hasSdpLut ? std::optional(pass) : std::nullopt;
  }
  std::optional<Form> form = formOf(layer);
  return form ? Planner(std::move(*form), layer.output.feature->quantParams, hardware.config).run()
              : std::nullopt;
}

bool isWorthOnePass(const Layer &layer, const Hardware &hardware) {
  // A second pass would cost a convolution a rounding of its own, of up to half a step.
  const std::optional<IntegerPass> pass = planIntegerPass(layer, hardware);
  return pass && pass->errorSteps <= (layer.as<Convolution>() ? 0.25 : 0.02);
}

bool changesNothing(const Layer &layer) {
  const QuantParams &quantParams = layer.input.feature->quantParams;
  if (!layer.as<Stream>() || !quantParams.isSameAs(layer.output.feature->quantParams))
    return false;
  const std::optional<Form> form = formOf(layer);
  return form && !form->middle && !form->isClamped() && form->gain == 1 && form->offset == 0 &&
         llvm::all_of(form->before.gains, [&](double gain) { return gain == quantParams.scale; }) &&
         llvm::all_of(form->before.offsets,
                      [&](double offset) { return offset == quantParams.real(0); });
}

} // namespace dlac::nvdla::backend
