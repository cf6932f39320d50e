#include "targets/nvdla/schedule/sram/SramContents.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla::backend {

SramContents::SramContents(const Network &network, int64_t usedBytes) : network_(network) {
  if (usedBytes > network.hardware.sramBytes)
    refuse("it takes ", usedBytes, " bytes of SRAM, and --sram gives ", network.hardware.sramBytes);
  atoms_.resize(usedBytes / network.hardware.atomBytes());
}

void SramContents::forEachAtom(Span bytes, Content first, Visit visit) {
  const int64_t atomBytes = network_.hardware.atomBytes();
  if (bytes.begin < 0 || bytes.begin % atomBytes != 0 ||
      bytes.end() > int64_t(atoms_.size()) * atomBytes)
    refuse("its bytes ", bytes.begin, ":", bytes.end(), " are no whole atoms of the SRAM");
  for (Atom &atom :
       MutableArrayRef(atoms_).slice(bytes.begin / atomBytes, bytes.size / atomBytes)) {
    visit(atom, first);
    ++first.atom;
  }
}

void SramContents::forEachAtom(const Cube &cube, Visit visit) {
  if (cube.memory != Location::Sram)
    return;
  const int64_t atomBytes = network_.hardware.atomBytes();
  const Cube held = asHeld(network_, cube);
  for (int64_t surface = 0; surface < cube.surfaces; ++surface)
    for (int64_t row = 0; row < cube.height; ++row) {
      auto offsetIn = [&](const Cube &layout) {
        return layout.offsetBytes + surface * layout.surfaceBytes + row * layout.lineBytes;
      };
      const Span bytes{offsetIn(held), cube.width * atomBytes};
      if (bytes.begin < 0 || bytes.end() > network_.heldBytes(*cube.owner))
        refuse("it leaves the rows that %", cube.owner->id, " holds");
      forEachAtom({cube.owner->offsetBytes + bytes.begin, bytes.size},
                  {cube.owner, 0, int32_t(offsetIn(cube) / atomBytes)}, visit);
    }
}

void SramContents::forEachAtomOfWeights(const Tile &tile, Visit visit) {
  if ((tile.sramWeights.begin - tile.firstWeightByte) % limit::kWeightAlignmentBytes != 0)
    refuse("its weights do not start at a multiple of ", limit::kWeightAlignmentBytes, " bytes");
  forEachAtom(tile.sramWeights,
              {tile.layer, int32_t(tile.channels.begin),
               int32_t(tile.firstWeightByte / network_.hardware.atomBytes())},
              visit);
}

void SramContents::read(const Tile &tile) {
  auto finds = [&](Atom &atom, Content content) {
    atom.lastPass = pass_;
    return atom.content == content;
  };
  for (const Cube &cube : llvm::concat<const Cube>(ArrayRef(tile.input), tile.operands))
    forEachAtom(cube, [&](Atom &atom, Content content) {
      if (!finds(atom, content))
        refuse("it reads atoms of %", cube.owner->id, " from SRAM that holds something else");
    });
  forEachAtomOfWeights(tile, [&](Atom &atom, Content content) {
    if (!finds(atom, content))
      refuse("it reads weights from SRAM that holds something else");
  });
}

void SramContents::write(const Tile &tile) {
  auto store = [&](Atom &atom, Content content) {
    if (atom.lastPass == pass_)
      refuse("it overwrites SRAM that its own pass uses");
    atom = {content, pass_};
  };
  if (tile.kind == Tile::Kind::Prefetch)
    forEachAtomOfWeights(tile, store);
  else
    forEachAtom(tile.output, store);
}

} // namespace dlac::nvdla::backend
