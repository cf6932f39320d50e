#include "targets/nvdla/schedule/ConvPlanner.h"

#include "targets/nvdla/schedule/Cost.h"
#include "targets/nvdla/schedule/ImageMode.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>

namespace dlac::nvdla::backend {
namespace {

using Mode = ConvPlan::Mode;

/// Weights are fetched in whole entries, so their banks need this much to spare.
constexpr int64_t kSpareWeightBytes = 128;
constexpr int64_t kWinogradTaps = 16, kWinogradLanes = 4;
/// The multipliers need this long to swap weights, however few pixels they then work on.
constexpr int64_t kShortestStripe = 16;

/// 1, 2, 3, 4, 6, 9, ...
int64_t nextCount(int64_t count) {
  return std::max(count + 1, count * 3 / 2);
}

/// The most outputs that read no more than `inputs` real inputs, wherever they lie.
int64_t mostOutputs(const WindowAxis &windowAxis, int64_t inputSize, int64_t inputs) {
  if (windowAxis.receptiveField(inputSize).input.size <= inputs)
    return windowAxis.outputs;
  return inputs < windowAxis.extent() ? 0 : (inputs - windowAxis.extent()) / windowAxis.stride + 1;
}

/// The largest of a layer's chunks of kernels, and how many there are.
struct Chunks {
  int64_t count = 0, kernels = 0, lanes = 0;
  /// Pairs of a kernel and a lane that have weights, in a chunk and in one of its groups.
  int64_t connections = 0, groupConnections = 0;
};

/// What a chunk's weights take in the CBUF, and on the way there.
struct WeightBytes {
  int64_t group = 0, chunk = 0, fetched = 0;
  bool maskFitsGroup = true, maskFitsChunk = true;
};

/// Tries each split of the kernels, the banks and the columns, with as many rows as then fit.
class Search {
public:
  Search(const Layer &layer, const Settings &settings, Mode mode)
      : layer_(layer), conv_(*layer.as<Convolution>()), settings_(settings),
        hardware_(hardwareOf(layer, settings.hardware)), connectivity_(conv_.filter),
        tail_(layer, hardware_) {
    plan_.mode = mode;
    plan_.joinedRows = joinedRows();
    plan_.skipsRows = settings.uses(Optimization::RowSkip) && conv_.window2d.rows.kernel == 1 &&
                      conv_.window2d.rows.stride > 1;
  }

  std::optional<ConvPlan> run() {
    const int64_t unit = std::max(hardware_.groupKernels(), hardware_.atomLanes());
    const int64_t all = std::min(roundUp(conv_.filter.kernelCount(), unit), limit::kCubeSize);
    SmallVector<int64_t> sizes{all};
    for (int64_t units = 1; units * unit < all; units *= 2)
      for (int64_t size : {units * unit, 3 * units * unit})
        if (size < all)
          sizes.push_back(size);
    // Large chunks first: they tend to win, and then bound the rest of the search.
    llvm::sort(sizes, std::greater());
    for (int64_t size : sizes)
      tryKernels(size);
    // Less than a group idles multipliers, but a tile of one pixel may have to be one atom.
    if (!best_ && unit > hardware_.atomLanes())
      tryKernels(hardware_.atomLanes());
    // The other modes, and fused pooling, are only alternatives to this one.
    if (!best_ && hasTooManyTiles_ && plan_.mode == Mode::Direct && !layer_.pooling)
      refuseOperations(layer_);
    return best_;
  }

private:
  int64_t taps() const {
    return plan_.mode == Mode::Winograd ? kWinogradTaps : conv_.filter.tapCount();
  }

  int64_t joinedRows() const {
    if (plan_.mode != Mode::Image || !settings_.uses(Optimization::PostExtension))
      return 1;
    const WindowAxis &columns = conv_.window2d.columns;
    const int64_t lanes =
        std::max(columns.kernel, columns.stride) * layer_.input.feature->pixels->components;
    const int64_t most = std::min(hardware_.config.atomicC / lanes, conv_.window2d.rows.kernel + 1);
    // Small configurations have too few multipliers in a row to split them.
    if (conv_.window2d.rows.kernel == 1 || hardware_.config.atomicC < 64)
      return 1;
    return int64_t(std::bit_floor(uint64_t(std::clamp<int64_t>(most, 1, 4))));
  }

  Chunks measureChunks() const {
    Chunks chunks;
    for (Span kernels : kernelChunks(conv_, plan_, hardware_)) {
      const Span lanes = lanesRead(layer_, connectivity_, kernels, plan_.mode, hardware_);
      chunks = {chunks.count + 1, std::max(chunks.kernels, kernels.size),
                std::max(chunks.lanes, lanes.size),
                std::max(chunks.connections, connectivity_.connections(kernels)),
                chunks.groupConnections};
      for (int64_t k = kernels.begin; k < kernels.end(); k += hardware_.groupKernels()) {
        const Span group{k, std::min(hardware_.groupKernels(), kernels.end() - k)};
        chunks.groupConnections =
            std::max(chunks.groupConnections, connectivity_.connections(group));
      }
    }
    return chunks;
  }

  WeightBytes weightBytes() const {
    const int64_t perKernel = chunks_.lanes * taps(), element = hardware_.elementBytes();
    const int64_t groupKernels = std::min(chunks_.kernels, hardware_.groupKernels());
    if (!plan_.compressed)
      return {groupKernels * perKernel * element, chunks_.kernels * perKernel * element,
              chunks_.kernels * perKernel * element};
    const int64_t groups = ceilDiv(chunks_.kernels, groupKernels);
    const int64_t maskRoom = hardware_.config.bankBytes() - kSpareWeightBytes;
    const int64_t mask = chunks_.kernels * perKernel / 8;
    const int64_t chunk = (chunks_.connections * taps() + groups) * element;
    const double share = plan_.mode == Mode::Winograd ? 1 : conv_.nonZeroShare;
    return {(chunks_.groupConnections * taps() + 1) * element, chunk,
            int64_t(double(chunk) * share) + mask + 2 * kSpareWeightBytes,
            groupKernels * perKernel / 8 < maskRoom, mask < maskRoom};
  }

  void tryKernels(int64_t size) {
    plan_.kernels = size;
    chunks_ = measureChunks();
    if (chunks_.lanes > limit::kCubeSize ||
        chunks_.lanes * taps() * hardware_.elementBytes() > limit::kKernelBytes)
      return;
    plan_.compressed = false;
    const int64_t plainBytes = weightBytes().fetched;
    tryBanks();
    plan_.compressed = settings_.uses(Optimization::Compression) && hardware_.config.hasCompression;
    if (plan_.compressed && weightBytes().fetched < plainBytes * 7 / 8)
      tryBanks();
  }

  /// Room for one group of kernels is the least, two hide the fetch, and all allow reuse.
  void tryBanks() {
    weights_ = weightBytes();
    const int64_t usable = hardware_.config.bankCount - plan_.compressed;
    int64_t tried = 0;
    for (int64_t bytes : {weights_.group, 2 * weights_.group, weights_.chunk}) {
      plan_.weightBanks = ceilDiv(bytes + kSpareWeightBytes, hardware_.config.bankBytes());
      plan_.dataBanks = usable - plan_.weightBanks;
      if (std::exchange(tried, plan_.weightBanks) != plan_.weightBanks && plan_.dataBanks > 0 &&
          weights_.maskFitsGroup)
        tryColumns();
    }
  }

  bool weightBanksHold(int64_t bytes) const {
    return bytes + kSpareWeightBytes <= plan_.weightBanks * hardware_.config.bankBytes();
  }

  void tryColumns() {
    const int64_t unit = plan_.mode == Mode::Winograd ? kWinogradBlock : 1;
    const int64_t width = layer_.output.columns.size;
    // A tile of pixels would have to start at a multiple of 32 bytes.
    const int64_t mostParts = plan_.mode == Mode::Image ? 1 : ceilDiv(width, unit);
    for (int64_t parts = 1;; parts = std::min(nextCount(parts), mostParts)) {
      if (best_ && parts * chunks_.count * hardware_.startCycles > best_->cycles)
        return;
      plan_.columns = roundUp(ceilDiv(width, parts), unit);
      if (plan_.columns <= mostPooledColumns(layer_))
        tryTiles();
      if (parts == mostParts)
        return;
    }
  }

  /// The output rows of a tile whose input rows take this many entries each.
  int64_t mostRows(int64_t entries, int64_t middleColumns) const {
    const int64_t inputs =
        std::min(plan_.dataBanks * hardware_.config.bankEntries / entries, limit::kConvRows);
    const WindowAxis &rows = conv_.window2d.rows;
    const int64_t byPixels = limit::kConvOutputPixels / middleColumns;
    if (plan_.mode == Mode::Winograd)
      return std::min(inputs - kWinogradBlock, byPixels) / kWinogradBlock * kWinogradBlock;
    const int64_t height = layer_.input.rows.size / conv_.window2d.images;
    if (awaitsSecondColumn_ && inputs < rows.extent())
      return 0;
    int64_t middle =
        std::min(plan_.skipsRows ? inputs : mostOutputs(rows, height, inputs), byPixels);
    if (rows.stride > limit::kConvStride && !plan_.skipsRows)
      middle = std::min<int64_t>(middle, 1);
    return layer_.pooling ? mostOutputs(layer_.pooling->window2d.rows, rows.outputs, middle)
                          : middle;
  }

  /// Counting the operations is far quicker than pricing each.
  bool isWorthPricing(int64_t columnTiles) {
    const int64_t images = conv_.window2d.images;
    const int64_t rowTiles = images * ceilDiv(layer_.output.rows.size / images, plan_.rows);
    const int64_t count = chunks_.count * rowTiles * columnTiles;
    hasTooManyTiles_ |= count > budget::kOperations;
    return count <= budget::kOperations &&
           (!best_ || count * hardware_.startCycles <= best_->cycles);
  }

  void tryTiles() {
    const std::vector<AxisTile> columnTiles = tileColumns(layer_, plan_);
    int64_t entries = 0, widest = 0;
    for (const AxisTile &columns : columnTiles) {
      const ReceptiveField read =
          awaitsSecondColumn_ ? ReceptiveField{{0, columns.head.paddedSize() + 1}} : columns.head;
      entries = std::max(entries, entriesPerSlice(read, chunks_.lanes, plan_.mode, hardware_));
      widest = std::max({widest, columns.head.input.size, columns.middle.input.size});
    }
    const bool isWinograd = plan_.mode == Mode::Winograd;
    if (widest > limit::kCubeSize ||
        entries > (isWinograd ? limit::kWinogradSliceEntries : limit::kSliceEntries))
      return;
    plan_.rows = mostRows(entries, widest);
    if (plan_.rows <= 0 || !isWorthPricing(int64_t(columnTiles.size())))
      return;
    const std::vector<AxisTile> rowTiles = tileRows(layer_, plan_);
    plan_.keepsWeights = settings_.uses(Optimization::WeightReuse) && weights_.maskFitsChunk &&
                         weightBanksHold(weights_.chunk) &&
                         rowTiles.size() * columnTiles.size() > 1;
    plan_.cycles = 0;
    for (const AxisTile &rows : rowTiles)
      for (const AxisTile &columns : columnTiles) {
        if (!isLegalTile(rows, columns))
          return;
        plan_.cycles += tileCycles(rows, columns, plan_.cycles == 0 || !plan_.keepsWeights);
      }
    // Where time does not decide, the smaller loadable does.
    const auto merit = std::pair(plan_.cycles, chunks_.count * weights_.fetched);
    if (!best_ || merit < std::pair(best_->cycles, bestBytes_)) {
      best_ = plan_;
      bestBytes_ = merit.second;
    }
  }

  bool isLegalTile(const AxisTile &rows, const AxisTile &columns) const {
    if (plan_.mode == Mode::Winograd &&
        std::min(rows.output.size, columns.output.size) < 2 * kWinogradBlock)
      return false;
    if (rows.middle.input.size * columns.middle.input.size == 1 &&
        !hardware_.convolvesToOnePixel() && !awaitsSecondColumn_)
      return false;
    if (rows.head.input.size * columns.head.input.size == 1 && hasStridedPixels(layer_.input) &&
        chunks_.lanes > hardware_.atomLanes())
      return false;
    return chunks_.kernels <= hardware_.atomLanes() || !needsSingleAtoms(layer_, rows, columns);
  }

  int64_t multiplierCycles(int64_t pixels) const {
    const int64_t blockLanes = hardware_.config.atomicC, stripe = std::max(pixels, kShortestStripe);
    if (plan_.mode == Mode::Winograd)
      return pixels / 4 * chunks_.lanes / kWinogradLanes;
    if (plan_.mode == Mode::Image)
      return stripe * ceilDiv(conv_.window2d.rows.kernel, plan_.joinedRows) *
             ceilDiv(conv_.window2d.columns.kernel * chunks_.lanes, blockLanes);
    return stripe * taps() * ceilDiv(chunks_.lanes, blockLanes);
  }

  /// Of one tile, over all chunks of kernels.
  int64_t tileCycles(const AxisTile &rows, const AxisTile &columns, bool fetchesWeights) const {
    const int64_t inputPixels = rows.head.input.size * columns.head.input.size;
    const int64_t middlePixels = rows.middle.input.size * columns.middle.input.size;
    const int64_t surfaces = hardware_.surfaces(chunks_.kernels);
    Work work =
        tail_.work(surfaces * middlePixels, surfaces * rows.output.size * columns.output.size);
    int64_t multiplying =
        multiplierCycles(middlePixels) * ceilDiv(chunks_.kernels, hardware_.groupKernels());
    const std::optional<ImageInput> &pixels = layer_.input.feature->pixels;
    work.dramBytes +=
        pixels ? inputPixels * pixels->bytes() : hardware_.featureBytes(chunks_.lanes, inputPixels);
    if (fetchesWeights)
      work.dramBytes += weights_.fetched;
    // With room for one group only, the multipliers wait for each fetch.
    if (fetchesWeights && !weightBanksHold(2 * weights_.group))
      multiplying += int64_t(double(weights_.fetched) / hardware_.dramBytesPerCycle);
    work.engineCycles = std::max(work.engineCycles, multiplying);
    // The last chunks may be smaller than the one that was priced.
    const int64_t busy = hardware_.cycles(work) - hardware_.startCycles;
    return chunks_.count * hardware_.startCycles +
           busy * hardware_.surfaces(conv_.filter.kernelCount()) / surfaces;
  }

  const Layer &layer_;
  const Convolution &conv_;
  const Settings &settings_;
  const Hardware hardware_;
  const Connectivity connectivity_;
  const TailCost tail_;
  /// The plan must still fit once the input has that column, and all its padding, in memory.
  const bool awaitsSecondColumn_ = needsSecondColumn(layer_, hardware_);

  ConvPlan plan_;
  Chunks chunks_;
  WeightBytes weights_;
  std::optional<ConvPlan> best_;
  int64_t bestBytes_ = 0;
  bool hasTooManyTiles_ = false;
};

bool isExpressible(const Layer &layer) {
  const Window2d &window2d = layer.as<Convolution>()->window2d;
  return hasLegalTaps(window2d.rows) && hasLegalTaps(window2d.columns) &&
         hasLegalPadding(window2d.rows, layer.input.rows.size / window2d.images) &&
         hasLegalPadding(window2d.columns, layer.input.columns.size);
}

/// Whether whole blocks may spill past the output's last row and column.
bool hasRoomToSpill(const Layer &layer) {
  const Box output = inOwner(layer.output);
  return output.feature->role == Role::Scratch && output.coversAllPixels() &&
         !output.feature->needsDenseRows &&
         llvm::none_of(layer.steps, std::mem_fn(&SdpStep::isPerElement));
}

} // namespace

bool hasLegalPadding(const WindowAxis &windowAxis, int64_t inputSize) {
  const ReceptiveField receptiveField = windowAxis.receptiveField(inputSize);
  return receptiveField.input.size > 0 &&
         std::max(receptiveField.padBefore, receptiveField.padAfter) < windowAxis.extent() &&
         receptiveField.padBefore <= limit::kConvPadBefore &&
         receptiveField.padAfter <= limit::kConvPadAfter;
}

bool hasLegalTaps(const WindowAxis &windowAxis) {
  return windowAxis.kernel <= limit::kConvKernel && windowAxis.dilation <= limit::kConvDilation;
}

bool needsSecondColumn(const Layer &layer, const Hardware &hardware) {
  const auto *conv = layer.as<Convolution>();
  if (!conv || hardware.convolvesToOnePixel())
    return false;
  // A longer stride than the hardware has takes a tile for each row.
  const WindowAxis &rows = conv->window2d.rows;
  return conv->window2d.columns.outputs == 1 &&
         (rows.outputs == 1 || rows.stride > limit::kConvStride);
}

std::optional<ConvPlan> planConvolution(const Layer &layer, const Settings &settings) {
  if (!isExpressible(layer))
    return std::nullopt;
  if (!layer.input.feature->pixels)
    return Search(layer, settings, Mode::Direct).run();
  if (!suitsImageMode(layer, settings.hardware) || needsSecondColumn(layer, settings.hardware))
    return std::nullopt;
  return Search(layer, settings, Mode::Image).run();
}

std::optional<ConvPlan> planWinograd(const Layer &layer, const Settings &settings) {
  const Window2d &window2d = layer.as<Convolution>()->window2d;
  auto isPlain = [](const WindowAxis &windowAxis) {
    // NVIDIA never verifies Winograd mode with more padding at the top or on the left.
    return windowAxis.kernel == 3 && windowAxis.stride == 1 && windowAxis.dilation == 1 &&
           windowAxis.pad <= 1;
  };
  const bool wholeRows = window2d.rows.outputs % kWinogradBlock == 0;
  const bool wholeBlocks = wholeRows && window2d.columns.outputs % kWinogradBlock == 0;
  // The PDP needs pixels in raster order, which blocks are not.
  if (!settings.hardware.config.hasWinograd || layer.isInt8() || !isPlain(window2d.rows) ||
      !isPlain(window2d.columns) || layer.pooling || layer.input.feature->pixels ||
      (window2d.images > 1 && !wholeRows) || (!wholeBlocks && !hasRoomToSpill(layer)))
    return std::nullopt;
  return Search(layer, settings, Mode::Winograd).run();
}

std::vector<Span> kernelChunks(const Convolution &conv, const ConvPlan &plan,
                               const Hardware &hardware) {
  const int64_t unit = std::max(hardware.groupKernels(), hardware.atomLanes());
  return evenSpans(conv.filter.kernelCount(), plan.kernels, std::min(unit, plan.kernels));
}

Span lanesRead(const Layer &layer, const Connectivity &connectivity, Span kernels, Mode mode,
               const Hardware &hardware) {
  if (mode == Mode::Image)
    return {0, layer.input.feature->pixels->components};
  const Span lanes = connectivity.lanesOf(kernels, hardware.atomLanes());
  return mode == Mode::Winograd ? Span{lanes.begin, roundUp(lanes.size, hardware.atomLanes())}
                                : lanes;
}

int64_t entriesPerSlice(const ReceptiveField &columns, int64_t lanes, Mode mode,
                        const Hardware &hardware) {
  const int64_t entryBytes = hardware.config.entryBytes, atoms = hardware.surfaces(lanes);
  if (mode == Mode::Image)
    return ceilDiv(columns.paddedSize() * lanes * hardware.elementBytes(), entryBytes);
  if (mode == Mode::Winograd)
    return columns.paddedSize() / kWinogradBlock * atoms;
  // The atoms that are left over share entries among neighbouring pixels, in powers of two.
  const int64_t entryAtoms = entryBytes / hardware.atomBytes(), left = atoms % entryAtoms;
  const int64_t width = columns.input.size;
  return atoms / entryAtoms * width +
         (left == 0 ? 0 : ceilDiv(width, entryAtoms / int64_t(std::bit_ceil(uint64_t(left)))));
}

} // namespace dlac::nvdla::backend
