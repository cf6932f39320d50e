// A test for one of NVIDIA's two testbenches, as commands that a player runs against a Device.
#pragma once

#include "nvdla-sim/registers/Bus.h"
#include "nvdla-sim/registers/RegisterTable.h"

#include <functional>

namespace dlac::nvdla::sim {

/// What a .dat file holds: runs of bytes, of which later ones lie on top.
struct MemoryImage {
  struct Piece {
    uint64_t offset = 0;
    std::vector<uint8_t> bytes;
  };

  std::vector<Piece> pieces;
  uint64_t endOffset = 0;
};

struct TraceCommand {
  enum class Kind {
    Write,
    Read,
    CheckRead, ///< One read, which must give `value`.
    CheckPoll, ///< Reads until it does; if it never can, the check has failed.
    Poll,      ///< The same, but it is no check, so never is a deadlock.
    WaitForLine,
    Notify,     ///< Raises `event`.
    Await,      ///< Waits for `event`.
    Fill,       ///< With `pattern`.
    Load,       ///< As much of `image` as lies in `range`.
    CheckCrc,   ///< `value` is that of `range`.
    CheckImage, ///< `range` holds `image`.
    Nothing,
  };
  enum class Comparison { Equal, AtMost, AtLeast };
  enum class Pattern { Zeros, Ones, A5, FiveA, Address, Random };

  Kind kind = Kind::Nothing;
  size_t line = 0;
  std::optional<RegisterId> named; ///< A register goes by name, or else by `offset`.
  uint32_t offset = 0, value = 0, mask = UINT32_MAX;
  Comparison comparison = Comparison::Equal;
  size_t event = 0;
  BusRange range;
  Pattern pattern = Pattern::Zeros;
  std::shared_ptr<const MemoryImage> image;
};

struct Trace {
  struct Event {
    std::string name;
    std::vector<TraceCommand> commands; ///< They reach memory the moment that it is raised.
  };
  /// The testbench clears the interrupt, and raises the event.
  struct Interrupt {
    uint32_t bit;
    size_t event, line;
  };

  std::string path;
  StringRef usualConfig;   ///< That of the testbench as it is published.
  std::string namedConfig; ///< What its first line says that it was written for, or empty.
  std::vector<BusRange> memories;
  std::vector<TraceCommand> setup; ///< What reaches memory before all else.
  /// Each runs in order, and only events order one against another.
  std::vector<std::vector<TraceCommand>> threads;
  std::vector<Event> events;
  std::vector<Interrupt> interrupts;
};

/// Gives the text of a file that a trace names, or refuses.
using DataReader = std::function<std::string(StringRef name)>;

/// `path` is for messages, which give the line too.
Trace parseCfg(StringRef path, StringRef contents, const DataReader &readData);
Trace parseTxn(StringRef path, StringRef contents, const DataReader &readData);

} // namespace dlac::nvdla::sim
