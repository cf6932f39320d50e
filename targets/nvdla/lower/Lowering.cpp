#include "targets/nvdla/lower/Lowering.h"

#include "analysis/Demands.h"
#include "analysis/NodeKinds.h"
#include "analysis/WeightKind.h"
#include "ir/ops/Elementwise.h"
#include "ir/ops/MatMul.h"
#include "ir/ops/Movement.h"
#include "ir/ops/integer/IntegerLayers.h"
#include "passes/Match.h"
#include "quant/loops/UnrollLoops.h"
#include "support/Half.h"
#include "targets/nvdla/legalize/Ports.h"
#include "targets/nvdla/legalize/fp16/Fp16.h"
#include "targets/nvdla/lower/Precisions.h"
#include "targets/nvdla/lower/ops/Lookup.h"

#include <llvm/ADT/DenseSet.h>
#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {
namespace {

Rules allRules(const Hardware &hardware) {
  Rules rules;
  for (const Rules &family : {convolutionRules(hardware), elementwiseRules(hardware),
                              movementRules(), normalizationRules(), poolingRules(),
                              quantizationRules(hardware), resizeRules(), softmaxRules(hardware)})
    llvm::append_range(rules, family);
  return rules;
}

std::string portViolation(const TensorType &type) {
  if (product(type.sizes()) == 0)
    return text(type, " has no elements");
  if (llvm::any_of(type.sizes(), [](int64_t size) { return size > budget::kAxisSize; }))
    return text(type, " has an axis longer than ", budget::kAxisSize);
  if (isFloat(type.element) ? elementBits(type.element) < 16 : elementBits(type.element) > 8)
    return text(type.element, " does not fit the hardware's numbers");
  return {};
}

/// The type of an input that nothing reads does not matter, and indices are stored as floats.
std::string portViolation(const Value &value) {
  return portViolation(value.isUsed() && !holdsIndices(value)
                           ? value.type()
                           : TensorType{ElementType::F32, value.shape()});
}

Constraint holdsNumbers() {
  return {"Axes have 1 to 2^24 elements, which are floats of 16 bits or more, bytes, booleans or "
          "the indices of a lookup.",
          [](const Node &node) {
            std::string violation = portViolation(*node.output());
            for (const Value *input : node.inputs())
              if (violation.empty() && input && !input->constant())
                violation = portViolation(*input);
            return violation;
          }};
}

/// Whether an application would recognise it: all that lies before the channels, the channels, and
/// all that lies after them, with nothing reordered. NCHW and NHWC both are.
bool isPlain(const Factors &factors) {
  const Factors simple = simplified(factors);
  return llvm::count_if(simple, [](const Factor &factor) { return factor.isChannel; }) <= 1 &&
         simple == withDensePixels(simple);
}

/// The layout in which a value is best given to its users, as a view of that value.
std::optional<Layout> wantedLayout(const Value &value) {
  const Node *user = value.soleUser();
  if (user &&
      (user->as<CastOp>() || (user->as<ReshapeOp>() && user->output()->rank() > value.rank())))
    return wantedLayout(*user->output());
  if (const auto *transpose = user ? user->as<TransposeOp>() : nullptr) {
    std::optional<Layout> layout = wantedLayout(*user->output());
    if (!layout)
      return std::nullopt;
    const Lanes lanes = identityLanes(layout->channels());
    const auto view = transposed({nullptr, layout->factors, lanes}, user->output()->sizes(),
                                 inverted(transpose->permutation));
    if (!view || view->lanes != lanes || !isPlain(view->factors))
      return std::nullopt;
    return Layout{view->factors, layout->height, layout->width};
  }
  const bool isMatrix = llvm::any_of(value.users(), [](const Node *reader) {
    return reader->as<MatMulOp>() && !reader->as<MatMulOp>()->transposeA;
  });
  return layoutOf(value.sizes(), isMatrix ? value.rank() - 1 : usualChannelAxis(value.rank()));
}

NamedView addPort(Network &network, Role role, StringRef name, const Value &value,
                  const Layout &layout) {
  Feature &feature = network.addFeature(layout.channels(), layout.height, layout.width, role);
  return {name.str(),
          value.type(),
          {&feature, simplified(layout.factors), identityLanes(feature.channels)}};
}

void requireUsablePort(StringRef kind, StringRef name, const Value &value) {
  std::string violation = portViolation(value);
  if (violation.empty())
    violation = rangeViolation(&value, "a constant", kHalfMax);
  if (!violation.empty())
    refuse(kind, " ", quoted(name), ": ", violation, "; the C target accepts it");
}

void lowerInput(Context &context, const Value &input, const PeeledPort &port) {
  requireUsablePort("input", input.name, input);
  context.setLayerName(text("input ", quoted(input.name)));
  const Layout layout =
      wantedLayout(*port.stored).value_or(layoutOf(input.sizes(), usualChannelAxis(input.rank())));
  Network &network = context.network();
  network.inputs.push_back(addPort(network, Role::Input, input.name, input, layout));
  network.inputs.back().scale = port.scale;
  noteQuantParams(*port.stored, *network.inputs.back().view.feature);
  context.define(port.stored, network.inputs.back().view);
}

void lowerOutput(Context &context, const GraphOutput &output, const PeeledPort &port) {
  requireUsablePort("output", output.name, *output.value);
  if (const Node *producer = port.stored->producer())
    context.setLayerName(producer->describe());
  else
    context.setLayerName(text("output ", quoted(output.name)));
  if (!port.stored->constant())
    context.network().hardware.precision = context.precisionOf(port.stored);
  const Operand x = context.operand(port.stored);
  Layout layout = x.ownLayout();
  if (!isPlain(layout.factors))
    layout = layoutOf(x.shape, channelAxisOf(x.view, x.shape));
  const Placed placed = context.placeInLanes(x.view, layout, identityLanes(layout.channels()));
  Network &network = context.network();
  network.outputs.push_back(addPort(network, Role::Output, output.name, *output.value, layout));
  context.addCopy(placed.box, network.outputs.back().view.feature->whole());
  network.outputs.back().scale = port.scale;
  if (const Value &real = *output.value;
      port.scale && !real.name.empty() && real.element() == ElementType::F32)
    network.results.push_back({real.name, real.type(), x.view, port.scale});
}

View lowerNode(Context &context, const Rule &rule, const Node &node, const Settings &settings) {
  const Value &result = *node.output();
  // Conversions come first, so that every feature from here on is the node's own.
  for (const Value *input : node.inputs())
    if (input && !input->constant())
      context.operand(input);
  const bool isFp16InInt8 = context.network().hardware.precision != settings.hardware.precision;
  // The conversion itself rounds and saturates.
  if (isFp16InInt8 && node.as<FakeQuantizeOp>()) {
    const Operand x = context.operand(node.input());
    return converted(context, result, context.settle(x, x.ownLayout()).view);
  }
  const auto firstNewFeature = int(context.network().features.size());
  const View view = rule.lower(context, node).view;
  if (view.feature->id >= firstNewFeature)
    noteQuantParams(result, *view.feature);
  return isFp16InInt8 && node.as<QuantizeOp>() ? converted(context, result, view) : view;
}

/// The model's own tensor, for verification, in a view of one whose channels were equalised.
std::optional<NamedView> originalOf(const Value &value, View view) {
  if (!value.measured || !value.measured->original)
    return std::nullopt;
  const Original &original = *value.measured->original;
  const Ints sizes = value.sizes();
  if (!isChannelAxis(view, sizes, original.axis))
    return std::nullopt;
  const Lanes lanes = std::exchange(view.lanes, {});
  PortScale scale{rowMajorStrides(sizes)[original.axis]};
  for (const auto [position, factor] : llvm::zip(original.positions, original.factors)) {
    view.lanes.push_back(lanes[position]);
    scale.scales.push_back(1 / factor);
  }
  scale.offsets.resize(scale.scales.size());
  return NamedView{original.name, value.type(), std::move(view), std::move(scale)};
}

WinogradUse winogradUseOf(const Node &node, const ValueRanges &ranges, const Demands &demands) {
  // Direct mode sums whole numbers exactly, and an edge filter on a bright image rests on that.
  if (demands.of(node.output()).forbidsSharedErrors() ||
      (sumsProducts(node) && weightKind(node) == WeightKind::Integers))
    return WinogradUse::Never;
  // Data may go somewhat past the samples.
  const ValueRange input = ranges[node.input()];
  const double most = std::min(input.proven.magnitude(), 4 * input.expected.magnitude());
  return most <= kHalfMax / 4 ? WinogradUse::AsItIs : WinogradUse::WithHeadroom;
}

} // namespace

Operand Context::operand(const Value *value) {
  if (value->constant()) {
    Operand x = constant(*value->constant());
    if (const QuantizedTensor *quantized = value->quantized();
        quantized && quantized->scales.elementCount() == 1)
      x.view.feature->quantScale = std::abs(quantized->scales.data<float>().front());
    return x;
  }
  if (precisionOf(value) == network().hardware.precision)
    return {views_.lookup(value), value->sizes()};
  if (!convertedViews_.count(value))
    convertedViews_[value] = converted(*this, *value, views_.lookup(value));
  return {convertedViews_.lookup(value), value->sizes()};
}

std::vector<OperatorSupport> supportedOperators(const Hardware &hardware) {
  std::vector<OperatorSupport> operators;
  const Constraint keepsNumbers = keepsItsNumbers(hardware);
  for (Rule &rule : allRules(hardware)) {
    rule.constraints.push_back(holdsNumbers());
    rule.constraints.push_back(keepsNumbers);
    if (!hardware.config.hasFp16)
      rule.constraints.push_back(hasIntegerForm(hardware));
    else if (hardware.precision == Precision::Int8)
      rule.constraints.push_back(hasIntegerOrHalfForm(hardware));
    for (Constraint &constraint : rule.constraints)
      constraint.violation = [violation = constraint.violation](const Node &node) {
        return isPortScale(node) ? "" : violation(node);
      };
    operators.push_back({rule.op, std::move(rule.constraints)});
  }
  // The layers that express-in-real-numbers has left.
  const Constraint takesBytes{
      "It is part of a layer from 8 bits to 8 bits with constant scales, other than a division, a "
      "norm, a logarithm or a recurrent layer.",
      [](const Node &) {
        return "the hardware has no form of this fixed-point arithmetic: it takes layers from 8 "
               "bits "
               "to 8 bits with constant scales";
      }};
  for (const char *op :
       {IntegerConvOp::kName, IntegerMatMulOp::kName, IntegerPoolOp::kName, IntegerResizeOp::kName,
        IntegerSoftmaxOp::kName, LookupOp::kName, QuantizeAwayOp::kName, RequantizeOp::kName})
    operators.push_back({op, {takesBytes}});
  return operators;
}

void lowerGraph(const Graph &graph, const Settings &settings, Network &network) {
  const Rules rules = allRules(network.hardware);
  Context context(network, graph);
  const Demands demands(graph);
  llvm::DenseSet<const Node *> peeled;
  for (const Value *input : graph.inputs()) {
    PeeledPort port = peelInput(*input);
    if (const Value &rounded = roundedOnArrival(*port.stored, settings.hardware);
        &rounded != port.stored) {
      port.nodes.push_back(rounded.producer());
      port.stored = &rounded;
    }
    peeled.insert(port.nodes.begin(), port.nodes.end());
    network.hardware.precision = precisionFor(*port.stored, settings);
    lowerInput(context, *input, port);
  }
  std::vector<PeeledPort> outputs;
  for (const GraphOutput &output : graph.outputs()) {
    const PeeledPort &port = outputs.emplace_back(peelOutput(*output.value));
    peeled.insert(port.nodes.begin(), port.nodes.end());
  }
  for (const Node &node : graph.nodes()) {
    if (peeled.contains(&node))
      continue;
    const auto rule = llvm::find_if(rules, [&](const Rule &r) { return node.op().name() == r.op; });
    assert(rule != rules.end());
    context.setLayerName(node.describe());
    const Value *result = node.output();
    network.hardware.precision = precisionFor(node, context, settings);
    const size_t firstLayer = network.layers.size();
    const View view = lowerNode(context, *rule, node, settings);
    for (Layer &layer : llvm::drop_begin(network.layers, firstLayer))
      if (auto *conv = layer.as<Convolution>())
        conv->winograd = winogradUseOf(node, context.ranges, demands);
    context.define(result, view);
    if (!result->name.empty() && !quant::isOnlyKey(result->name) &&
        result->element() == ElementType::F32)
      network.results.push_back({result->name, result->type(), view});
    else if (std::optional<NamedView> original = originalOf(*result, view))
      network.results.push_back(std::move(*original));
  }
  for (const auto &[output, port] : llvm::zip(graph.outputs(), outputs))
    lowerOutput(context, output, port);
  network.hardware.precision = settings.hardware.precision;
}

} // namespace dlac::nvdla::backend
