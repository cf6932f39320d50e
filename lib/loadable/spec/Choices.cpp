#include "loadable/spec/Choices.h"

#include <llvm/ADT/STLExtras.h>

namespace dlac::nvdla {
namespace {

struct Setting {
  StringRef name;
  /// Of both NVIDIA's branches.
  std::vector<StringRef> values = {"ENABLE", "DISABLE"};
  /// Then any value is taken at first, and requireOneOf names those of the file's branch.
  bool dependsOnBranch = false;

  std::string macros() const {
    return joined(llvm::map_range(values, [&](StringRef value) { return text(name, "_", value); }));
  }
};

ArrayRef<Setting> settings() {
  static const Setting all[] = {
      {"FEATURE_DATA_TYPE", {"INT8"}},
      {"WEIGHT_DATA_TYPE", {"INT8"}},
      {"WEIGHT_COMPRESSION"},
      {"WINOGRAD"},
      {"BATCH"},
      {"SECONDARY_MEMIF"},
      {"SDP_LUT"},
      {"SDP_BS"},
      {"SDP_BN"},
      {"SDP_EW"},
      {"BDMA"},
      {"RUBIK"},
      {"RUBIK_CONTRACT"},
      {"RUBIK_RESHAPE"},
      {"PDP"},
      {"CDP"},
      {"RETIMING"},
      {"MAC_ATOMIC_C_SIZE", {"8", "32", "64"}},
      {"MAC_ATOMIC_K_SIZE", {"8", "16", "32"}},
      {"MEMORY_ATOMIC_SIZE", {"8", "16", "32"}},
      {"MAX_BATCH_SIZE", {"32", "x"}},
      {"CBUF_BANK_NUMBER", {"16", "32"}},
      {"CBUF_BANK_WIDTH", {"8", "32", "64"}},
      {"CBUF_BANK_DEPTH", {"128", "512"}},
      {"SDP_BS_THROUGHPUT", {"1", "2", "4", "8", "16", "x"}},
      {"SDP_BN_THROUGHPUT", {"1", "2", "4", "8", "16", "x"}},
      {"SDP_EW_THROUGHPUT", {"1", "2", "4", "x"}},
      {"PDP_THROUGHPUT", {"1", "2", "4", "8"}},
      {"CDP_THROUGHPUT", {"1", "2", "4", "8"}},
      {"PRIMARY_MEMIF_LATENCY", {"50", "64", "256", "1024", "1200"}, true},
      {"SECONDARY_MEMIF_LATENCY", {"64", "128", "256", "1024", "x"}, true},
      {"PRIMARY_MEMIF_MAX_BURST_LENGTH", {"1", "4"}},
      {"SECONDARY_MEMIF_MAX_BURST_LENGTH", {"1", "4", "x"}, true},
      {"PRIMARY_MEMIF_WIDTH", {"64", "128", "256", "512"}},
      {"SECONDARY_MEMIF_WIDTH", {"64", "128", "256", "512", "x"}, true},
      {"MEM_ADDRESS_WIDTH", {"32", "64"}},
      {"NUM_DMA_READ_CLIENTS", {"7", "8", "10"}},
      {"NUM_DMA_WRITE_CLIENTS", {"3", "5"}},
  };
  return all;
}

const Setting *findSetting(StringRef name) {
  const Setting *setting =
      llvm::find_if(settings(), [&](const Setting &s) { return s.name == name; });
  return setting == settings().end() ? nullptr : setting;
}

const Setting *settingOf(StringRef macro) {
  return macro.contains('_') ? findSetting(macro.rsplit('_').first) : nullptr;
}

} // namespace

SpecChoices::SpecChoices(const Preprocessed &file) : macros_(file.atInclude) {
  for (const auto &[name, macro] : file.atEnd)
    if (settingOf(name) && !macros_.contains(name))
      refuse("line ", macro.line, ": ", name,
             " comes after the include of projects.spec, where it has no effect; move it up");
  std::vector<const Macros::value_type *> inOrder;
  for (const Macros::value_type &entry : macros_)
    inOrder.push_back(&entry);
  std::ranges::sort(inOrder, {}, [](const auto *entry) { return entry->second.line; });
  for (const auto *entry : inOrder)
    withContext(text("line ", entry->second.line), [&] { choose(entry->first, entry->second); });
}

void SpecChoices::choose(StringRef name, const Macro &macro) {
  const Setting *setting = settingOf(name);
  if (!setting)
    return;
  const StringRef value = name.rsplit('_').second;
  if (!setting->dependsOnBranch && !llvm::is_contained(setting->values, value)) {
    // A switch of the user's own, such as PDP_DEBUG.
    if (setting->values.front() == "ENABLE")
      return;
    refuse("NVIDIA's RTL has no ", name, "; define one of ", setting->macros());
  }
  const auto [entry, isNew] =
      chosen_.try_emplace(setting->name.str(), Choice{value.str(), macro.line});
  if (!isNew)
    refuse(name, " contradicts ", setting->name, "_", entry->second.value, " of line ",
           entry->second.line, "; remove one of them");
}

StringRef SpecChoices::value(StringRef setting) const {
  if (const auto choice = chosen_.find(setting); choice != chosen_.end())
    return choice->second.value;
  const Setting &missing = *findSetting(setting);
  for (const auto &[name, macro] : macros_) {
    const std::string upper = StringRef(name).upper();
    if (StringRef bare = upper;
        bare.consume_front("NVDLA_"), bare == setting || settingOf(bare) == &missing)
      refuse("line ", macro.line, ": ", name, " chooses nothing; define one of ", missing.macros());
  }
  refuse(setting, " is not chosen; define one of ", missing.macros());
}

int SpecChoices::number(StringRef setting) const {
  int number = 0;
  return value(setting).getAsInteger(10, number) ? 0 : number;
}

void SpecChoices::reject(StringRef setting, const std::string &fault) const {
  const Choice &choice = chosen_.find(setting)->second;
  refuse("line ", choice.line, ": ", setting, "_", choice.value, " ", fault);
}

void SpecChoices::requireOneOf(StringRef setting, const std::vector<StringRef> &values) const {
  if (!llvm::is_contained(values, value(setting)))
    reject(setting, text("is not in this branch of NVIDIA's RTL; define one of ",
                         Setting{setting, values}.macros()));
}

void SpecChoices::require(StringRef setting, const std::string &wanted,
                          const std::string &reason) const {
  if (value(setting) != wanted)
    reject(setting, text("cannot be built: ", reason, "; define ", setting, "_", wanted));
}

} // namespace dlac::nvdla
