#include "targets/nvdla/schedule/ConvPlanner.h"

#include "targets/nvdla/schedule/Cost.h"
#include "targets/nvdla/schedule/ImageMode.h"

#include <llvm/ADT/STLExtras.h>

#include <bit>

namespace dlac::nvdla::backend {
namespace {

using Mode = ConvPlan::Mode;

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

/// Tries each split of the kernels, the banks and the columns, with as many rows as then fit the
/// data's banks, or half of them.
class Search {
public:
  Search(const Layer &layer, const Settings &settings, Mode mode)
      : layer_(layer), conv_(*layer.as<Convolution>()), settings_(settings),
        hardware_(hardwareOf(layer, settings.hardware)), connectivity_(conv_.filter),
        cost_(layer, hardware_, settings.uses(Optimization::Overlap)),
        choiceCost_(layer, hardware_, splitsToOverlap()) {
    plan_.mode = mode;
    plan_.joinedRows = joinedRows();
    plan_.skipsRows = settings.uses(Optimization::RowSkip) && conv_.window2d.rows.kernel == 1 &&
                      conv_.window2d.rows.stride > 1;
    plan_.skipsRows |= mode == Mode::StackedRows;
    if (mode == Mode::Image && settings.uses(Optimization::NarrowTiles))
      plan_.columnAlignment = hardware_.atomBytes() / layer.input.feature->pixels->bytes();
  }

  std::optional<ConvPlan> run() {
    const int64_t unit = kernelUnit(conv_, hardware_);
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
    if (!best_ && unit > hardware_.atomLanes() && !conv_.computedWeights)
      tryKernels(hardware_.atomLanes());
    // The other modes, and fused pooling, are only alternatives to this one.
    if (!best_ && hasTooManyTiles_ && plan_.mode == Mode::Direct && !layer_.pooling)
      refuseOperations(layer_);
    return best_;
  }

  /// Of the plan that it has found.
  int64_t burdenedCycles() const { return bestMerit_.first; }

  std::vector<ConvVariant> variants(ArrayRef<BankSplit> splits) {
    // With more tiles, the ends of a layer are too small a part of it to be worth the search.
    constexpr int64_t kMostTiles = 64;
    const ConvPlan own = plan_ = conv_.plan;
    measureChunks();
    const auto ownTiles = int64_t(tileRows(layer_, own).size() * tileColumns(layer_, own).size());
    addVariant(tileRows(layer_, own), tileColumns(layer_, own));
    if (ownTiles > kMostTiles)
      return std::move(variants_);
    mostVariantTiles_ = splitsToOverlap() ? 4 * ownTiles + 2 : ownTiles;
    const int64_t width = layer_.output.columns.size;
    for (const BankSplit &split : splits) {
      if (split.data + split.weights + own.compressed > hardware_.config.bankCount ||
          split.weights < banksFor(weights_.group, hardware_))
        continue;
      plan_ = own;
      plan_.dataBanks = split.data;
      plan_.weightBanks = split.weights;
      tryTiles();
      if (own.columns < width || own.mode != Mode::Direct || !splitsToOverlap() || width == 1)
        continue;
      plan_.columns = ceilDiv(width, 2);
      tryTiles();
    }
    return std::move(variants_);
  }

private:
  /// Whether more tiles may be chosen because they overlap. That gain is measured on the scalable
  /// design only.
  bool splitsToOverlap() const {
    return settings_.uses(Optimization::Overlap) &&
           hardware_.config.registerMap == RegisterMap::Scalable;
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

  void measureChunks() {
    chunks_ = kernelChunks(conv_, plan_, hardware_);
    chunkCount_ = int64_t(chunks_.size());
    largest_ = largestChunk(layer_, connectivity_, chunks_, plan_.mode, hardware_);
    weights_ = weightBytes(conv_, plan_, largest_, hardware_);
  }

  void tryKernels(int64_t size) {
    plan_.kernels = size;
    plan_.compressed = false;
    measureChunks();
    if (plan_.mode == Mode::StackedRows &&
        largest_.lanes > conv_.window2d.rows.kernel * hardware_.atomLanes())
      return;
    if (largest_.lanes > limit::kCubeSize || weights_.kernel > limit::kKernelBytes)
      return;
    tryBanks();
    if (!settings_.uses(Optimization::Compression) || !hardware_.config.hasCompression ||
        conv_.computedWeights)
      return;
    const int64_t plainBytes = weights_.fetched;
    plan_.compressed = true;
    weights_ = weightBytes(conv_, plan_, largest_, hardware_);
    if (weights_.fetched < plainBytes * 7 / 8)
      tryBanks();
  }

  /// Room for one group of kernels is the least, two hide the fetch, and all allow reuse.
  void tryBanks() {
    const int64_t usable = hardware_.config.bankCount - plan_.compressed;
    int64_t tried = 0;
    for (int64_t bytes : {weights_.group, 2 * weights_.group, weights_.chunk}) {
      plan_.weightBanks = banksFor(bytes, hardware_);
      plan_.dataBanks = usable - plan_.weightBanks;
      if (std::exchange(tried, plan_.weightBanks) != plan_.weightBanks && plan_.dataBanks > 0 &&
          weights_.maskFitsGroup)
        tryColumns();
    }
  }

  void tryColumns() {
    const int64_t unit = plan_.mode == Mode::Winograd ? kWinogradBlock : 1;
    const int64_t width = layer_.output.columns.size;
    const bool staysWhole = plan_.mode == Mode::Image && !settings_.uses(Optimization::NarrowTiles);
    const int64_t mostTiles = staysWhole ? 1 : ceilDiv(width, unit);
    for (int64_t tiles = 1;; tiles = std::min(nextCount(tiles), mostTiles)) {
      if (best_ && CostModel::burden(tiles * chunkCount_) > bestMerit_.first)
        return;
      plan_.columns = roundUp(ceilDiv(width, tiles), unit);
      if (plan_.columns <= mostPooledColumns(layer_))
        tryTiles();
      if (tiles == mostTiles)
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
    const int64_t count = chunkCount_ * rowTiles * columnTiles;
    if (mostVariantTiles_ > 0)
      return rowTiles * columnTiles <= mostVariantTiles_;
    hasTooManyTiles_ |= count > budget::kOperations;
    return count <= budget::kOperations && (!best_ || CostModel::burden(count) <= bestMerit_.first);
  }

  void tryTiles() {
    const std::vector<AxisTile> columnTiles = tileColumns(layer_, plan_);
    int64_t entries = 0, widest = 0;
    for (const AxisTile &columns : columnTiles) {
      entries =
          std::max(entries, entriesPerSlice(columns.head, largest_.lanes, plan_.mode, hardware_));
      widest = std::max({widest, columns.head.input.size, columns.middle.input.size});
    }
    const bool isWinograd = plan_.mode == Mode::Winograd;
    if (widest > limit::kCubeSize ||
        entries > (isWinograd ? limit::kWinogradSliceEntries : limit::kSliceEntries))
      return;
    if (plan_.mode == Mode::Image)
      plan_.dataBanks = std::min(plan_.dataBanks, mostImageBanks(entries, hardware_));
    const int64_t rows = mostRows(entries, widest);
    tryRows(rows, columnTiles);
    // With room for two tiles, one is fetched while the other is multiplied.
    if (!splitsToOverlap())
      return;
    const int64_t height = layer_.output.rows.size / conv_.window2d.images;
    int64_t tried = std::min(rows, height);
    const auto tryFewer = [&](int64_t fewer) {
      if (fewer < tried && (!isWinograd || fewer % kWinogradBlock == 0))
        tryRows(tried = fewer, columnTiles);
    };
    tryFewer(mostRows(2 * entries, widest));
    // The first of three tiles does not read what the last of the layer before writes.
    for (int64_t count = 2; mostVariantTiles_ > 0 && count <= 4; ++count)
      tryFewer(ceilDiv(height, count));
  }

  void tryRows(int64_t rowCount, ArrayRef<AxisTile> columnTiles) {
    plan_.rows = rowCount;
    if (plan_.rows <= 0 || !isWorthPricing(int64_t(columnTiles.size())))
      return;
    const std::vector<AxisTile> rowTiles = tileRows(layer_, plan_);
    plan_.keepsWeights = settings_.uses(Optimization::WeightReuse) && weights_.maskFitsChunk &&
                         banksFor(weights_.chunk, hardware_) <= plan_.weightBanks &&
                         rowTiles.size() * columnTiles.size() > 1;
    for (const AxisTile &rows : rowTiles)
      for (const AxisTile &columns : columnTiles)
        if (!isLegalTile(rows, columns))
          return;
    if (mostVariantTiles_ > 0)
      return addVariant(rowTiles, columnTiles);
    // Where time does not decide, the smaller loadable does.
    const std::pair merit(
        burdened(price(choiceCost_, rowTiles, columnTiles), rowTiles, columnTiles),
        chunkCount_ * weights_.fetched);
    if (!best_ || merit < bestMerit_) {
      plan_.cycles = price(cost_, rowTiles, columnTiles);
      best_ = plan_;
      bestMerit_ = merit;
    }
  }

  void addVariant(ArrayRef<AxisTile> rowTiles, ArrayRef<AxisTile> columnTiles) {
    const auto end = [&](Span kernels, const AxisTile &rows, const AxisTile &columns, bool reuses) {
      return ConvEnd(layer_, plan_,
                     lanesRead(layer_, connectivity_, kernels, plan_.mode, hardware_),
                     {1, kernels, rows, columns, reuses}, cost_, largest_, weights_);
    };
    plan_.cycles = price(cost_, rowTiles, columnTiles);
    variants_.push_back(
        {plan_, burdened(plan_.cycles, rowTiles, columnTiles),
         end(chunks_.front(), rowTiles.front(), columnTiles.front(), false),
         end(chunks_.back(), rowTiles.back(), columnTiles.back(), plan_.keepsWeights)});
  }

  int64_t burdened(int64_t cycles, ArrayRef<AxisTile> rowTiles,
                   ArrayRef<AxisTile> columnTiles) const {
    const int64_t count = chunkCount_ * int64_t(rowTiles.size() * columnTiles.size());
    // DRAM serves whole rows better than the model knows.
    const int64_t shortLines = columnTiles.size() > 1 ? cycles / (splitsToOverlap() ? 64 : 32) : 0;
    // It is shared, too, so weights that are fetched again cost something even where time hides it.
    const int64_t refetched = plan_.keepsWeights ? 0 : (count - chunkCount_) * weights_.fetched;
    return cycles + shortLines + int64_t(double(refetched) / hardware_.dramBytesPerCycle / 4) +
           (splitsToOverlap() ? CostModel::overlappedBurden(count, cycles)
                              : CostModel::burden(count));
  }

  int64_t price(const CostModel &cost, ArrayRef<AxisTile> rowTiles,
                ArrayRef<AxisTile> columnTiles) const {
    int64_t cycles = 0;
    for (const AxisTile &rows : rowTiles)
      for (const AxisTile &columns : columnTiles)
        cycles += cost.convolutionCycles(plan_, largest_, weights_,
                                         {chunkCount_,
                                          {0, conv_.filter.kernelCount()},
                                          rows,
                                          columns,
                                          plan_.keepsWeights && cycles > 0,
                                          cycles == 0});
    return cycles;
  }

  bool isLegalTile(const AxisTile &rows, const AxisTile &columns) const {
    if (columns.head.input.begin % plan_.columnAlignment != 0 ||
        columns.output.size > mostPooledColumns(layer_))
      return false;
    if (plan_.mode == Mode::Winograd &&
        std::min(rows.output.size, columns.output.size) < 2 * kWinogradBlock)
      return false;
    if (rows.head.input.size * columns.head.input.size == 1 && hasStridedPixels(layer_.input) &&
        largest_.lanes > hardware_.atomLanes())
      return false;
    return largest_.kernels <= hardware_.atomLanes() || !needsSingleAtoms(layer_, rows, columns);
  }

  const Layer &layer_;
  const Convolution &conv_;
  const Settings &settings_;
  const Hardware hardware_;
  const Connectivity connectivity_;
  const CostModel cost_, choiceCost_;

  ConvPlan plan_;
  std::vector<Span> chunks_;
  int64_t chunkCount_ = 0;
  ChunkSize largest_;
  WeightBytes weights_;
  std::optional<ConvPlan> best_;
  std::pair<int64_t, int64_t> bestMerit_;
  bool hasTooManyTiles_ = false;
  /// Unless it is 0, all plans with up to so many tiles for each chunk are collected.
  int64_t mostVariantTiles_ = 0;
  std::vector<ConvVariant> variants_;
};

bool isExpressible(const Layer &layer) {
  const Window2d &window2d = layer.as<Convolution>()->window2d;
  return hasLegalTaps(window2d.rows) && hasLegalTaps(window2d.columns) &&
         hasLegalPadding(window2d.rows, layer.input.rows.size / window2d.images) &&
         hasLegalPadding(window2d.columns, layer.input.columns.size);
}

std::optional<ConvPlan> planOnFeature(const Layer &layer, const Settings &settings) {
  Search direct(layer, settings, Mode::Direct);
  const std::optional<ConvPlan> plan = direct.run();
  const Window2d &window2d = layer.as<Convolution>()->window2d;
  const ReceptiveField rows = window2d.rows.receptiveField(layer.input.rows.size / window2d.images);
  if (!plan || rows.paddedSize() != rows.input.size || !mayStackRows(layer, settings))
    return plan;
  Search stacked(layer, settings, Mode::StackedRows);
  const std::optional<ConvPlan> other = stacked.run();
  // It reads each row several times, and saves only steps of the multipliers.
  const Filter &filter = layer.as<Convolution>()->filter;
  const int64_t steps =
      window2d.images * window2d.rows.outputs * window2d.columns.outputs * filter.tapCount() *
      ceilDiv(filter.kernelCount(), hardwareOf(layer, settings.hardware).groupKernels());
  return other && stacked.burdenedCycles() < std::min(steps, direct.burdenedCycles()) ? other
                                                                                      : plan;
}

/// Whether whole blocks may spill past the output's last row and column.
bool hasRoomToSpill(const Layer &layer) {
  const Box output = inOwner(layer.output);
  return output.feature->role == Role::Scratch && output.coversAllPixels() &&
         !output.feature->needsDenseRows &&
         llvm::none_of(layer.steps, std::mem_fn(&SdpStep::isPerElement));
}

} // namespace

bool hasLegalTaps(const WindowAxis &windowAxis) {
  return windowAxis.kernel <= limit::kConvKernel && windowAxis.dilation <= limit::kConvDilation;
}

bool suitsWinograd(const WindowAxis &windowAxis) {
  // NVIDIA never verifies Winograd mode with more padding at the top or on the left.
  return windowAxis.kernel == 3 && windowAxis.stride == 1 && windowAxis.dilation == 1 &&
         windowAxis.pad <= 1;
}

bool mayStackRows(const Layer &layer, const Settings &settings) {
  const Convolution &conv = *layer.as<Convolution>();
  const Hardware hardware = hardwareOf(layer, settings.hardware);
  const int64_t atomLanes = hardware.atomLanes();
  return settings.uses(Optimization::StackRows) && conv.window2d.rows.kernel > 1 &&
         !layer.input.feature->pixels && !conv.computedWeights &&
         hardware.config.atomicC > atomLanes &&
         Connectivity(conv.filter)
                 .lanesOf({0, std::min(atomLanes, conv.filter.kernelCount())}, atomLanes)
                 .size <= atomLanes;
}

std::optional<ConvPlan> planConvolution(const Layer &layer, const Settings &settings) {
  if (!isExpressible(layer))
    return std::nullopt;
  if (!layer.input.feature->pixels)
    return planOnFeature(layer, settings);
  if (!suitsImageMode(layer, settings.hardware))
    return std::nullopt;
  return Search(layer, settings, Mode::Image).run();
}

std::optional<ConvPlan> planWinograd(const Layer &layer, const Settings &settings) {
  const Window2d &window2d = layer.as<Convolution>()->window2d;
  const bool wholeRows = window2d.rows.outputs % kWinogradBlock == 0;
  const bool wholeBlocks = wholeRows && window2d.columns.outputs % kWinogradBlock == 0;
  // The PDP needs pixels in raster order, which blocks are not.
  if (!settings.hardware.config.hasWinograd || layer.isInt8() || !suitsWinograd(window2d.rows) ||
      !suitsWinograd(window2d.columns) || layer.pooling || layer.input.feature->pixels ||
      layer.computedWeights() || (window2d.images > 1 && !wholeRows) ||
      (!wholeBlocks && !hasRoomToSpill(layer)))
    return std::nullopt;
  return Search(layer, settings, Mode::Winograd).run();
}

std::vector<ConvVariant> variantsOf(const Layer &layer, const Settings &settings,
                                    ArrayRef<BankSplit> splits) {
  return Search(layer, settings, layer.as<Convolution>()->plan.mode).variants(splits);
}

} // namespace dlac::nvdla::backend
