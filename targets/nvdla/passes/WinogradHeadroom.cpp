#include "targets/nvdla/passes/WinogradHeadroom.h"

#include <llvm/ADT/DenseMap.h>

namespace dlac::nvdla::backend {
namespace {

using Kind = SdpStep::Kind;

constexpr int kExponent = -2;
constexpr float kFactor = 0.25F;

/// Whether the weights keep their digits and their range when they are scaled either way.
bool canBeScaled(const Filter &filter) {
  const float largest = measureWeights(filter.values.data<float>()).largestMagnitude;
  return filter.scales.empty() && largest <= 0x1p12F && largest >= 0x1p-9F;
}

/// The same function of an operand and with a result that are both scaled.
std::shared_ptr<const LutFunction> scaledLut(const LutFunction &lutFunction) {
  LutFunction scaled = lutFunction;
  scaled.function = [f = lutFunction.function](double x) { return kFactor * f(x / kFactor); };
  for (Table *table : {&scaled.fit.small, &scaled.fit.large}) {
    table->start *= kFactor;
    table->exponent += kExponent;
    for (double &entry : table->entries)
      entry *= kFactor;
  }
  return std::make_shared<LutFunction>(std::move(scaled));
}

bool isFactor(const SdpStep &step) {
  return step.kind == Kind::Mul || step.kind == Kind::PRelu;
}

} // namespace

WinogradHeadroom::WinogradHeadroom(Network &network)
    : network_(network), classes_(network.features.size()) {
  std::vector<int> fixed;
  for (const Feature &feature : network.features)
    if (feature.role == Role::Input || feature.role == Role::Output ||
        feature.precision != Precision::Fp16)
      fixed.push_back(feature.id);
  for (const Layer &layer : network.layers) {
    const int output = layer.output.feature->id;
    if (!layer.as<Convolution>())
      classes_.join(output, layer.input.feature->id);
    if (layer.as<ResponseNorm>() || layer.as<HostSoftmax>() || layer.isInt8())
      fixed.push_back(layer.input.feature->id);
    for (const SdpStep &step : layer.steps) {
      if (step.tensor && isFactor(step))
        fixed.push_back(step.tensor.feature->id);
      else if (step.tensor)
        classes_.join(output, step.tensor.feature->id);
      // A first guess spans all of fp16's range.
      if (step.lutFunction && !step.lutFunction->isFinal)
        fixed.push_back(output);
    }
  }
  classes_.compress();
  isFixed_.resize(classes_.getNumClasses());
  filters_.resize(classes_.getNumClasses());
  for (const int id : fixed)
    isFixed_[classes_[id]] = true;
  for (const Layer &layer : network.layers)
    if (const auto *conv = layer.as<Convolution>())
      for (const Box &side : {layer.input, layer.output})
        filters_[classOf(side)].push_back(&conv->filter);
}

bool WinogradHeadroom::allows(const Layer &layer) {
  const WinogradUse use = layer.as<Convolution>()->winograd;
  if (use != WinogradUse::WithHeadroom)
    return use == WinogradUse::AsItIs;
  const unsigned input = classOf(layer.input);
  for (const Filter *filter : std::exchange(filters_[input], {}))
    isFixed_[input] = isFixed_[input] || !canBeScaled(*filter);
  return !isFixed_[input];
}

void WinogradHeadroom::apply() {
  std::vector<bool> isScaled(classes_.getNumClasses());
  for (const Layer &layer : network_.layers)
    if (const auto *conv = layer.as<Convolution>(); conv &&
                                                    conv->plan.mode == ConvPlan::Mode::Winograd &&
                                                    conv->winograd == WinogradUse::WithHeadroom)
      isScaled[classOf(layer.input)] = true;

  llvm::DenseMap<const LutFunction *, std::shared_ptr<const LutFunction>> lutFunctions;
  for (Layer &layer : network_.layers) {
    const bool scalesOutput = isScaled[classOf(layer.output)];
    if (auto *conv = layer.as<Convolution>();
        conv && scalesOutput != isScaled[classOf(layer.input)])
      conv->filter.scales.assign(conv->filter.kernelCount(), scalesOutput ? kFactor : 1 / kFactor);
    for (SdpStep &step : layer.steps) {
      if (!scalesOutput || isFactor(step))
        continue;
      for (float &constant : step.constants)
        constant *= kFactor;
      if (const std::shared_ptr<const LutFunction> lutFunction = step.lutFunction) {
        if (!lutFunctions.count(lutFunction.get()))
          lutFunctions[lutFunction.get()] = scaledLut(*lutFunction);
        step.lutFunction = lutFunctions[lutFunction.get()];
      }
    }
  }
  for (Feature &feature : network_.features)
    if (feature.contents && isScaled[classes_[feature.id]]) {
      feature.contents = feature.contents.clone();
      for (float &number : feature.contents.mutableData<float>())
        number *= kFactor;
    }
  for (NamedView &result : network_.results)
    if (isScaled[classes_[result.view.feature->id]])
      result.scale = {1, {1 / kFactor}, {0}};
}

} // namespace dlac::nvdla::backend
