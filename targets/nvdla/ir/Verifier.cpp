#include "targets/nvdla/ir/Verifier.h"

#include "targets/nvdla/ir/LiveScratch.h"
#include "targets/nvdla/ir/sdp/Formula.h"
#include "targets/nvdla/ir/sdp/Stages.h"

namespace dlac::nvdla::backend {
namespace {

/// No size, stride or count is larger, so that a product of two fits.
constexpr int64_t kLargestSize = INT32_MAX;

template <class... Parts>
void require(bool holds, const Parts &...fault) {
  if (!holds)
    refuse(fault...);
}

void requireWithin(StringRef what, int64_t value, int64_t least, int64_t most = kLargestSize) {
  require(value >= least && value <= most, what, " is ", value, ", outside ", least, "..", most);
}

void requireEqual(StringRef what, int64_t value, int64_t wanted) {
  require(value == wanted, what, " is ", value, ", not ", wanted);
}

std::string labelOf(const Feature &feature) {
  return text("%", feature.id);
}

bool overlap(Span a, Span b) {
  return intersection(a, b).size > 0;
}

/// Checks one layer on its own.
class LayerChecker {
public:
  LayerChecker(const Layer &layer, const Hardware &hardware, Form form)
      : layer_(layer), input_(layer.input), output_(layer.output),
        hardware_(hardwareOf(layer, hardware)), form_(form) {}

  void run() {
    for (const Box &box : layer_.reads()) {
      require(layer_.as<Conversion>() || box.feature->precision == hardware_.precision,
              labelOf(*box.feature), " is ", name(box.feature->precision), ", but the result is ",
              name(hardware_.precision));
      require(!box.feature->pixels || (layer_.as<Convolution>() && box.feature == input_.feature),
              labelOf(*box.feature), " is an image, which only a convolution can read");
    }
    require(layer_.as<Stream>() || layer_.as<Convolution>() ||
                (layer_.steps.empty() && !layer_.pooling),
            "only a stream or a convolution has steps or pooling");
    std::visit([&](const auto &head) { check(head); }, layer_.head);
    for (const SdpStep &step : layer_.steps)
      check(step);
    require(form_ < Form::Legal || layer_.isInt8() ||
                assignStages(layer_.steps, hardware_).has_value(),
            "its steps do not fit one pass of the SDP");
    require(!layer_.pooling || !layer_.pooling->hasRowsInSdp || canPoolRowsInSdp(layer_, hardware_),
            "the SDP takes only the rows of a maximum with no other steps, one for each stage");
    if (layer_.pooling)
      checkPooling(layer_.pooling->window2d);
    requireEqual("the result's height", output_.rows.size, height_);
    requireEqual("the result's width", output_.columns.size, width_);
  }

private:
  void checkChannelsAreKept() const {
    requireEqual("the result's channel count", output_.channels.size, input_.channels.size);
  }

  /// Takes the height and the width to those of the window's result.
  void applyWindow(const Window2d &window) {
    for (const WindowAxis &axis : {window.rows, window.columns}) {
      requireWithin("an output count", axis.outputs, 1);
      requireWithin("a kernel size", axis.kernel, 1);
      requireWithin("a stride", axis.stride, 1);
      requireWithin("a dilation", axis.dilation, 1);
      requireWithin("a pad", axis.pad, -kLargestSize);
    }
    requireWithin("the image count", window.images, 1);
    require(height_ % window.images == 0, height_, " rows are not ", window.images, " images");
    height_ = window.images * window.rows.outputs;
    width_ = window.columns.outputs;
  }

  void checkPooling(const Window2d &window) {
    for (const WindowAxis &axis : {window.rows, window.columns}) {
      requireWithin("a pooling kernel size", axis.kernel, 1, limit::kPoolKernel);
      requireWithin("a pooling stride", axis.stride, 1, limit::kPoolStride);
      requireEqual("a pooling dilation", axis.dilation, 1);
    }
    applyWindow(window);
  }

  void check(const Stream &) const { checkChannelsAreKept(); }

  void check(const Conversion &) const {
    checkChannelsAreKept();
    require((input_.feature->precision == Precision::Int16) !=
                (hardware_.precision == Precision::Int16),
            "no conversion leads from ", name(input_.feature->precision), " to ",
            name(hardware_.precision));
  }

  void check(const InPlace &) {
    const Box &alias = input_.feature->aliasOf;
    require(input_.isWhole() && alias.feature == output_.feature &&
                alias.channels == output_.channels && alias.rows == output_.rows &&
                alias.columns == output_.columns,
            labelOf(*input_.feature), " is not an alias of the result");
    height_ = output_.rows.size;
    width_ = output_.columns.size;
  }

  void check(const HostSoftmax &softmax) const {
    checkChannelsAreKept();
    requireWithin("the row count", softmax.rows, 1);
    requireWithin("the row length", softmax.length, 1, UINT16_MAX);
    requireEqual("the rows' atom count", softmax.rows * hardware_.surfaces(softmax.length),
                 hardware_.surfaces(input_.channels.size) * input_.pixels());
  }

  void check(const ResponseNorm &norm) const {
    checkChannelsAreKept();
    requireWithin("the window", norm.window, ResponseNorm::kNoWindow, limit::kLrnWindow);
    check(norm.lutFunction.get());
  }

  void check(const Rearrangement &moves) {
    // In double, which holds all that is in range exactly and cannot overflow.
    const auto checkReach = [&](const Box &box, auto side, int64_t firstPixel) {
      double surfaces[2] = {}, pixels[2] = {double(firstPixel), double(firstPixel)};
      for (const Rearrangement::Loop &loop : moves.loops) {
        const Rearrangement::Offset step = loop.*side;
        surfaces[step.surfaces > 0] += double(loop.count - 1) * double(step.surfaces);
        pixels[step.pixels > 0] += double(loop.count - 1) * double(step.pixels);
      }
      require(surfaces[0] >= 0 && surfaces[1] < double(hardware_.surfaces(box.channels.size)) &&
                  pixels[0] >= 0 && pixels[1] < double(box.pixels()),
              "its loops leave ", labelOf(*box.feature));
      require(box.feature->needsDenseRows, labelOf(*box.feature), " needs dense rows");
    };
    double atoms = 1;
    for (const Rearrangement::Loop &loop : moves.loops) {
      requireWithin("a loop's count", loop.count, 1);
      atoms *= double(loop.count);
    }
    checkReach(input_, &Rearrangement::Loop::from, moves.firstPixel);
    checkReach(output_, &Rearrangement::Loop::to, 0);
    const int64_t wanted = hardware_.surfaces(output_.channels.size) * output_.pixels();
    require(atoms == double(wanted), "its loops move ", atoms, " atoms, not ", wanted);
    height_ = output_.rows.size;
    width_ = output_.columns.size;
  }

  void check(const WeightPacking &packing) {
    requireWithin("the kernel count", packing.kernels, 1);
    requireWithin("the tap count", packing.taps, 1, limit::kConvKernel * limit::kConvKernel);
    require(input_.coversAllPixels() && input_.feature->needsDenseRows &&
                input_.channels.size % hardware_.atomLanes() == 0,
            "it needs whole atoms of all pixels of ", labelOf(*input_.feature), ", in dense rows");
    const int64_t filterPixels = packing.kernels * packing.taps;
    require(input_.pixels() % filterPixels == 0, input_.pixels(), " pixels are no whole filters");
    require(output_.isWhole() && output_.channels.size == hardware_.atomLanes(),
            "it must write a whole feature of one atom's channels");
    height_ = input_.pixels() / filterPixels;
    width_ = filterPixels * hardware_.surfaces(input_.channels.size);
  }

  void checkComputedWeights(const Convolution &conv) const {
    const Filter &filter = conv.filter;
    const Box &weights = conv.computedWeights;
    const Feature &feature = *weights.feature;
    const auto isPlain = [](const Filter::Line &line) { return line.group == 0; };
    require(filter.values && filter.values.elementCount() == 0 &&
                llvm::all_of(filter.kernels, isPlain) && llvm::all_of(filter.lanes, isPlain) &&
                filter.lanes.size() % hardware_.atomLanes() == 0,
            "computed weights need a dense filter of whole atoms, without values");
    requireEqual("the weights' row count", weights.rows.size, conv.window2d.images);
    requireEqual("the weights' atom count", weights.columns.size,
                 filter.kernelCount() * filter.tapCount() *
                     hardware_.surfaces(int64_t(filter.lanes.size())));
    require(feature.role == Role::Scratch && feature.holdsWeights && !feature.aliasOf &&
                weights.columns.begin == 0 && feature.channels == hardware_.atomLanes() &&
                feature.storedWidth * hardware_.atomBytes() % limit::kWeightAlignmentBytes == 0 &&
                feature.offsetBytes % limit::kWeightAlignmentBytes == 0,
            labelOf(feature),
            " must be scratch of one surface that holds weights, in rows at multiples of ",
            limit::kWeightAlignmentBytes, " bytes");
    require(conv.plan.mode == ConvPlan::Mode::Direct && !conv.plan.compressed &&
                (form_ < Form::Planned || conv.window2d.images == 1),
            "a plan for computed weights is direct and uncompressed, for one image");
    require(feature.quantParams.zeroPoint == 0 && input_.feature->quantParams.zeroPoint == 0,
            "with computed weights, neither operand may have a zero point");
  }

  static void check(const Filter &filter) {
    require(filter.values && filter.values.element() == ElementType::F32, "it needs f32 weights");
    require(filter.scales.empty() || filter.scales.size() == filter.kernels.size(), "it has ",
            filter.scales.size(), " scales for ", filter.kernels.size(), " kernels");
    require(filter.quantScales.empty() || filter.quantScales.size() == filter.kernels.size(),
            "it has ", filter.quantScales.size(), " quant_scales for ", filter.kernels.size(),
            " kernels");
    // The least and the largest offset among the taps, and among each group's lanes.
    using Bounds = std::pair<int64_t, int64_t>;
    const auto widen = [](std::optional<Bounds> &bounds, int64_t offset) {
      bounds = bounds ? Bounds{std::min(bounds->first, offset), std::max(bounds->second, offset)}
                      : Bounds{offset, offset};
    };
    std::optional<Bounds> taps;
    std::map<int32_t, std::optional<Bounds>> lanes;
    for (const int64_t tap : filter.taps)
      if (tap != Filter::kZeroTap)
        widen(taps, tap);
    for (const Filter::Line &lane : filter.lanes)
      if (lane.group >= 0)
        widen(lanes[lane.group], lane.offset);
    for (const Filter::Line &kernel : filter.kernels)
      if (const std::optional<Bounds> &own = lanes[kernel.group]; own && taps)
        for (const int64_t offset : {own->first + taps->first, own->second + taps->second})
          requireWithin("a weight's index", kernel.offset + offset, 0,
                        filter.values.elementCount() - 1);
  }

  void check(const Convolution &conv) {
    const Window2d &window = conv.window2d;
    applyWindow(window);
    conv.computedWeights ? checkComputedWeights(conv) : check(conv.filter);
    requireEqual("the kernel count", conv.filter.kernelCount(), output_.channels.size);
    requireWithin("the lane count", int64_t(conv.filter.lanes.size()), 1, input_.channels.size);
    requireEqual("the tap count", conv.filter.tapCount(),
                 window.rows.kernel * window.columns.kernel);
    if (form_ >= Form::Legal)
      for (const WindowAxis &axis : {window.rows, window.columns}) {
        requireWithin("a kernel size", axis.kernel, 1, limit::kConvKernel);
        requireWithin("a dilation", axis.dilation, 1, limit::kConvDilation);
      }
    if (form_ >= Form::Planned || conv.plan.kernels != 0)
      check(conv.plan);
  }

  void check(const ConvPlan &plan) const {
    require(plan.kernels != 0, "it has no plan");
    for (const int64_t size : {plan.kernels, plan.rows, plan.columns})
      requireWithin("a tile's size", size, 1);
    requireWithin("the joined row count", plan.joinedRows, 1, 4);
    requireWithin("the column alignment", plan.columnAlignment, 1, hardware_.atomBytes());
    requireWithin("the data bank count", plan.dataBanks, 1, hardware_.config.bankCount - 1);
    requireWithin("the weight bank count", plan.weightBanks, 1,
                  hardware_.config.bankCount - plan.dataBanks);
    require((plan.mode == ConvPlan::Mode::Image) == input_.feature->pixels.has_value(),
            "image mode is for images, and images need it");
  }

  void check(const LutFunction *lut) const {
    require(lut != nullptr, "it has no LUT");
    if (const Graph *graph = lut->graph.get()) {
      const TensorType number{ElementType::F32, {1}};
      require(graph->inputs().size() == 1 && graph->inputs()[0]->type() == number &&
                  graph->outputs().size() == 1 && graph->outputs()[0].value->type() == number,
              "a LUT's function leads from one ", number, " to another");
    }
    const bool holdsIntegers = lut->fit.holdsIntegers;
    require(layer_.isInt8() ? holdsIntegers || form_ < Form::Tabulated : !holdsIntegers,
            "its LUT holds ", holdsIntegers ? "integers" : "no integers");
    if ((lut->graph || lut->function.target<Formula>()) && layer_.isInt8() && !holdsIntegers)
      return;
    requireEqual("the entry count of the LE table", int64_t(lut->fit.small.entries.size()), 65);
    requireEqual("the entry count of the LO table", int64_t(lut->fit.large.entries.size()), 257);
    for (const Table *table : {&lut->fit.small, &lut->fit.large}) {
      requireWithin("a table's exponent", table->exponent, INT8_MIN, INT8_MAX);
      require(std::abs(table->start) < 0x1p62, "a table starts at ", table->start);
    }
  }

  void check(const SdpStep &step) const {
    using Kind = SdpStep::Kind;
    const size_t count = step.constants.size();
    const bool hasOperand = step.kind != Kind::Relu && step.kind != Kind::Table;
    requireEqual("a step's operand count", (count > 0) + bool(step.tensor), hasOperand);
    require(count <= 1 || int64_t(count) == output_.channels.size, "a step has ", count,
            " constants for ", output_.channels.size, " channels");
    require(!step.needsFp32 || (step.kind == Kind::Mul && count == 1),
            "only a multiplication by one constant is done in fp32");
    if (step.kind == Kind::Table) {
      check(step.lutFunction.get());
      require(!layer_.isInt8() || (layer_.as<Stream>() && layer_.steps.size() == 1),
              "in int8, a LUT is a layer of its own");
    }
    if (!step.tensor)
      return;
    requireEqual("an operand's channel count", step.tensor.channels.size, output_.channels.size);
    requireEqual("an operand's height", step.tensor.rows.size, step.tensorIsPerLane ? 1 : height_);
    requireEqual("an operand's width", step.tensor.columns.size, step.tensorIsPerLane ? 1 : width_);
  }

  const Layer &layer_;
  const Box &input_, &output_;
  const Hardware hardware_;
  const Form form_;
  /// Of what has been computed so far.
  int64_t height_ = input_.rows.size, width_ = input_.columns.size;
};

void checkBox(const Network &network, const Box &box) {
  require(box && size_t(box.feature->id) < network.features.size() &&
              box.feature == &network.features[box.feature->id],
          "a box lies in no feature of the network");
  const Feature &feature = *box.feature;
  const int64_t atomLanes = network.hardware.at(feature.precision).atomLanes();
  // The idle lanes of the last atom may count as channels.
  for (const auto &[span, size] : {std::pair(box.channels, roundUp(feature.channels, atomLanes)),
                                   {box.rows, feature.height},
                                   {box.columns, feature.width}})
    require(span.begin >= 0 && span.size > 0 && span.end() <= size, "the range ", span.begin, ":",
            span.end(), " of ", labelOf(feature), " is empty or outside 0:", size);
  require(box.channels.begin % atomLanes == 0, "channel ", box.channels.begin, " of ",
          labelOf(feature), " does not start an atom");
}

/// The atoms of a box that lie in some others of its feature, which are disjoint.
int64_t sharedAtoms(const Network &network, const Box &box, ArrayRef<Box> others) {
  const Hardware hardware = network.hardware.at(box.feature->precision);
  int64_t atoms = 0;
  for (const Box &other : others)
    atoms += hardware.surfaces(intersection(box.channels, other.channels).size) *
             intersection(box.rows, other.rows).size *
             intersection(box.columns, other.columns).size;
  return atoms;
}

bool isCovered(const Network &network, const Box &box, ArrayRef<Box> others) {
  return sharedAtoms(network, box, others) == sharedAtoms(network, box, box);
}

void checkView(const NamedView &tensor) {
  const View &view = tensor.view;
  require(tensor.type.isStatic(), tensor.type, " is not static");
  double elements = 1, channels = 1, pixels[2] = {double(view.firstPixel), double(view.firstPixel)};
  for (const Factor &factor : view.factors) {
    requireWithin("a factor's size", factor.size, 1);
    elements *= double(factor.size);
    channels *= factor.isChannel ? double(factor.size) : 1;
    pixels[factor.stride > 0] += double(factor.size - 1) * double(factor.stride);
  }
  require(elements == double(tensor.type.elementCount().value()), "its factors give ", elements,
          " elements for ", tensor.type);
  require(channels == double(view.lanes.size()), "it has ", view.lanes.size(), " lanes for ",
          channels, " channels");
  require(pixels[0] >= 0 && pixels[1] < double(view.feature->height * view.feature->width),
          "its pixels leave ", labelOf(*view.feature));
  for (const int32_t lane : view.lanes)
    requireWithin("a lane", lane, 0, view.feature->channels - 1);
  requireWithin("its scale's stride", tensor.scale.stride, 1, INT64_MAX);
  requireEqual("its offset count", int64_t(tensor.scale.offsets.size()),
               int64_t(tensor.scale.scales.size()));
}

} // namespace

void NetworkVerifier::checkFeature(const Feature &feature) const {
  withContext(labelOf(feature), [&] {
    requireWithin("its channel count", feature.channels, 1);
    requireWithin("its height", feature.height, 1);
    requireWithin("its width", feature.width, 1);
    requireWithin("its stored height", feature.storedHeight, feature.height);
    requireWithin("its stored width", feature.storedWidth, feature.width);
    requireWithin("its offset", feature.offsetBytes, 0, INT64_MAX);
    const bool mayBeInSram =
        feature.role == Role::Scratch && !feature.aliasOf && !feature.holdsWeights;
    require(feature.memory == Location::Dram || (feature.memory == Location::Sram && mayBeInSram),
            "only a scratch feature can be in SRAM, and no alias or weights");
    requireWithin("its count of held rows", feature.heldRows, 0,
                  feature.memory == Location::Sram ? feature.storedHeight : 0);
    const Hardware hardware = network_.hardware.at(feature.precision);
    const double bytes = double(hardware.featureBytes(feature.channels, 1)) *
                         double(feature.storedHeight * feature.storedWidth);
    require(bytes <= limit::kMemoryBytes || feature.role == Role::Constant, "it takes ", bytes,
            " bytes, and descriptors reach only 4 GiB");
    require(feature.precision == Precision::Int8 ||
                (feature.precision == Precision::Fp16 ? hardware.config.hasFp16
                                                      : hardware.config.hasInt16),
            hardware.config.name, " has no ", name(feature.precision));
    require(std::isnormal(feature.quantParams.scale) && feature.quantParams.scale > 0,
            "its scale is ", feature.quantParams.scale);
    requireWithin("its zero point", feature.quantParams.zeroPoint, INT8_MIN, INT8_MAX);
    require(feature.role == Role::Constant
                ? feature.contents && feature.contents.element() == ElementType::F32 &&
                      std::ranges::equal(feature.contents.sizes(),
                                         Ints{feature.channels, feature.height, feature.width},
                                         [](int64_t a, int64_t b) { return a == b || a == 1; })
                : !feature.contents,
            "a constant, and nothing else, has f32 contents of its own sizes, or of 1");
    if (const std::optional<ImageInput> &image = feature.pixels) {
      require(feature.role == Role::Input, "only an input can be an image");
      requireWithin("its component count", image->components, feature.channels, 4);
      requireWithin("its component size", image->componentBytes, 1, 2);
      for (const std::vector<double> *numbers : {&image->means, &image->scales})
        requireEqual("its count of means or scales", int64_t(numbers->size()),
                     image->means.empty() ? 0 : feature.channels);
    }
  });
}

void NetworkVerifier::checkAlias(const Feature &feature) const {
  const Box &place = feature.aliasOf;
  withContext("alias " + labelOf(feature), [&] {
    checkBox(network_, place);
    require(feature.role == Role::Scratch &&
                (place.feature->role == Role::Scratch || place.feature->role == Role::Output),
            "only a scratch feature is an alias, of another or of an output");
    const Hardware hardware = network_.hardware.at(feature.precision);
    const bool fits =
        feature.isReshaped()
            ? hardware.featureBytes(place.channels.size, place.pixels()) ==
                  hardware.featureBytes(feature.channels, feature.height * feature.width)
            : place.channels.size == feature.channels;
    require(place.feature->precision == feature.precision && fits,
            "its precision and sizes are not those of its box in ", labelOf(*place.feature));
    size_t depth = 0;
    for (const Feature *outer = place.feature; outer; outer = outer->aliasOf.feature)
      require(++depth <= network_.features.size(), "it lies in itself");
    if (!feature.isReshaped())
      return;
    const auto hasNoGaps = [](const Feature &one) {
      return one.storedHeight == one.height && one.storedWidth == one.width;
    };
    require(inLayout(place).coversAllPixels() && hasNoGaps(feature) &&
                hasNoGaps(*inLayout(place).feature),
            "it has another shape than its box, so neither may have gaps");
  });
}

void NetworkVerifier::noteRead(const Box &box) {
  const Feature &feature = *box.feature;
  History &history = histories_[feature.id];
  history.wasRead = true;
  require(feature.role == Role::Input || feature.role == Role::Constant ||
              isCovered(network_, box, history.written),
          "it reads elements of ", labelOf(feature), " that are not written yet");
}

void NetworkVerifier::noteWrite(const Box &box) {
  const Feature &feature = *box.feature;
  History &history = histories_[feature.id];
  require(feature.role == Role::Scratch || feature.role == Role::Output, labelOf(feature),
          " is an input or a constant");
  require(sharedAtoms(network_, box, history.written) == 0, "it writes elements a second time");
  // Layers are reordered by the features that they read, not by their boxes.
  require(!history.wasRead, "it comes after a layer that reads ", labelOf(feature));
  history.written.push_back(box);
}

void NetworkVerifier::checkLayer(const Layer &layer) {
  require(bool(layer.output), "a layer has no result");
  withContext(
      text("the layer ", layer.name.empty() ? "" : quoted(layer.name) + " ", "that writes ",
           labelOf(*layer.output.feature)),
      [&] {
        SmallVector<Box, 3> boxes = layer.reads();
        boxes.push_back(layer.output);
        for (const Box &box : boxes) {
          checkBox(network_, box);
          require(form_ < Form::Quantized || box.feature->precision != Precision::Int8 ||
                      box.feature->quantParams,
                  labelOf(*box.feature), " has no scale");
        }
        require(form_ < Form::Quantized || !layer.isInt8() || !layer.isCopy() ||
                    layer.input.feature->quantParams.isSameAs(layer.output.feature->quantParams),
                "it copies bytes between two scales; mul [1] would convert them");
        LayerChecker(layer, network_.hardware, form_).run();
        for (const Box &box : layer.reads())
          noteRead(box);
        noteWrite(layer.output);
      });
}

void NetworkVerifier::checkPort(const NamedView &port, Role role) {
  withContext("port " + quoted(port.name), [&] {
    const Feature &feature = *port.view.feature;
    require(feature.role == role, labelOf(feature), " is not an ",
            role == Role::Input ? "input" : "output");
    checkView(port);
    ++histories_[feature.id].ports;
  });
}

void NetworkVerifier::checkResult(const NamedView &result) const {
  withContext("result " + quoted(result.name), [&] { checkView(result); });
}

void NetworkVerifier::checkPool() const {
  std::map<int, Span> lives;
  for (const auto &[owner, range] : liveScratch(network_, givenOrder(network_)))
    lives[owner->id] = {range.first, range.last + 1 - range.first};
  const auto bytesOf = [&](int id) {
    return Span{network_.features[id].offsetBytes, network_.storedBytes(network_.features[id])};
  };
  for (auto one = lives.begin(); one != lives.end(); ++one) {
    const Span bytes = bytesOf(one->first);
    require(bytes.end() <= network_.poolBytes, "%", one->first, " ends at byte ", bytes.end(),
            " of a pool of ", network_.poolBytes);
    require(bytes.begin % network_.hardware.atomBytes() == 0, "%", one->first,
            " does not start at an atom of the pool");
    for (auto other = lives.begin(); other != one; ++other)
      require(!overlap(one->second, other->second) || !overlap(bytes, bytesOf(other->first)), "%",
              other->first, " and %", one->first, " share memory while both are live");
  }
}

void NetworkVerifier::checkSramPlan() const {
  const auto count = int64_t(network_.layers.size());
  for (int64_t position = 0, cascadeEnd = 0; position < count; ++position) {
    const Layer &layer = network_.layers[position];
    requireWithin("a cascade's layer count", layer.cascade.layers, 1,
                  position < cascadeEnd ? 1 : count - position);
    requireWithin("a cascade's stripe count", layer.cascade.stripes, 1,
                  layer.cascade.layers > 1 ? limit::kCubeSize : 1);
    cascadeEnd = std::max(cascadeEnd, position + layer.cascade.layers);
    if (const auto *conv = layer.as<Convolution>(); conv && conv->prefetch) {
      requireWithin("a prefetch's offset", conv->prefetch->offsetBytes, 0);
      requireWithin("a prefetch's lead", conv->prefetch->lead, 1, position);
    }
  }
}

/// The step that gives int8 features their scales puts one into the layer behind the two.
void NetworkVerifier::checkConversions() const {
  const Uses uses(network_);
  const auto nextOf = [&](const Layer &layer) {
    const auto &readers = uses.readers[layer.output.feature->id];
    return readers.empty() ? nullptr : &network_.layers[readers.front()];
  };
  for (const Layer &layer : network_.layers)
    if (layer.as<Conversion>() && layer.input.feature->precision == Precision::Int8) {
      const Layer *next = nextOf(layer);
      require(next && next->as<Conversion>() && nextOf(*next), "the conversion of ",
              labelOf(*layer.input.feature),
              " needs a second one behind it, and then a layer that scales");
    }
}

void NetworkVerifier::finish() {
  for (const Feature &feature : network_.features)
    if (feature.role == Role::Input || feature.role == Role::Output)
      requireEqual("the port count of " + labelOf(feature), histories_[feature.id].ports, 1);
  for (const NamedView &port : network_.outputs)
    require(
        isCovered(network_, port.view.feature->whole(), histories_[port.view.feature->id].written),
        "not all of the output ", quoted(port.name), " is written");
  checkConversions();
  checkSramPlan();
  if (form_ >= Form::Allocated)
    checkPool();
}

void verifyNetwork(const Network &network, Form form) {
  NetworkVerifier verifier(network, form);
  for (const Feature &feature : network.features)
    verifier.checkFeature(feature);
  for (const Feature &feature : network.features)
    if (feature.aliasOf)
      verifier.checkAlias(feature);
  for (const Layer &layer : network.layers)
    verifier.checkLayer(layer);
  for (const NamedView &port : network.inputs)
    verifier.checkPort(port, Role::Input);
  for (const NamedView &port : network.outputs)
    verifier.checkPort(port, Role::Output);
  for (const NamedView &result : network.results)
    verifier.checkResult(result);
  verifier.finish();
}

} // namespace dlac::nvdla::backend
