// The machine IR: layers, each the work of one chain of fused engines, on features in memory.
// Lowering builds it with no regard to size; the steps then make it fit, make it fast and give it
// addresses. Numbers in it are real numbers until they are emitted.
#pragma once

#include "ir/Graph.h"
#include "loadable/PortScale.h"
#include "targets/nvdla/ir/Hardware.h"
#include "targets/nvdla/ir/QuantParams.h"
#include "targets/nvdla/ir/View.h"
#include "targets/nvdla/ir/sdp/Lut.h"

#include <deque>

namespace dlac::nvdla::backend {

/// The graph's, not the wire format's.
using dlac::TensorType;

/// A box in a feature. Its first channel is the first of an atom.
struct Box {
  Feature *feature = nullptr;
  Span channels, rows, columns;

  explicit operator bool() const { return feature != nullptr; }
  bool operator==(const Box &) const = default;
  int64_t pixels() const { return rows.size * columns.size; }
  /// The spans count from this box's corner.
  Box slice(Span someChannels, Span someRows, Span someColumns) const;
  Box channelSlice(Span some) const { return slice(some, {0, rows.size}, {0, columns.size}); }
  bool coversAllPixels() const;
  bool isWhole() const;
  Location memory() const;
};

enum class Role { Scratch, Input, Output, Constant };

/// An input that is an image, which only a convolution can read.
struct ImageInput {
  PixelFormat format = PixelFormat::A16B16G16R16_F;
  int64_t components = 4, componentBytes = 2;
  /// For unsigned 8-bit components, the model's input is (component - mean) * scale. Without them
  /// the components are signed, with the feature's scale and zero point.
  std::vector<double> means, scales;

  int64_t bytes() const { return components * componentBytes; }
  /// With a mean and a scale for each channel. Refuses other counts than that and one.
  ImageInput forChannels(int64_t channels, StringRef inputName) const;
  [[noreturn]] void refuseForLackOfImages() const;
  /// Between the model's input and an unsigned 8-bit component.
  uint8_t nearestComponent(float real, int64_t channel) const;
  float realValue(uint8_t component, int64_t channel) const;
};

/// Channels in atoms: surface, row, column, lane. A batch is stacked along the height. Each element
/// is written once. Engines write whole atoms, so lanes that hold no channel are still finite.
struct Feature {
  int id = 0;
  int64_t channels = 0, height = 0, width = 0;
  Role role = Role::Scratch;
  Precision precision = Precision::Fp16;
  /// Of int8.
  QuantParams quantParams;
  /// Of a constant: f32 [channels, height, width]. A size of 1 is broadcast.
  Tensor contents;
  /// Of a quantised constant: its contents are integers times this. Otherwise 0.
  float quantScale = 0;
  std::optional<ImageInput> pixels;
  /// A layer counts pixels across its rows, so there may be no gaps between them.
  bool needsDenseRows = false;
  /// Its rows are computed weights, so each starts where weights may.
  bool holdsWeights = false;

  /// The part of another feature in which it lives, if it has no memory of its own. A part of
  /// another shape is dense, and has the same atoms in the same order.
  Box aliasOf;
  /// Rows and columns in memory, which may be more than it has.
  int64_t storedHeight = 0, storedWidth = 0;
  /// Of a scratch feature, in the activation pool or in SRAM.
  int64_t offsetBytes = 0;
  Location memory = Location::Dram;
  /// Unless it is 0, the feature is a rolling buffer: its memory holds so many rows at a time.
  int64_t heldRows = 0;

  /// Those of --input-format, and not ones that the compiler chose.
  bool holdsUsersPixels() const { return pixels && !pixels->means.empty(); }
  bool holdsUnsignedBytes() const { return holdsUsersPixels() && pixels->componentBytes == 1; }
  Box whole() { return {this, {0, channels}, {0, height}, {0, width}}; }
  bool isReshaped() const;
  /// The feature that owns its memory.
  Feature &owner() { return aliasOf ? aliasOf.feature->owner() : *this; }
};

/// The same elements as a box of the feature that owns their memory. For those of a reshaped
/// feature, that is all that it lives in.
Box inOwner(const Box &box);
/// The same elements as a box of the feature whose strides they have: the owner, or a reshaped one.
Box inLayout(const Box &box);

/// One thing that the SDP does to each element.
struct SdpStep {
  enum class Kind { Add, Mul, Max, Min, PRelu, Relu, Table };

  Kind kind = Kind::Relu;
  /// The operand: one constant, a constant for each lane, or else `tensor`.
  std::vector<float> constants;
  /// As large as the result, or one pixel with an operand for each lane.
  Box tensor;
  bool tensorIsPerLane = false;
  std::shared_ptr<const LutFunction> lutFunction;
  /// It is a Mul by one constant that must keep its digits, which only the Y stage does.
  bool needsFp32 = false;

  static SdpStep scalar(Kind kind, double operand) { return {kind, {float(operand)}}; }
  static SdpStep perElement(Kind kind, Box operand) { return {kind, {}, operand}; }
  static SdpStep table(std::shared_ptr<const LutFunction> lutFunction);
  bool isPerElement() const { return tensor && !tensorIsPerLane; }
  /// 0 if it has none, which makes ReLU the maximum with its constant.
  float constantFor(int64_t lane) const;
  /// How the ALU does it.
  AluOp aluOp() const;
};

using SdpSteps = std::vector<SdpStep>;

/// How a convolution is divided into operations and runs in the convolution buffer.
struct ConvPlan {
  /// The last is direct mode for kernels that read one atom of each pixel. Their rows are read as
  /// surfaces, so the hardware sees a deeper kernel of one row.
  enum class Mode { Direct, Image, Winograd, StackedRows };

  Mode mode = Mode::Direct;
  /// The kernel rows that image mode takes in one step.
  int64_t joinedRows = 1;
  /// Rows that no window touches are left out through the line stride.
  bool skipsRows = false;
  bool compressed = false;
  /// All of an operation's weights stay in the buffer for the tiles after the first.
  bool keepsWeights = false;
  /// The most that one operation takes. Rows and columns are those of the layer's output.
  int64_t kernels = 0, rows = 0, columns = 0;
  /// A tile's input starts at a multiple of so many columns, which is an atom of an image.
  int64_t columnAlignment = 1;
  int64_t dataBanks = 0, weightBanks = 0;
  int64_t cycles = 0;
};

/// The heads of layers. With this one the input goes straight to the SDP or the PDP.
struct Stream {};

/// Whether the numbers let a convolution run in Winograd mode.
enum class WinogradUse { Never, WithHeadroom, AsItIs };

/// The weights are copied to SRAM while earlier layers run, and are read from there.
struct Prefetch {
  int64_t offsetBytes = 0;
  /// The copying may start so many layers earlier.
  int64_t lead = 1;
};

struct Convolution {
  Filter filter;
  Window2d window2d;
  double nonZeroShare = 1;
  ConvPlan plan;
  WinogradUse winograd = WinogradUse::Never;
  /// If the weights are no constants: a row that a WeightPacking wrote for each image. The filter
  /// then only counts kernels, lanes and taps. In int8 neither operand has a zero point.
  Box computedWeights;
  std::optional<Prefetch> prefetch;
};

/// The CDP: each element times a function of the sum of squares over a window of channels.
struct ResponseNorm {
  /// The result is the function of the element itself.
  static constexpr int64_t kNoWindow = 0;

  int64_t window = 3;
  std::shared_ptr<const LutFunction> lutFunction;
  Converter input{.enable = 1}, output{.enable = 1};
};

/// Copies atoms. Offsets count from the corners of the layer's boxes.
struct Rearrangement {
  struct Offset {
    int64_t surfaces = 0, pixels = 0;
  };
  struct Loop {
    int64_t count = 1;
    Offset from, to;
  };
  int64_t firstPixel = 0;
  std::vector<Loop> loops;
};

/// Copies atoms into the order of direct weights. The input's pixels count filters, kernels and
/// taps, its lanes fill whole atoms, and the output has a row for each filter.
struct WeightPacking {
  int64_t kernels = 1, taps = 1;
};

/// A task of the runtime, on the CPU. Each row is `length` elements, padded to whole atoms.
struct HostSoftmax {
  int64_t rows = 1, length = 0;
};

/// A copy that is not needed, since the input lives in the output.
struct InPlace {};

/// The SDP changes the precision. An int16 feature holds int8 integers less their zero point.
struct Conversion {
  /// What the int16 input holds on top of that.
  int32_t excess = 0;
};

struct Pooling {
  PoolMode mode = PoolMode::Max;
  Window2d window2d;
  /// The SDP takes the maximum over a window's rows, and leaves the PDP only its columns.
  bool hasRowsInSdp = false;
};

/// Consecutive layers that take turns, each computing a stripe of its rows at a time.
struct Cascade {
  int64_t layers = 1, stripes = 1;
};

/// The head, then the steps, then the pooling. Only a Stream or a Convolution has the last two.
struct Layer {
  std::string name;
  Box input, output;
  std::variant<Stream, Convolution, ResponseNorm, Rearrangement, HostSoftmax, InPlace, Conversion,
               WeightPacking>
      head;
  SdpSteps steps;
  std::optional<Pooling> pooling;
  /// The one that starts with this layer.
  Cascade cascade;

  template <class Head>
  Head *as() {
    return std::get_if<Head>(&head);
  }
  template <class Head>
  const Head *as() const {
    return std::get_if<Head>(&head);
  }
  bool isInt8() const { return output.feature->precision == Precision::Int8 && !as<Conversion>(); }
  /// It moves bytes. In int8 only a step, if need be a product with 1, converts between scales.
  bool isCopy() const { return as<Stream>() && steps.empty() && !pooling; }
  bool onlyUsesPdp() const {
    return as<Stream>() && steps.empty() && pooling && !pooling->hasRowsInSdp;
  }
  /// It moves whole atoms in another order.
  bool rearranges() const { return as<Rearrangement>() || as<WeightPacking>(); }
  /// Those of a convolution, or no box.
  Box computedWeights() const {
    return as<Convolution>() ? as<Convolution>()->computedWeights : Box();
  }
  /// The input, the steps' operands and computed weights.
  SmallVector<Box, 3> reads() const;
};

/// A tensor of the graph, and where it is found.
struct NamedView {
  std::string name;
  TensorType type;
  View view;
  /// From the feature's numbers to the tensor's, in row-major order. Only ports have one.
  PortScale scale;
};

class Network {
public:
  explicit Network(Hardware target) : hardware(std::move(target)) {}
  Network(const Network &) = delete;
  Network &operator=(const Network &) = delete;

  /// Refuses a feature that no memory can hold. Adding one that is not a constant does so too.
  void requireMemoryFor(int64_t channels, int64_t height, int64_t width) const;
  Feature &addFeature(int64_t channels, int64_t height, int64_t width, Role role = Role::Scratch);
  /// A new feature of this box's size and precision.
  Box addLike(const Box &box);
  /// `contents` is f32 [channels, height, width].
  Box addConstant(Tensor contents);
  /// The same with contents that are broadcast to these sizes.
  Box addConstant(Tensor contents, int64_t channels, int64_t height, int64_t width);
  void addCopy(StringRef name, Box from, Box to) { layers.push_back({name.str(), from, to}); }
  /// Removes the layers that were replaced by `{}`, which keeps positions valid until then.
  void dropEmptiedLayers();

  /// Of a feature that owns its memory.
  int64_t lineBytes(const Feature &feature) const;
  int64_t storedBytes(const Feature &feature) const;
  /// Less than that for a rolling buffer.
  int64_t heldBytes(const Feature &feature) const;

  /// New features get its precision.
  Hardware hardware;
  std::deque<Feature> features;
  /// In an order of execution.
  std::vector<Layer> layers;
  std::vector<NamedView> inputs, outputs;
  /// The model's tensors, as long as fusion has left them in memory.
  std::vector<NamedView> results;
  int64_t poolBytes = 0;
  /// What features are being added for, to name it in a refusal.
  std::string currentName;
};

[[noreturn]] void refuseOverBudget(StringRef layerName, int64_t most, StringRef what);

/// What a convolution with computed weights does for one of its images.
Layer layerOfImage(const Layer &layer, int64_t image);

/// Padding and broadcasts can make far more of a constant than the model holds.
void requireRoomForConstants(StringRef layerName, int64_t totalBytes);

/// The hardware at the precision of the layer's result.
Hardware hardwareOf(const Layer &layer, const Hardware &hardware);

/// Whether it is a max pooling and no more, with no more rows than the SDP can compare.
bool canPoolRowsInSdp(const Layer &layer, const Hardware &hardware);

/// The positions of the layers that write and that read each feature, by its id.
struct Uses {
  explicit Uses(const Network &network);

  std::vector<SmallVector<size_t, 1>> writers, readers;

  /// The layer that alone writes all of this box, if the box's one use is all that needs it.
  std::optional<size_t> exclusiveWriter(const Network &network, const Box &box) const;
};

/// What a layer does, in a few words: "conv 3x3/2, add, relu, max pool".
std::string summarize(const Layer &layer);

} // namespace dlac::nvdla::backend
