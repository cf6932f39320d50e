#include "targets/nvdla/export/ProgramText.h"

#include "support/CNames.h"
#include "targets/nvdla/export/c/dlac_nvdla.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Support/Format.h>
#include <llvm/Support/xxhash.h>

#include <cmath>
#include <cstring>

namespace dlac::nvdla::exporter {
namespace {

static_assert(DLAC_ALIGNMENT == memoryAlignment && DLAC_WEIGHTS == int(Region::Weights) &&
              DLAC_ARENA == int(Region::Arena) && DLAC_SRAM == int(Region::Sram));

constexpr uint32_t kWeightFileVersion = 1;
constexpr uint32_t kLargestNumberInStep = 0x1fff;

std::string hexWords(ArrayRef<uint32_t> words) {
  std::string list;
  llvm::raw_string_ostream os(list);
  for (size_t i = 0; i < words.size(); ++i)
    os << (i % 8 == 0 ? "\n    " : " ") << llvm::format_hex(words[i], 10) << ",";
  return list;
}

std::string exactFloat(float number) {
  if (!std::isfinite(number))
    refuse("a CPU task has the parameter ", number);
  return text(llvm::format("%aF", number));
}

std::string cubeRecord(const CpuTask &task, Place place, const EmuBuffer &buffer) {
  return text("{", int(place.region), ", ", place.offset, ", ", task.spanOf(buffer), ", ",
              buffer.lineStride, ", ", buffer.surfStride, "}");
}

std::string taskRecord(const CpuTask &task) {
  const EmuOp &op = task.op;
  return text("    // ", escaped(task.layer), ".\n    {",
              op.kind == EmuKind::Softmax ? "dlac_softmax, " : "dlac_power, ",
              int(op.src.format != EmuFormat::Fp16), ", ", task.atomBytes(), ", ", op.src.width,
              ", ", op.src.height, ", ", op.src.channel, ", ",
              cubeRecord(task, task.source, op.src), ", ",
              cubeRecord(task, task.destination, op.dst), ",\n     ", exactFloat(op.inputScale),
              ", ", exactFloat(op.outputScale), ", ", exactFloat(op.power), ", ",
              exactFloat(op.scale), ", ", exactFloat(op.shift), "},\n");
}

/// dlac_nvdla.h gives the encoding.
class StepEncoder {
public:
  explicit StepEncoder(const RegisterProgram &program) : map_(program.config.registerMap) {
    for (Block block : program.blocks)
      add(DLAC_OPEN_BLOCK, registerOf(block, "S_STATUS"), 0, {interruptsOf(block)});
    for (const InitialCopy &copy : program.memories.initialCopies())
      add(DLAC_RESTORE, {}, 0, {copy.weightOffset, copy.arenaOffset, copy.bytes});
    for (const Step &step : program.steps)
      std::visit([&](const auto &alternative) { encode(alternative); }, step);
    add(DLAC_END);
  }

  std::vector<uint32_t> words;
  std::string taskRecords, layerNames;

private:
  void add(uint32_t code, std::optional<Register> target = {}, uint32_t number = 0,
           ArrayRef<uint32_t> more = {}) {
    words.push_back(code << 28 | (target ? target->address(map_) / 4 : 0) << 13 | number);
    words.insert(words.end(), more.begin(), more.end());
  }

  void encode(const Write &write) {
    const Word &word = write.word;
    if (word.kind == Word::Kind::AddressLow)
      add(DLAC_WRITE_LOW, write.to, uint32_t(word.region), {word.number});
    else if (word.kind == Word::Kind::AddressHigh)
      add(DLAC_WRITE_HIGH, write.to, uint32_t(word.region));
    else if (word.number <= kLargestNumberInStep)
      add(DLAC_WRITE_NUMBER, write.to, word.number);
    else
      add(DLAC_WRITE_WORD, write.to, 0, {word.number});
  }

  void encode(const SelectGroup &select) {
    add(DLAC_SELECT_GROUP, registerOf(select.block, "S_POINTER"), select.group);
  }

  void encode(const WriteTable &table) {
    const size_t count = table.entries.size();
    add(DLAC_WRITE_TABLE, registerOf(table.block, "S_LUT_ACCESS_DATA"), count);
    for (size_t i = 0; i < count; i += 2)
      words.push_back(halves(table.entries[i], i + 1 < count ? table.entries[i + 1] : 0));
  }

  void encode(const AwaitFlush &) {
    add(DLAC_AWAIT_FLUSH, registerOf(Block::Cdma, "S_CBUF_FLUSH_STATUS"));
  }

  void encode(const AwaitInterrupts &await) {
    const auto [entry, isNew] = layerIndices_.try_emplace(await.layer, layerIndices_.size());
    if (isNew)
      layerNames += text("    \"", escaped(await.layer), "\",\n");
    add(DLAC_AWAIT, {}, 0, {await.awaited, await.cleared, entry->second});
  }

  void encode(const CpuTask &task) {
    taskRecords += withContext(task.layer, [&] { return taskRecord(task); });
    add(DLAC_RUN_CPU_TASK);
  }

  RegisterMap map_;
  llvm::StringMap<uint32_t> layerIndices_;
};

std::vector<int> romSizes(const HardwareConfig &config) {
  if (config.registerMap == RegisterMap::Fixed)
    return {0};
  return {config.atomicC,   config.atomicK,    config.atomBytes,
          config.bankCount, config.entryBytes, config.bankEntries};
}

/// The weights' scales are in the steps, so the fingerprint covers both.
std::array<uint32_t, DLAC_HEADER_WORDS> stampHeader(std::vector<uint8_t> &weights,
                                                    StringRef steps) {
  const uint64_t fingerprint = llvm::xxHash64(weights) ^ llvm::xxHash64(steps);
  std::array<uint32_t, DLAC_HEADER_WORDS> header{
      0, 0, kWeightFileVersion, 0, uint32_t(fingerprint), uint32_t(fingerprint >> 32)};
  std::memcpy(header.data(), "dlacnvw", 8);
  std::memcpy(weights.data(), header.data(), sizeof header);
  return header;
}

} // namespace

ProgramText programText(const RegisterProgram &program, StringRef name) {
  const StepEncoder encoder(program);
  const MemoryMap &memories = program.memories;
  const std::string steps = hexWords(encoder.words);
  ProgramText result{.weights = memories.weights()};
  std::string optionalFields;
  llvm::raw_string_ostream os(result.source);
  os << "static const uint32_t " << name << "_steps[] = {" << steps << "\n};\n\n";
  if (!encoder.taskRecords.empty()) {
    os << text("static const dlac_cpu_task ", name, "_cpu_tasks[] = {\n", encoder.taskRecords,
               "};\n\n");
    optionalFields += text("    .cpu_tasks = ", name, "_cpu_tasks,\n");
  }
  if (!encoder.layerNames.empty()) {
    os << text("static const char *const ", name, "_layers[] = {\n", encoder.layerNames, "};\n\n");
    optionalFields += text("    .layers = ", name, "_layers,\n");
  }
  if (memories.bytesOf(Region::Sram) > 0)
    optionalFields += "    .sram = dlac_board_sram,\n";
  os << text("static const dlac_program ", name, "_program = {\n    .weight_header = {",
             joined(stampHeader(result.weights, steps), "U, "), "U},\n    .rom = {",
             joined(romSizes(program.config)),
             "},\n    .address_bits = ", program.config.addressBits, ",\n    .region_bytes = {",
             memories.bytesOf(Region::Weights), ", ", memories.bytesOf(Region::Arena), ", ",
             memories.bytesOf(Region::Sram), "},\n    .port_bytes = ", memories.portBytes(),
             ",\n    .steps = ", name, "_steps,\n", optionalFields, "};\n");
  return result;
}

std::string weightsAssembly(ArrayRef<std::string> names) {
  std::string assembly = "/* Generated by dlac. The device must be able to read this section. */\n"
                         "  .section .rodata.dlac_weights, \"a\"\n";
  for (const std::string &name : names)
    assembly += text("  .balign ", memoryAlignment, "\n  .global ", name, "_weights\n", name,
                     "_weights:\n  .incbin \"", name, ".weights\"\n");
  return assembly + "#ifdef __linux__\n  .section .note.GNU-stack, \"\", %progbits\n#endif\n";
}

} // namespace dlac::nvdla::exporter
