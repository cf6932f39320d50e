#include "targets/nvdla/schedule/Cost.h"

#include "analysis/OperationCounts.h"
#include "targets/nvdla/ir/sdp/Stages.h"
#include "targets/nvdla/schedule/Schedule.h"

#include <llvm/ADT/STLExtras.h>

#include <cmath>

namespace dlac::nvdla::backend {
namespace {

constexpr int64_t kTileBurden = 1000, kLeastTileBurden = 150;
constexpr int64_t kWinogradLanes = 4;

// Cycles of NVIDIA's RTL, each without the memory's latency.
/// From an enable to the first element in the convolution buffer, and in another engine.
constexpr double kBufferFill = 50, kStreamFill = 25;
/// From a stripe's last step to its sums, and from the last result to the interrupt.
constexpr double kSumDelay = 38, kDrain = 40;
/// From one convolution's last step to the next one's first.
constexpr double kSequencerTurn = 70;
/// From a read queue's request until its place is free again.
constexpr double kQueueTurn = 14.5;

// Cycles of the driver, at 4 for a register write and 20 for a read.
/// From an interrupt to the next enable.
constexpr double kDriverTurn = 50;
/// For the registers that differ between tiles of a layer.
constexpr double kReprogramming = 80;
constexpr int64_t kRegisterRead = 20;
constexpr int64_t kConvRegisters = 270, kStreamRegisters = 120;

bool isScalable(const Hardware &hardware) {
  return hardware.config.registerMap == RegisterMap::Scalable;
}

/// The memory interface has at most 256 beats under way.
double portCycles(int64_t bytes, Location memory, const Hardware &hardware) {
  const double bus = hardware.config.memoryBusBytes;
  return double(bytes) / std::min(memory == Location::Sram ? bus : hardware.dramBytesPerCycle,
                                  256 * bus / (hardware.memoryLatency + kQueueTurn));
}

double dramCycles(int64_t bytes, const Hardware &hardware) {
  return portCycles(bytes, Location::Dram, hardware);
}

/// A read queue is filled once for each round trip to memory.
double queueCycles(int64_t atoms, int bytesPerCycle, const Hardware &hardware) {
  const HardwareConfig &config = hardware.config;
  const int64_t queueBytes =
      std::max(config.toleratedLatency * std::min(bytesPerCycle, config.memoryBusBytes / 4),
               4 * config.memoryBusBytes);
  return double(atoms * hardware.atomBytes()) / double(queueBytes) *
         (hardware.memoryLatency + kQueueTurn);
}

/// One group of kernels over a tile's output.
struct GroupTime {
  double cycles = 0;
  /// The multipliers and the SDP work on different stripes, so one stripe's time is not shared.
  double lastStripe = 0;
};

GroupTime groupTime(const Convolution &conv, const ConvPlan &plan, int64_t lanes,
                    const ConvTiles &tiles, double cyclesPerPixel, const Hardware &hardware) {
  const HardwareConfig &config = hardware.config;
  const bool isImage = plan.mode == ConvPlan::Mode::Image;
  const int64_t width = tiles.columns.middle.input.size;
  const int64_t pixels = tiles.rows.middle.input.size * width;
  // The multipliers need this long to swap weights, however few pixels they then work on.
  const int64_t shortest = isScalable(hardware) ? config.atomicK : config.atomicK / 2;
  const int64_t sumRoom = config.atomicK * (config.atomicC >= 4 * config.atomicK ? 4 : 2);
  const int64_t stripe = isImage ? sumRoom : 2 * shortest;
  // An image's stripes end with each row.
  const int64_t run = isImage ? width : pixels, runs = pixels / run;
  int64_t multiplying = 0;
  if (plan.mode == ConvPlan::Mode::Winograd)
    multiplying = pixels / 4 * lanes / kWinogradLanes;
  else if (isImage)
    multiplying = runs *
                  (run + (run % stripe ? std::max<int64_t>(shortest - run % stripe, 0) : 0)) *
                  ceilDiv(conv.window2d.rows.kernel, plan.joinedRows) *
                  ceilDiv(conv.window2d.columns.kernel * lanes, config.atomicC);
  else
    multiplying =
        std::max(pixels, shortest) * tapsIn(conv, plan.mode) * ceilDiv(lanes, config.atomicC);

  double delivering = double(pixels) * cyclesPerPixel;
  if (isScalable(hardware)) {
    // Its CACC pauses after each pixel, and takes a stripe only once it has room for all of it.
    const int64_t handOver = ceilDiv(config.atomicK, config.sdpXThroughput) + 1;
    const auto wait = [&](int64_t length) {
      return length == 0 ? 0 : std::max(kSumDelay - double((sumRoom - length) * handOver), 0.0);
    };
    const int64_t fullStripes = stripe < sumRoom ? 0 : run / stripe;
    delivering =
        std::max(delivering, double(pixels * handOver)) +
        double(runs) * (double(fullStripes) * kSumDelay + (isImage ? wait(run % stripe) : 0));
  }
  return {std::max(double(multiplying), delivering),
          std::min(double(multiplying), delivering) / double(runs * ceilDiv(run, stripe))};
}

/// The scalable CDMA pauses after each line, and within those of every surface but the first two.
double inputFetchCycles(int64_t bytes, int64_t lanes, int64_t rows, Location memory,
                        const Hardware &hardware) {
  const int64_t surfaces = hardware.surfaces(lanes), atoms = bytes / hardware.atomBytes();
  const int64_t unpacking = atoms + rows * surfaces + (surfaces > 2 ? atoms / 5 : 0);
  return std::max(portCycles(bytes, memory, hardware),
                  isScalable(hardware) ? double(unpacking) : 0);
}

const LutFunction *lutOf(const Layer &layer) {
  for (const SdpStep &step : layer.steps)
    if (step.lutFunction)
      return step.lutFunction.get();
  const auto *norm = layer.as<ResponseNorm>();
  return norm ? norm->lutFunction.get() : nullptr;
}

} // namespace

struct CostModel::Traffic {
  int64_t dram = 0, sramRead = 0, sramWritten = 0;

  Traffic &read(int64_t bytes, Location memory) {
    (memory == Location::Sram ? sramRead : dram) += bytes;
    return *this;
  }
  double cycles(const Hardware &hardware) const {
    return std::max(dramCycles(dram, hardware),
                    portCycles(std::max(sramRead, sramWritten), Location::Sram, hardware));
  }
};

CostModel::CostModel(const Layer &layer, const Hardware &hardware, bool overlaps)
    : layer_(layer), hardware_(hardware), overlaps_(overlaps),
      sourceBytesPerCycle_(hardware.config.sdpXThroughput),
      perElementOperands_(llvm::count_if(layer.steps, std::mem_fn(&SdpStep::isPerElement))),
      inputMemory_(layer.input.memory()), outputMemory_(layer.output.memory()) {
  if (const auto *conv = layer.as<Convolution>(); conv && conv->prefetch)
    weightMemory_ = Location::Sram;
  const HardwareConfig &config = hardware.config;
  const std::optional<StageAssignment> stages = assignStages(layer.steps, hardware);
  const auto needsYInInt8 = [](const SdpStep &step) {
    return step.lutFunction || (step.kind == SdpStep::Kind::Mul && step.tensor &&
                                step.tensor.feature->quantParams.zeroPoint != 0);
  };
  const bool usesY = layer.isInt8() ? llvm::any_of(layer.steps, needsYInInt8)
                                    : stages && (*stages)[kStageY].isUsed();
  cyclesPerAtom_ =
      double(hardware.atomLanes()) / (usesY ? config.sdpYThroughput : config.sdpXThroughput);
  if (layer.pooling)
    cyclesPerAtom_ = std::max(cyclesPerAtom_, double(hardware.atomBytes()) / config.pdpThroughput);
  if (layer.pooling && layer.pooling->hasRowsInSdp)
    perElementOperands_ = layer.pooling->window2d.rows.kernel - 1;
  if (layer.onlyUsesPdp())
    sourceBytesPerCycle_ = config.pdpThroughput;
  if (layer.as<ResponseNorm>()) {
    cyclesPerAtom_ = double(hardware.atomBytes()) / config.cdpThroughput;
    sourceBytesPerCycle_ = config.cdpThroughput;
  }
}

CostModel CostModel::between(Location from, Location to) const {
  CostModel model = *this;
  model.inputMemory_ = from;
  model.outputMemory_ = to;
  return model;
}

CostModel::Traffic CostModel::storeTraffic(int64_t middleAtoms, int64_t outputAtoms) const {
  Traffic traffic;
  (outputMemory_ == Location::Sram ? traffic.sramWritten : traffic.dram) =
      outputAtoms * hardware_.atomBytes();
  for (const SdpStep &step : layer_.steps)
    if (step.isPerElement())
      traffic.read(middleAtoms * hardware_.atomBytes(), step.tensor.memory());
  if (layer_.pooling && layer_.pooling->hasRowsInSdp)
    traffic.read(perElementOperands_ * middleAtoms * hardware_.atomBytes(), inputMemory_);
  return traffic;
}

double CostModel::storeCycles(int64_t inputAtoms, int64_t middleAtoms, int64_t outputAtoms) const {
  return std::max({storeTraffic(middleAtoms, outputAtoms)
                       .read(inputAtoms * hardware_.atomBytes(), inputMemory_)
                       .cycles(hardware_),
                   queueCycles(inputAtoms, sourceBytesPerCycle_, hardware_),
                   queueCycles(perElementOperands_ ? middleAtoms : 0,
                               4 * hardware_.config.sdpXThroughput, hardware_)});
}

double ConvTimes::cyclesBehind(const ConvTimes &before) const {
  // What does not fit is fetched once the tile before has ended.
  const auto late = [&](double cycles, double share, double taken) {
    const double missing = cycles == 0 ? 0 : std::clamp((share + taken - 1) / share, 0.0, 1.0);
    return missing > 0 ? cycles * missing + fillDelay : 0;
  };
  const double exposed = std::max({late(input, inputShare, before.inputShare),
                                   late(groupWeights, groupShare, before.heldShare),
                                   fill + fillDelay - before.meanwhile, stall, kSequencerTurn});
  return std::max(busy + exposed, traffic + fillDelay);
}

ConvTimes CostModel::convolutionTimes(const ConvPlan &plan, const ChunkSize &largest,
                                      const WeightBytes &weights, const ConvTiles &tiles) const {
  const AxisTile &rows = tiles.rows, &columns = tiles.columns;
  const int64_t bankBytes = hardware_.config.bankBytes();
  const int64_t surfaces = hardware_.surfaces(largest.kernels);
  const auto groups = double(ceilDiv(largest.kernels, hardware_.groupKernels()));
  const double fillDelay = hardware_.memoryLatency + kBufferFill;

  const GroupTime group = groupTime(*layer_.as<Convolution>(), plan, largest.lanes, tiles,
                                    cyclesPerAtom_ * double(surfaces) / groups, hardware_);
  const double allWeights =
      tiles.reusesWeights ? 0 : portCycles(weights.fetched, weightMemory_, hardware_);
  const double groupWeights = allWeights / groups;
  // A group's weights are fetched into the room that an earlier group leaves.
  const double room = std::max(double(plan.weightBanks * bankBytes) / double(weights.group), 1.0);
  const double wholeRoom = std::floor(room);
  const double refill = group.cycles + fillDelay + groupWeights * (1 - room + wholeRoom);
  const double stall = tiles.reusesWeights ? 0 : std::max(refill / wholeRoom - group.cycles, 0.0);

  const int64_t fetchedRows = tiles.reusesInput ? 0 : rows.head.input.size;
  const int64_t inputPixels = fetchedRows * columns.head.input.size;
  const std::optional<ImageInput> &image = layer_.input.feature->pixels;
  const int64_t inputBytes =
      image ? inputPixels * image->bytes() : hardware_.featureBytes(largest.lanes, inputPixels);
  const double input =
      inputFetchCycles(inputBytes, largest.lanes, fetchedRows, inputMemory_, hardware_);
  const int64_t middleAtoms = surfaces * rows.middle.input.size * columns.middle.input.size;
  const double store =
      storeCycles(0, middleAtoms, surfaces * rows.output.size * columns.output.size);
  const double busy = std::max(groups * group.cycles + (groups - 1) * stall, store);
  const double traffic =
      storeTraffic(middleAtoms, surfaces * rows.output.size * columns.output.size)
          .read(inputBytes, inputMemory_)
          .read(tiles.reusesWeights ? 0 : weights.fetched, weightMemory_)
          .cycles(hardware_);

  // Nothing is multiplied before the whole input is there, and weights may share its port.
  const double sharing = inputMemory_ == weightMemory_ ? input : 0;
  const double fill = std::max(input + std::min(sharing, allWeights * std::min(room / groups, 1.0)),
                               groupWeights + std::min(sharing, groupWeights));
  const double alone = std::max({fill + busy, sharing + allWeights + group.cycles, traffic}) +
                       group.lastStripe + fillDelay + double(passCycles());

  const auto stored = double(entriesPerSlice(columns.head, largest.lanes, plan.mode, hardware_) *
                             rows.head.input.size * hardware_.config.entryBytes);
  return {.busy = busy,
          .alone = alone,
          .input = input,
          .groupWeights = groupWeights,
          .fill = fill,
          .traffic = traffic,
          .fillDelay = fillDelay,
          .stall = stall,
          .meanwhile = (tiles.reusesWeights ? groups : std::min(groups, wholeRoom)) * group.cycles,
          .inputShare = stored / double(plan.dataBanks * bankBytes),
          .groupShare = 1 / room,
          .heldShare = (tiles.reusesWeights ? groups : 1) / room};
}

int64_t CostModel::convolutionCycles(const ConvPlan &plan, const ChunkSize &largest,
                                     const WeightBytes &weights, const ConvTiles &tiles) const {
  const ConvTimes times = convolutionTimes(plan, largest, weights, tiles);
  const double alone = times.alone, busy = times.busy;
  const int64_t surfaces = hardware_.surfaces(largest.kernels);
  // With two register groups, only two tiles are under way at a time.
  const double later =
      overlaps_ ? std::max(times.cyclesBehind(times), (alone + kReprogramming) / 2) : alone;

  // Rounded so that the chunks' shares add up to the price of all kernels.
  const auto perTile = int64_t(later - busy), shared = int64_t(busy);
  auto upTo = [&](int64_t kernel) { return shared * hardware_.surfaces(kernel) / surfaces; };
  const bool startsLayer = tiles.isFirstPosition && tiles.kernels.begin == 0;
  return tiles.count * perTile + upTo(tiles.kernels.end()) - upTo(tiles.kernels.begin) +
         (startsLayer ? int64_t(alone) - perTile - shared : 0);
}

int64_t CostModel::streamCycles(int64_t inputAtoms, int64_t outputAtoms, int64_t tiles) const {
  const double fills = double(tiles) * (hardware_.memoryLatency + kStreamFill);
  // The first filling of the queue is the tile's fill.
  const double busy =
      std::max(fills + cyclesPerAtom_ * double(inputAtoms),
               storeCycles(inputAtoms, inputAtoms, outputAtoms) + double(tiles) * kStreamFill);
  const double alone = busy + double(tiles * passCycles());
  return int64_t(overlaps_ ? std::max(busy, alone / 2) : alone);
}

int64_t CostModel::passCycles() const {
  return int64_t(kDrain + hardware_.memoryLatency + kDriverTurn);
}

double CostModel::prefetchCyclesPerByte(const Hardware &hardware) {
  const int throughput = hardware.config.pdpThroughput;
  return std::max({dramCycles(1, hardware), 1.0 / throughput,
                   queueCycles(1, throughput, hardware) / double(hardware.atomBytes())});
}

int64_t CostModel::prefetchStartUp(const Hardware &hardware) {
  return int64_t(hardware.memoryLatency + kStreamFill + kDriverTurn);
}

int64_t CostModel::burden(int64_t tiles) {
  return tiles * kTileBurden;
}

int64_t CostModel::overlappedBurden(int64_t tiles, int64_t cycles) {
  // A tile of some four times the firmware's turn is taken to hide it, interrupts included.
  // That does not hide its descriptors, which in a layer of many tiles outgrow the weights.
  constexpr int64_t kFewTiles = 16, kWeightOfBytes = 3;
  return std::max({burden(tiles) - cycles / 4, tiles * kLeastTileBurden,
                   kWeightOfBytes * burden(tiles - kFewTiles)});
}

int64_t CostModel::nodeCycles(const Node &node, const Hardware &hardware) {
  const int64_t bytes = int64_t(touchedElements(node)) * hardware.elementBytes();
  const double multiplying =
      multiplyAdds(node) / double(hardware.config.atomicC * hardware.groupKernels());
  const double delays = kBufferFill + kDrain + kDriverTurn + 2 * hardware.memoryLatency;
  return bytes == 0
             ? 0
             : burden(1) + int64_t(delays + std::max(multiplying, dramCycles(bytes, hardware)));
}

int64_t tableCycles(const Schedule &schedule) {
  int64_t cycles = 0, idleCdp = 0;
  std::array<const LutFunction *, 2> loaded{};
  for (const Tile &tile : schedule.tiles) {
    if (tile.kind == Tile::Kind::Softmax || tile.onlyMovesData())
      continue;
    const bool usesCdp = tile.layer->as<ResponseNorm>();
    // A table is loaded while its engine is idle, which the CDP is during other layers. The driver
    // starts nothing meanwhile, so only one of them hides it.
    if (const LutFunction *lut = lutOf(*tile.layer);
        lut && std::exchange(loaded[usesCdp], lut) != lut)
      cycles += std::max<int64_t>(kTableLoadCycles - (usesCdp ? idleCdp : 0), 0);
    idleCdp = usesCdp ? 0 : std::max(idleCdp, tile.cycles);
  }
  return cycles;
}

int64_t setUpCycles(const Schedule &schedule, const Hardware &hardware) {
  int64_t registers = 0;
  bool convolves = false, pools = false, normalizes = false;
  for (const Tile &tile : schedule.tiles) {
    if (tile.kind == Tile::Kind::Softmax)
      continue;
    if (registers == 0)
      registers = kStreamRegisters + (tile.kind == Tile::Kind::Convolution ? kConvRegisters : 0);
    convolves |= tile.kind == Tile::Kind::Convolution;
    pools |= tile.layer->pooling || tile.kind == Tile::Kind::Prefetch;
    normalizes |= tile.layer->as<ResponseNorm>() != nullptr;
  }
  const int64_t blocks = 2 + (convolves ? 5 + pools + 2 * normalizes : 0);
  // The version and the configuration ROM, and each block's status and pointer.
  const int64_t reads = (isScalable(hardware) ? 7 : 1) + 2 * blocks;
  return registers == 0 ? 0 : reads * kRegisterRead + registers + tableCycles(schedule);
}

} // namespace dlac::nvdla::backend
