#include "nvdla-sim/traces/Server.h"

#include "nvdla-sim/registers/Device.h"
#include "nvdla-sim/traces/Lines.h"

#include <llvm/ADT/DenseSet.h>

namespace dlac::nvdla::sim {
namespace {

class Server {
public:
  Server(std::FILE *requests, llvm::raw_ostream &answers, const Options &options,
         const std::function<void(const std::string &)> &onWarning)
      : requests_(requests), answers_(answers), onWarning_(onWarning), device_(options),
        pipelines_(device_.pipelines()) {}

  void run() {
    size_t number = 0;
    char line[256];
    while (std::fgets(line, sizeof line, requests_)) {
      const StringRef request = StringRef(line).trim();
      withContext(text("request ", ++number, ", ", excerpt(request)), [&] {
        if (!StringRef(line).endswith("\n") && !std::feof(requests_))
          refuse("it is not a line of text, of at most ", sizeof line - 2, " characters");
        if (!request.empty())
          handle(wordsOf(request));
      });
    }
    pipelines_.checkEnd(observed_);
    reportWarnings();
  }

private:
  void reportWarnings() { llvm::for_each(device_.takeWarnings(), onWarning_); }

  /// An error comes in place of the answer.
  void answer(StringRef bytes) {
    reportWarnings();
    answers_ << bytes;
    answers_.flush();
  }

  static uint32_t parseWord(StringRef digits) { return parseNumber(digits, 32, 16); }

  BusRange mappedRange(ArrayRef<StringRef> words) const {
    const uint64_t address = parseNumber(words[1], 64, 16);
    const bool isSram = pipelines_.bus().find(MemoryDomain::Sram, address).has_value();
    if (isSram && pipelines_.bus().find(MemoryDomain::Dram, address))
      refuse("both DRAM and SRAM are mapped at ", hex(address));
    return {isSram ? MemoryDomain::Sram : MemoryDomain::Dram, address,
            parseNumber(words[2], 64, 16)};
  }

  void load(const BusRange &range) {
    if (range.sizeBytes == 0)
      return;
    std::vector<uint8_t> bytes(pipelines_.bus().extentOf(range).runBytes);
    if (const size_t got = std::fread(bytes.data(), 1, bytes.size(), requests_);
        got != bytes.size())
      refuse("the input ends after ", got, " of its ", bytes.size(), " bytes");
    pipelines_.load(range, bytes, observed_);
  }

  void dump(const BusRange &range) {
    if (range.sizeBytes == 0)
      return;
    answer(llvm::toStringRef(pipelines_.dump(range, observed_).view()));
    // A driver may run its network any number of times.
    if (pipelines_.isAllObserved(observed_) && pipelines_.stuckGroups().empty())
      pipelines_.restart();
  }

  /// To read a status again, having started and acknowledged nothing, is to poll it.
  void read(uint32_t offset) {
    if (device_.isPolled(offset) && !readOffsets_.insert(offset).second)
      device_.advanceFor(offset);
    answer(llvm::utohexstr(device_.read(offset, observed_), true) + "\n");
  }

  void write(uint32_t offset, uint32_t value) {
    auto state = [&] { return std::pair(pipelines_.interrupts().status(), observed_.enabled); };
    const auto before = state();
    device_.write(offset, value, observed_);
    if (state() != before)
      readOffsets_.clear();
  }

  void handle(ArrayRef<StringRef> words) {
    auto is = [&](StringRef name, size_t count) {
      return words.size() == count && words[0].equals_insensitive(name);
    };
    if (is("write", 3)) {
      write(parseWord(words[1]), parseWord(words[2]));
    } else if (is("read", 2)) {
      read(parseWord(words[1]));
    } else if (is("wait", 1)) {
      wait();
    } else if (is("load", 3)) {
      load(mappedRange(words));
    } else if (is("dump", 3)) {
      dump(mappedRange(words));
    } else if (is("map", 4) && (words[1].lower() == "dram" || words[1].lower() == "sram")) {
      pipelines_.map({words[1].lower() == "dram" ? MemoryDomain::Dram : MemoryDomain::Sram,
                      parseNumber(words[2], 64, 16), parseNumber(words[3], 64, 16)});
    } else {
      refuse("the requests are map dram|sram ADDRESS BYTES, load ADDRESS BYTES, "
             "dump ADDRESS BYTES, write OFFSET VALUE, read OFFSET and wait");
    }
    reportWarnings();
  }

  void wait() {
    readOffsets_.clear();
    answer(device_.wait(observed_) ? "1\n" : "0\n");
  }

  std::FILE *requests_;
  llvm::raw_ostream &answers_;
  const std::function<void(const std::string &)> &onWarning_;
  Device device_;
  Pipelines &pipelines_;
  Observed observed_;
  llvm::DenseSet<uint32_t> readOffsets_; ///< Since the driver last changed anything.
};

} // namespace

void serve(std::FILE *requests, llvm::raw_ostream &answers, const Options &options,
           const std::function<void(const std::string &)> &onWarning) {
  Server(requests, answers, options, onWarning).run();
}

} // namespace dlac::nvdla::sim
