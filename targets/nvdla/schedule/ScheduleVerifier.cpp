// Follows the schedule with one bit for each atom of each feature, set once it is written.
#include "targets/nvdla/schedule/ConvBuffer.h"
#include "targets/nvdla/schedule/ConvPlanner.h"
#include "targets/nvdla/schedule/Schedule.h"
#include "targets/nvdla/schedule/sram/SramContents.h"

#include <llvm/ADT/BitVector.h>
#include <llvm/ADT/DenseMap.h>

namespace dlac::nvdla::backend {
namespace {

void requireAtMost(const char *what, int64_t value, int64_t most) {
  if (value > most)
    refuse("it has ", value, " ", what, ", and the limit is ", most);
}

std::string ownerName(const Cube &cube) {
  return cube.owner ? text("%", cube.owner->id) : "the staging buffer";
}

bool holdsDataFromStart(const Cube &cube) {
  return cube.owner && (cube.owner->role == Role::Input || cube.owner->role == Role::Constant);
}

class ScheduleVerifier {
public:
  ScheduleVerifier(const Network &network, const Schedule &schedule)
      : network_(network), schedule_(schedule), atomBytes_(network.hardware.atomBytes()),
        sram_(network, schedule.sramBytes) {}

  void run() {
    for (ArrayRef<Tile> rest = schedule_.tiles; !rest.empty();) {
      const ArrayRef<Tile> pass = rest.take_until(
          [&](const Tile &tile) { return tile.startsPass && &tile != &rest.front(); });
      rest = rest.drop_front(pass.size());
      forEachTile(pass, &ScheduleVerifier::checkLimits);
      forEachTile(pass, &ScheduleVerifier::checkReads);
      // What a pass stages is there for the next pass only.
      const llvm::BitVector stagedBefore = written_[nullptr];
      forEachTile(pass, &ScheduleVerifier::write);
      written_[nullptr].reset(stagedBefore);
      sram_.endPass();
    }
    for (const Layer &layer : network_.layers)
      checkCovered(layer);
    if (keeper_)
      refuse("the last convolution, of ", keeper_->layer->name, ", keeps its weights");
    if (inputKeeper_)
      refuse("the last convolution, of ", inputKeeper_->layer->name, ", keeps its input");
  }

private:
  void forEachTile(ArrayRef<Tile> tiles, void (ScheduleVerifier::*check)(const Tile &)) {
    for (const Tile &tile : tiles)
      try {
        (this->*check)(tile);
      } catch (const Error &error) {
        refuse("tile ", &tile - schedule_.tiles.data(), ", of ", tile.layer->name, ": ",
               error.what());
      }
  }

  int64_t ownerBytes(const Cube &cube) const {
    return cube.owner ? network_.storedBytes(*cube.owner) : schedule_.stagingBytes;
  }

  /// Calls `visit(bits, begin, end)` for each run of consecutive atoms.
  template <class Visit>
  void forEachRun(const Cube &cube, Visit visit) {
    llvm::BitVector &bits = written_[cube.owner];
    if (bits.empty())
      bits.resize(unsigned(ownerBytes(cube) / atomBytes_));
    const bool isDense = cube.lineBytes == cube.width * atomBytes_;
    const int64_t runs = isDense ? 1 : cube.height, length = cube.width * cube.height / runs;
    for (int64_t surface = 0; surface < cube.surfaces; ++surface)
      for (int64_t run = 0; run < runs; ++run) {
        const int64_t begin =
            (cube.offsetBytes + surface * cube.surfaceBytes + run * cube.lineBytes) / atomBytes_;
        visit(bits, unsigned(begin), unsigned(begin + length));
      }
  }

  bool isWritten(const Cube &cube) {
    bool isAll = true;
    forEachRun(cube, [&](const llvm::BitVector &bits, unsigned begin, unsigned end) {
      isAll = isAll && bits.find_first_unset_in(begin, end) < 0;
    });
    return isAll;
  }

  void checkCube(const Tile &tile, const Cube &cube) const {
    if (const Location memory = cube.owner ? cube.owner->memory : Location::Dram;
        cube.memory != memory)
      refuse("it takes ", ownerName(cube), " from outside ", StringRef(name(memory)).upper(),
             ", where it is allocated");
    if (tile.kind == Tile::Kind::Softmax && cube.memory == Location::Sram)
      refuse("the CPU cannot reach ", ownerName(cube), " in SRAM");
    const bool isImage = cube.owner && cube.owner->pixels;
    const int64_t pixelBytes = isImage ? cube.owner->pixels->bytes() : atomBytes_;
    const int64_t end = cube.offsetBytes + (cube.surfaces - 1) * cube.surfaceBytes +
                        (cube.height - 1) * cube.lineBytes + cube.width * pixelBytes;
    if (std::min({cube.offsetBytes, cube.lineBytes, cube.surfaceBytes}) < 0 || cube.atoms() <= 0 ||
        end > ownerBytes(cube))
      refuse("it has no place within ", ownerName(cube));
    if (cube.offsetBytes % atomBytes_ != 0)
      refuse("it starts within an atom of ", ownerName(cube));
    if (tile.kind == Tile::Kind::Softmax)
      return;
    requireAtMost("channels", cube.channels, limit::kCubeSize);
    requireAtMost("rows", cube.height, limit::kCubeSize);
    requireAtMost("columns", cube.width, limit::kCubeSize);
    if (cube.height * cube.width == 1 && cube.surfaces > 1 && cube.surfaceBytes != atomBytes_)
      refuse("the engines ignore the stride between the atoms of its one pixel of ",
             ownerName(cube));
  }

  void checkLimits(const Tile &tile) {
    if (tile.kind == Tile::Kind::Prefetch)
      return;
    checkCube(tile, tile.input);
    checkCube(tile, tile.output);
    for (const Cube &operand : tile.operands)
      checkCube(tile, operand);
    if (tile.layer->pooling && tile.kind != Tile::Kind::Slide)
      requireAtMost("pooled columns", tile.output.width, mostPooledColumns(*tile.layer));
    if (tile.kind != Tile::Kind::Convolution)
      return;
    for (const ReceptiveField &field : {tile.rows.head, tile.columns.head}) {
      requireAtMost("pixels of padding before", field.padBefore, limit::kConvPadBefore);
      requireAtMost("pixels of padding after", field.padAfter, limit::kConvPadAfter);
    }
    requireAtMost("output pixels", tile.rows.middle.input.size * tile.columns.middle.input.size,
                  limit::kConvOutputPixels);
    checkMode(tile);
    checkDataBanks(tile);
    checkWeightBanks(tile);
    checkInputReuse(tile);
  }

  void checkMode(const Tile &tile) const {
    const Convolution &conv = *tile.layer->as<Convolution>();
    if (conv.plan.mode == ConvPlan::Mode::StackedRows) {
      const Hardware hardware = hardwareOf(*tile.layer, network_.hardware);
      if (!conv.plan.skipsRows || tile.rows.head.paddedSize() != tile.input.height ||
          tile.buffer.lanes.size != conv.window2d.rows.kernel * hardware.atomLanes())
        refuse("rows are stacked only if they are skipped, unpadded and one atom deep");
    } else if (conv.plan.skipsRows && conv.window2d.rows.kernel > 1)
      refuse("it skips rows that its kernel reads");
    if (conv.plan.mode != ConvPlan::Mode::Winograd)
      return;
    if (!suitsWinograd(conv.window2d.rows) || !suitsWinograd(conv.window2d.columns))
      refuse("Winograd mode does not take its window");
    for (const int64_t size : {tile.output.height, tile.output.width})
      if (size % kWinogradBlock != 0 || size < 2 * kWinogradBlock)
        refuse("Winograd mode takes two or more whole blocks along each axis");
  }

  void checkDataBanks(const Tile &tile) const {
    const ConvPlan &plan = tile.layer->as<Convolution>()->plan;
    const Hardware hardware = hardwareOf(*tile.layer, network_.hardware);
    const ConvBufferUse &buffer = tile.buffer;
    const bool isWinograd = plan.mode == ConvPlan::Mode::Winograd;
    const int64_t slices = isWinograd ? tile.rows.head.paddedSize() : tile.input.height;
    // The mask of compressed weights takes a bank.
    requireAtMost("banks", buffer.dataBanks + buffer.weightBanks + plan.compressed,
                  hardware.config.bankCount);
    requireAtMost("input rows", slices, limit::kConvRows);
    requireAtMost("entries in a slice", buffer.sliceEntries,
                  isWinograd ? limit::kWinogradSliceEntries : limit::kSliceEntries);
    requireAtMost("entries in an input row",
                  entriesPerSlice(tile.columns.head, buffer.lanes.size, plan.mode, hardware),
                  buffer.sliceEntries);
    requireAtMost("entries of input", slices * buffer.sliceEntries,
                  buffer.dataBanks * hardware.config.bankEntries);
  }

  void checkWeightBanks(const Tile &tile) {
    const Convolution &conv = *tile.layer->as<Convolution>();
    const Hardware hardware = hardwareOf(*tile.layer, network_.hardware);
    const ConvBufferUse &buffer = tile.buffer;
    const Connectivity &connectivity =
        connectivities_.try_emplace(tile.layer, conv.filter).first->second;
    const WeightBytes weights = weightBytes(
        conv, conv.plan,
        largestChunk(*tile.layer, connectivity, tile.channels, conv.plan.mode, hardware), hardware);
    requireAtMost("bytes in a kernel", weights.kernel, limit::kKernelBytes);
    requireAtMost("banks of weights",
                  banksFor(buffer.keepsWeights ? weights.chunk : weights.group, hardware),
                  buffer.weightBanks);
    if (!(buffer.keepsWeights ? weights.maskFitsChunk : weights.maskFitsGroup))
      refuse("the mask of its weights does not fit a bank");
    const bool findsItsWeights = keeper_ && keeper_->layer == tile.layer &&
                                 keeper_->channels == tile.channels &&
                                 keeper_->buffer.dataBanks == buffer.dataBanks &&
                                 keeper_->buffer.weightBanks == buffer.weightBanks;
    if (buffer.reusesWeights && !findsItsWeights)
      refuse("it reuses weights that the convolution before it did not keep");
    if (!buffer.reusesWeights && keeper_)
      refuse("it fetches weights into banks that the convolution before it kept");
    keeper_ = buffer.keepsWeights ? &tile : nullptr;
  }

  void checkInputReuse(const Tile &tile) {
    const auto held = [](const Tile &one) {
      const Cube &in = one.input;
      return std::tuple(in.owner, in.offsetBytes, in.channels, in.height, in.width, in.lineBytes,
                        in.surfaceBytes, one.buffer.dataBanks);
    };
    if (tile.buffer.reusesInput && !(inputKeeper_ && held(*inputKeeper_) == held(tile)))
      refuse("it reuses an input that the convolution before it did not keep");
    if (!tile.buffer.reusesInput && inputKeeper_)
      refuse("it fetches its input into banks that the convolution before it kept");
    inputKeeper_ = tile.buffer.keepsInput ? &tile : nullptr;
  }

  void checkReads(const Tile &tile) {
    if (tile.kind == Tile::Kind::Prefetch)
      return;
    auto check = [&](const Cube &cube) {
      if (!holdsDataFromStart(cube) && !isWritten(cube))
        refuse("it reads atoms of ", ownerName(cube), " that no earlier pass wrote");
    };
    check(tile.input);
    for (const Cube &operand : tile.operands)
      check(operand);
    if (tile.weights)
      check(*tile.weights);
    sram_.read(tile);
  }

  void write(const Tile &tile) {
    sram_.write(tile);
    if (tile.onlyMovesData())
      return;
    const Cube &cube = tile.output;
    if (cube.owner && cube.owner != &tile.layer->output.feature->owner())
      refuse("it writes ", ownerName(cube), ", which is not its layer's output");
    // The copy ahead of a softmax only fills the lanes that the runtime leaves alone.
    if (tile.kind == Tile::Kind::Copy && tile.layer->as<HostSoftmax>())
      return;
    forEachRun(cube, [&](llvm::BitVector &bits, unsigned begin, unsigned end) {
      if (bits.find_first_in(begin, end) >= 0)
        refuse("it writes atoms of ", ownerName(cube), " a second time");
      bits.set(begin, end);
    });
    writtenAtoms_[tile.layer] += cube.owner ? cube.atoms() : 0;
  }

  void checkCovered(const Layer &layer) {
    Cube output = cubeOf(network_, layer.output);
    if (const auto *conv = layer.as<Convolution>();
        conv && conv->plan.mode == ConvPlan::Mode::Winograd) {
      output.height = roundUp(output.height, kWinogradBlock);
      output.width = roundUp(output.width, kWinogradBlock);
    }
    if (!isWritten(output))
      refuse("the tiles of ", layer.name, " leave some of its output unwritten");
    if (!layer.as<InPlace>() && writtenAtoms_[&layer] != output.atoms())
      refuse("the tiles of ", layer.name, " write ", writtenAtoms_[&layer],
             " atoms, and its output has ", output.atoms());
  }

  const Network &network_;
  const Schedule &schedule_;
  const int64_t atomBytes_;
  SramContents sram_;
  /// By owner.
  llvm::DenseMap<const Feature *, llvm::BitVector> written_;
  llvm::DenseMap<const Layer *, int64_t> writtenAtoms_;
  llvm::DenseMap<const Layer *, Connectivity> connectivities_;
  /// The convolutions whose weights, and whose input, are still in the buffer.
  const Tile *keeper_ = nullptr, *inputKeeper_ = nullptr;
};

} // namespace

void verifySchedule(const Network &network, const Schedule &schedule) {
  withContext("the schedule is wrong", [&] { ScheduleVerifier(network, schedule).run(); });
}

} // namespace dlac::nvdla::backend
